"""These tests run on each GPU device that TACK_TEST_DEVICES names."""

import os

import pytest

import tack

NOT_GPUS = ("cpu", "interpreter")
NAMES = [name for name in os.environ["TACK_TEST_DEVICES"].split(",") if not name.startswith(NOT_GPUS)]


@pytest.fixture(params=NAMES)
def gpu(request):
    """The device under test, which is the default one during the test."""
    with tack.device(request.param) as device:
        yield device


@pytest.fixture
def is_hardware(gpu):
    """Whether the device is a real GPU, and neither a stand-in nor a driver for the CPU."""
    if gpu.type == "opencl":
        import pyopencl

        return bool(gpu.queue.device.type & pyopencl.device_type.GPU)
    return not gpu.name.startswith("Stand-in") and "llvmpipe" not in gpu.name


@pytest.fixture
def alone(is_hardware):
    """Skip a test that needs all of a GPU's memory to itself, if other tests may be running on it."""
    if is_hardware and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("it needs the GPU to itself: run it with --numprocesses 0")
