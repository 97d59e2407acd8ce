site_name: Tack
site_dir: build/manual
strict: true
theme: readthedocs
hooks: [tools/manual.py]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [tack-core/src]
          options:
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            show_root_full_path: true
            show_root_heading: true
            show_source: false

not_in_nav: |
  **/tests/**
  /tests/**

nav:
  - Tack: README.md
  - Start:
      - docs/getting-started.md
      - docs/coming-from.md
      - examples/README.md
  - Write:
      - docs/language.md
      - docs/arrays.md
      - docs/device-classes.md
      - docs/textures.md
      - docs/library.md
      - docs/math.md
      - docs/graphs.md
      - docs/tasks.md
      - docs/api.md
  - Run:
      - docs/devices.md
      - docs/debugging.md
      - docs/profiling.md
  - Performance:
      - docs/performance.md
      - docs/performance-cpu.md
      - docs/performance-gpu.md
      - docs/performance-simulations.md
  - Backends:
      - docs/gpus.md
      - docs/vulkan.md
      - tack-core/README.md
      - tack-backend-cpu/README.md
      - tack-backend-cuda/README.md
      - tack-backend-hip/README.md
      - tack-backend-levelzero/README.md
      - tack-backend-metal/README.md
      - tack-backend-vulkan/README.md
  - Extend:
      - docs/writing-a-backend.md
      - docs/conformance.md
      - docs/c-emitter.md
      - docs/legalization.md
      - docs/accelerators.md
      - examples/tack-backend-webgpu/README.md
      - examples/tack-backend-mesh/README.md
  - Contribute:
      - docs/contributing.md
      - docs/architecture.md
      - docs/adding-an-op.md
