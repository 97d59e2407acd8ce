"""PyTorch's and CuPy's memory and streams, on a real GPU. Their builds for ROCm call that `cuda` too."""

import math

import pytest

import tack

SIZE = 1 << 16
#: Enough for tens of milliseconds, so that work that was not ordered is sure to overtake.
ROUNDS = 1 << 20


@tack.kernel
def slowly_add(x, amount, rounds):
    for i in range(len(x)):
        detour = 0.0
        for _ in range(rounds):
            detour = math.sqrt(detour + 2.0)
        x[i] += amount + int(detour > 3.0)


class Torch:
    def __init__(self):
        self.module = pytest.importorskip("torch")
        self.device_type = "hip" if self.module.version.hip else self.module.version.cuda and "cuda"
        self.from_dlpack = self.module.from_dlpack

    def full(self, value):
        return self.module.full((SIZE,), float(value), device="cuda")

    def address(self, array):
        return array.data_ptr()

    def side_stream(self):
        return self.module.cuda.stream(self.module.cuda.Stream())

    def stall(self):
        self.module.cuda._sleep(100_000_000)


class CuPy:
    def __init__(self):
        self.module = pytest.importorskip("cupy")
        self.from_dlpack = self.module.from_dlpack
        self.device_type = "hip" if self.module.cuda.runtime.is_hip else "cuda"
        spin = 'extern "C" __global__ void spin() { for (long long t = clock64(); clock64() - t < 100000000;); }'
        self._spin = self.module.RawKernel(spin, "spin")

    def full(self, value):
        return self.module.full(SIZE, value, "float32")

    def address(self, array):
        return array.data.ptr

    def side_stream(self):
        return self.module.cuda.Stream(non_blocking=True)

    def stall(self):
        self._spin((1,), (1,), ())


@pytest.fixture(params=[Torch, CuPy])
def library(request, gpu, is_hardware):
    """An array library, with every kernel that the tests use already loaded, since loading one may wait."""
    if not is_hardware or gpu.stream is None or gpu.index:
        pytest.skip("it needs the first real GPU of a backend that has streams")
    library = request.param()
    if library.device_type != gpu.type:
        pytest.skip("the library is built for other devices")
    x = library.full(0)
    library.stall()
    slowly_add(x, 1.0, 0)
    x *= 2
    assert values(x + 1) == {3}
    return library


def values(array):
    return set(array.tolist())


def test_arrays_pass_in_and_out_with_no_copy(library):
    theirs = library.full(1)
    slowly_add(theirs[::2], 2.0, 0)
    assert theirs[:4].tolist() == [3, 1, 3, 1]
    ours = tack.from_dlpack(theirs)
    assert ours.device is tack.get_default_device()
    assert library.address(library.from_dlpack(ours)) == library.address(theirs)
    made_here = tack.zeros(SIZE)
    shared = library.from_dlpack(made_here)
    shared += 5
    assert values(made_here.numpy()) == {5}


def test_a_launch_is_ordered_with_the_current_stream(library):
    with library.side_stream():
        x = library.full(1)
        for _ in range(3):
            library.stall()
            x *= 2
            slowly_add(x, 1.0, 0)
            x *= 2
            slowly_add(x, 1.0, ROUNDS)
        assert values(x + 1) == {128}


def test_an_import_waits_for_the_producers_stream(library):
    with library.side_stream():
        x = library.full(1)
        library.stall()
        x *= 2
        ours = tack.from_dlpack(x)
    assert values(ours.numpy()) == {2}


def test_an_export_makes_the_consumers_stream_wait(library):
    ours = tack.zeros(SIZE)
    with library.side_stream():
        library.full(0)
        slowly_add(ours, 1.0, ROUNDS)
        assert values(library.from_dlpack(ours) + 1) == {2}


def test_an_export_is_not_reused_while_the_consumers_stream_reads_it(library):
    tack.full(SIZE, -1.0)
    with library.side_stream():
        shared = library.from_dlpack(tack.full(SIZE, 1.0))
        library.stall()
        result = shared + 1
        del shared
        tack.full(SIZE, -1.0)
        assert values(result) == {2}


def test_an_import_is_not_reused_while_a_launch_writes_it(library):
    stream = library.side_stream()
    with stream:
        ours = tack.from_dlpack(library.full(1))
    slowly_add(ours, 1.0, ROUNDS)
    del ours
    with stream:
        fresh = library.full(7)
        tack.sync()
        assert values(fresh) == {7}


@pytest.mark.parametrize("library", [CuPy], indirect=True)
def test_cupy_reads_the_cuda_array_interface(library):
    if library.device_type != "cuda":
        pytest.skip("the interface describes CUDA's memory only")
    cupy = library.module
    ours = tack.zeros(SIZE)
    slowly_add(ours, 1.0, ROUNDS)
    with cupy.cuda.Stream(non_blocking=True):
        assert values(cupy.asarray(ours)) == {1}
