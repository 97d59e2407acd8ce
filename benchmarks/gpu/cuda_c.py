"""The kernels of handwritten.cu, compiled by NVRTC with its default options and launched through CuPy."""

import functools
import tempfile
from pathlib import Path

import cupy
import numpy as np
from cuda.bindings import driver, nvrtc

from benchmarks.gpu.contenders import Contender, one_thread_each, upload

SOURCE = Path(__file__).with_name("handwritten.cu").read_text()
BLOCKS_PER_MULTIPROCESSOR = 16


def compile_source(capability):
    """Return the cubin for a compute capability, such as "90". CuPy's own compiler would flush denormals."""
    program = _checked(nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"handwritten.cu", 0, [], []))
    _checked(nvrtc.nvrtcCompileProgram(program, 1, [f"--gpu-architecture=sm_{capability}".encode()]))
    cubin = bytearray(_checked(nvrtc.nvrtcGetCUBINSize(program)))
    _checked(nvrtc.nvrtcGetCUBIN(program, cubin))
    return cubin


def _checked(returned):
    status, *values = returned
    if status:
        raise RuntimeError(f"NVRTC failed: {status!r}")
    return values[0] if values else None


@functools.cache
def _module():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "handwritten.cubin")
        path.write_bytes(compile_source(cupy.cuda.Device().compute_capability))
        module = cupy.RawModule(path=str(path))
        module.compile()
    return module


def plain(case):
    """Run one thread for each iteration."""
    name = "plain_saxpy" if case.name == "launch" else f"plain_{case.name}"
    if f"{name}(" not in SOURCE:
        return None
    length, grid, block = one_thread_each(case)
    arguments, last = upload(case, cupy.asarray, narrow=True)
    call = functools.partial(_module().get_function(name), grid, block, (*arguments, np.int32(length)))
    return Contender(call, cupy.cuda.runtime.deviceSynchronize, last.get)


def tuned(case):
    """Run the best form known. For the warm launch, that is a bare `cuLaunchKernel`."""
    if case.name == "launch":
        return _bare_launch(case)
    if f"tuned_{case.name}(" not in SOURCE:
        return None
    kernel = _module().get_function(f"tuned_{case.name}")
    length = one_thread_each(case)[0]
    arguments, last = upload(case, cupy.asarray, narrow=True)
    blocks = BLOCKS_PER_MULTIPROCESSOR * cupy.cuda.Device().attributes["MultiProcessorCount"]
    if case.name == "total":
        call = _two_passes(kernel, blocks, last)
    else:
        grid, block = {
            "saxpy": ((-(-length // 1024),), (256,)),
            "stencil": ((-(-length // 128), -(-length // 8)), (128, 2)),
            "histogram": ((blocks,), (256,)),
        }[case.name]
        call = functools.partial(kernel, grid, block, (*arguments, np.int32(length)))
    return Contender(call, cupy.cuda.runtime.deviceSynchronize, last.get)


def _two_passes(kernel, blocks, x):
    sums, result = cupy.empty(blocks, np.float32), cupy.empty((), np.float32)
    first, second = (x, sums, np.int32(len(x))), (sums, result, np.int32(blocks))

    def call():
        kernel((blocks,), (256,), first)
        kernel((1,), (256,), second)
        return float(result)

    return call


def _bare_launch(case):
    length, grid, block = one_thread_each(case)
    (a, x, y), last = upload(case, cupy.asarray, narrow=True)
    values = [np.array([a]), np.array([x.data.ptr]), np.array([y.data.ptr]), np.array([length], np.int32)]
    addresses = np.array([value.ctypes.data for value in values])
    kernel = _module().get_function("plain_saxpy")
    function, stream = driver.CUfunction(kernel.kernel.ptr), driver.CUstream(0)
    call = functools.partial(
        driver.cuLaunchKernel, function, *grid, 1, 1, *block, 1, 1, 0, stream, addresses.ctypes.data, 0
    )
    call.keeps_alive = kernel, values, addresses, x
    return Contender(call, cupy.cuda.runtime.deviceSynchronize, last.get)
