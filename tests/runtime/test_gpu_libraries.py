"""PyTorch's and CuPy's device arrays. These need an NVIDIA GPU."""

import gc

import numpy as np
import pytest

import tack

SIZE = 1 << 24


@tack.kernel
def add(x, y):
    for index in tack.ndindex(*x.shape):
        y[index] += x[index]


class PyTorch:
    def __init__(self):
        self.module = pytest.importorskip("torch")
        if not self.module.cuda.is_available():
            pytest.skip("this PyTorch has no CUDA")

    def ones(self, *shape):
        return self.module.ones(shape, device="cuda")

    def side_stream(self):
        return self.module.cuda.stream(self.module.cuda.Stream())


class CuPy:
    def __init__(self):
        self.module = pytest.importorskip("cupy")

    def ones(self, *shape):
        return self.module.ones(shape, np.float32)

    def side_stream(self):
        return self.module.cuda.Stream(non_blocking=True)


@pytest.fixture(params=[PyTorch, CuPy])
def library(request):
    if not tack.device_count("cuda"):
        pytest.skip("there is no cuda device")
    return request.param()


def test_views_pass_with_no_copy_and_become_warm(library, general_calls):
    x, y = library.ones(6, 4), library.ones(4, 12)
    for _ in range(3):
        add(x.T, y[:, ::2])
    assert y[0].tolist() == [4, 1] * 6
    assert len(general_calls) <= 1
    add(x[:0], y[:0])
    add(np.ones((4, 12), np.float32), y)
    assert y[3].tolist() == [5, 2] * 6
    with pytest.raises(ValueError, match="overlaps"):
        add(y[1:], y[:-1])


@pytest.mark.parametrize("wrap", [lambda array: array, tack.from_dlpack], ids=["direct", "from_dlpack"])
def test_work_is_ordered_with_a_side_stream(library, wrap):
    with library.side_stream():
        x, y = library.ones(SIZE), library.ones(SIZE)
        wrapped = wrap(x), wrap(y)
        for _ in range(200):
            x += 1
            add(*wrapped)
            y -= x
        assert (float(y.min()), float(y.max()), float(x.min())) == (1, 1, 201)


def test_memory_is_shared_both_ways_and_outlives_its_first_owner(library):
    ours = tack.ones(SIZE, device="cuda")
    for _ in range(10):
        add(ours, ours)
    with library.side_stream():
        theirs = library.module.from_dlpack(ours[::2])
        del ours
        gc.collect()
        tack.zeros(SIZE, device="cuda")
        assert float(theirs.min()) == float(theirs.max()) == 1024
        back = tack.asarray(theirs)
        back[:2].fill(3)
        assert theirs[:3].tolist() == [3, 3, 1024]


def test_the_cuda_array_interface_both_ways(library):
    class Interfaced:
        def __init__(self, array):
            self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__

    ours, theirs = tack.ones(5, device="cuda"), library.ones(5)
    add(Interfaced(theirs), Interfaced(ours))
    seen = library.module.asarray(Interfaced(ours))
    seen += 1
    assert seen.tolist() == ours.numpy().tolist() == [3] * 5
