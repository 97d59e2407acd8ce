self-hosted-runner:
  labels: [nvidia-gpu, amd-gpu, intel-gpu, apple-gpu]
