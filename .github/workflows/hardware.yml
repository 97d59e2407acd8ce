# Tests some devices on one kind of self-hosted runner.
name: Hardware

on:
  workflow_call:
    inputs:
      runner:
        description: The runner's label
        type: string
        required: true
      devices:
        description: A JSON list of device types
        type: string
        required: true

jobs:
  device:
    runs-on: [self-hosted, "${{ inputs.runner }}"]
    timeout-minutes: 120
    strategy:
      fail-fast: false
      # Some tests fill the device's memory.
      max-parallel: 1
      matrix:
        device: ${{ fromJSON(inputs.devices) }}
    env:
      BACKEND: ${{ contains('opencl level_zero', matrix.device) && 'levelzero' || matrix.device }}
      DEVICE: ${{ matrix.device }}
    steps:
      - uses: actions/checkout@v4
      - run: make matrix BACKEND="$BACKEND" ON="$DEVICE"
