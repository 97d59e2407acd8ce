"""The stand-in catches the mistakes that it is there to catch. `test_without_gpu.py` runs these."""

import ctypes
import os
import resource
import signal
import subprocess
import sys

import pytest

from tack_backend_hip import compiler
from tack_backend_hip.driver import checked, hip
from tack_backend_hip.target import make_target

Error, INFERRED = hip.hipError_t, hip.hipMemcpyKind.hipMemcpyDefault
FIRST_GPU = "gfx942:sramecc+:xnack-"
SOURCE = """
extern "C" __global__ void __launch_bounds__(64) tack_kernel_set(int* x, int place) { x[place] = 7; }
extern "C" __global__ void __launch_bounds__(64) tack_kernel_add(int* x, int amount) { *x = amount + 0x7fffffff; }
extern "C" __global__ void __launch_bounds__(64) tack_kernel_part(int* x, int n) { if (threadIdx.x) __syncthreads(); }
"""
IMAGE = compiler.code_object(make_target(FIRST_GPU), SOURCE)


class Scene:
    """A module and 256 bytes of memory on the first GPU."""

    def __init__(self):
        self.module, self.address = checked(hip.hipModuleLoadData(IMAGE)), int(checked(hip.hipMalloc(256)))

    def launch(self, name="set", number=0, grid=(1, 1, 1), threads=1):
        function = checked(hip.hipModuleGetFunction(self.module, f"tack_kernel_{name}".encode()))
        return self.launch_function(function, number, grid, threads)

    def launch_function(self, function, number=0, grid=(1, 1, 1), threads=1):
        values = ctypes.c_void_p(self.address), ctypes.c_int(number)
        pointers = [ctypes.addressof(value) for value in values]
        return hip.hipModuleLaunchKernel(function, *grid, threads, 1, 1, 0, None, pointers, None)[0]


@pytest.fixture
def scene():
    yield Scene()
    hip.hipSetDevice(0)
    hip.hipDeviceSynchronize()


def test_work_is_put_off_until_a_wait_that_covers_it(scene):
    seen, event = ctypes.c_int.from_address(scene.address), checked(hip.hipEventCreateWithFlags(0))
    other = checked(hip.hipStreamCreateWithFlags(hip.hipStreamNonBlocking))
    hip.hipEventRecord(event, None)
    assert not scene.launch()
    hip.hipEventSynchronize(event)
    hip.hipStreamSynchronize(other)
    assert seen.value != 7
    hip.hipStreamSynchronize(None)
    assert seen.value == 7


def test_a_queued_copy_reads_its_source_late(scene):
    source = ctypes.c_int.from_address(int(checked(hip.hipHostMalloc(4, 0))))
    source.value = 1
    checked(hip.hipMemcpyAsync(scene.address, ctypes.addressof(source), 4, INFERRED, None))
    source.value = 2
    hip.hipDeviceSynchronize()
    assert ctypes.c_int.from_address(scene.address).value == 2


def test_a_copy_must_fit_its_block(scene):
    host = bytearray(512)
    assert not hip.hipMemcpy(scene.address + 1, host, 255, INFERRED)[0]
    assert hip.hipMemcpy(scene.address + 1, host, 256, INFERRED)[0] == Error.hipErrorInvalidValue
    assert hip.hipMemcpy(host, scene.address, 257, INFERRED)[0] == Error.hipErrorInvalidValue
    assert [hip.hipGetLastError()[0] for _ in range(2)] == [Error.hipErrorInvalidValue, Error.hipSuccess]


def test_freed_memory_is_refused(scene):
    checked(hip.hipFree(scene.address))
    assert hip.hipFree(scene.address)[0] == scene.launch() == Error.hipErrorInvalidDevicePointer
    assert hip.hipMemcpy(bytearray(4), scene.address, 4, INFERRED)[0] == Error.hipErrorInvalidValue


def test_stale_handles_are_refused(scene):
    function = checked(hip.hipModuleGetFunction(scene.module, b"tack_kernel_set"))
    event = checked(hip.hipEventCreateWithFlags(0))
    checked(hip.hipModuleUnload(scene.module))
    checked(hip.hipEventDestroy(event))
    assert scene.launch_function(function) == hip.hipEventRecord(event, None)[0] == Error.hipErrorInvalidHandle


def test_another_gpus_code_memory_and_events_are_refused(scene):
    function = checked(hip.hipModuleGetFunction(scene.module, b"tack_kernel_set"))
    event = checked(hip.hipEventCreateWithFlags(0))
    checked(hip.hipSetDevice(1))
    assert hip.hipModuleLoadData(IMAGE)[0] == Error.hipErrorNoBinaryForGpu
    assert scene.launch_function(function) == hip.hipEventRecord(event, None)[0] == Error.hipErrorInvalidHandle
    assert hip.hipMemcpy(scene.address, bytearray(4), 4, INFERRED)[0] == Error.hipErrorInvalidValue


@pytest.mark.parametrize(
    ("grid", "threads", "error"),
    [
        ((0, 1, 1), 64, Error.hipErrorInvalidValue),
        ((2**26, 1, 1), 64, Error.hipErrorInvalidConfiguration),
        ((1, 65536, 1), 64, Error.hipErrorInvalidConfiguration),
        ((1, 1, 1), 1025, Error.hipErrorInvalidConfiguration),
        ((1, 1, 1), 65, Error.hipErrorLaunchFailure),
    ],
)
def test_a_launch_beyond_a_limit_is_refused(scene, grid, threads, error):
    assert scene.launch(grid=grid, threads=threads) == error


def test_memory_runs_out():
    assert hip.hipMalloc(1 + (1 << 30))[0] == Error.hipErrorOutOfMemory


MISTAKES = {
    "overrun": (lambda scene: scene.launch(number=64), signal.SIGSEGV, ""),
    "signed overflow": (lambda scene: scene.launch("add", 1), signal.SIGILL, ""),
    "divergence": (lambda scene: scene.launch("part", threads=64), signal.SIGABRT, "never reach a barrier"),
    "early unload": (lambda scene: [scene.launch(), hip.hipModuleUnload(scene.module)], signal.SIGABRT, "under queued"),
    "read after free": (
        lambda scene: [hip.hipFree(scene.address), ctypes.string_at(scene.address, 4)],
        signal.SIGSEGV,
        "",
    ),
    "fork": (lambda scene: os.fork() == 0 or os.kill(os.getpid(), os.WTERMSIG(os.wait()[1])), signal.SIGABRT, "a fork"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_that_no_call_could_report_ends_the_process(mistake):
    environment = os.environ | {"STAND_IN_HIPRTC": "off"}
    # -P keeps this folder's `compiler` and `runtime` off the path.
    done = subprocess.run([sys.executable, "-P", __file__, mistake], env=environment, capture_output=True, text=True)
    _, ending, message = MISTAKES[mistake]
    assert done.returncode == -ending and message in done.stderr, done.stderr


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    MISTAKES[sys.argv[1]][0](Scene())
    hip.hipDeviceSynchronize()
