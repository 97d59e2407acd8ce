# Each job calls a make target that works the same on any machine. docs/contributing.md describes them.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  core:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make test

  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: make lint lint-workflows manual dist

  backend:
    name: ${{ matrix.backend }}, Python ${{ matrix.python }}
    runs-on: ubuntu-24.04
    # The stand-ins are built on Debian 12's packages.
    container: python:${{ matrix.python }}-bookworm
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        backend: [cpu, cuda, hip, levelzero, mesh, metal, vulkan, webgpu]
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: make matrix BACKEND=${{ matrix.backend }}

  # Set the repository's variable GPU_RUNNERS to the labels of the self-hosted runners that it has, such as
  # "nvidia-gpu apple-gpu". Each needs its driver and Python. A pull request never reaches them: it may be anyone's code.
  nvidia:
    if: contains(vars.GPU_RUNNERS, 'nvidia-gpu') && github.event_name != 'pull_request'
    uses: ./.github/workflows/hardware.yml
    with:
      runner: nvidia-gpu
      devices: '["cuda", "opencl", "vulkan", "webgpu"]'

  amd:
    if: contains(vars.GPU_RUNNERS, 'amd-gpu') && github.event_name != 'pull_request'
    uses: ./.github/workflows/hardware.yml
    with:
      runner: amd-gpu
      devices: '["hip", "vulkan"]'

  intel:
    if: contains(vars.GPU_RUNNERS, 'intel-gpu') && github.event_name != 'pull_request'
    uses: ./.github/workflows/hardware.yml
    with:
      runner: intel-gpu
      devices: '["level_zero", "opencl", "vulkan"]'

  apple:
    if: contains(vars.GPU_RUNNERS, 'apple-gpu') && github.event_name != 'pull_request'
    uses: ./.github/workflows/hardware.yml
    with:
      runner: apple-gpu
      devices: '["metal", "webgpu"]'
