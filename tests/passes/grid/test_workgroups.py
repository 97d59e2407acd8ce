"""Explicit workgroups: shared arrays, barriers and block reductions, in groups of any size."""

import numpy as np
import pytest

import tack

FEW_GROUPS = {"max_groups": (2, 2, 2), "resident_threads": 64, "max_group_size": 1024}
DEVICES = {"shuffles": {**FEW_GROUPS, "subgroup_size": 4}, "shared": {**FEW_GROUPS, "without": ("shuffle_xor",)}}


@pytest.fixture(params=list(DEVICES))
def grid(request):
    return tack.device("interpreter", grid=True, **DEVICES[request.param])


def by_group(x, size, function):
    return np.concatenate(
        [np.broadcast_to(function(part), part.shape) for part in np.split(x, range(size, len(x), size))]
    )


@pytest.mark.parametrize("size", [1, 4, 7, 36, 100, 290])
def test_block_reductions(grid, whole_numbers, size):
    @tack.kernel(workgroup=size)
    def spread(x, small, out):
        for i in range(len(x)):
            out[i] = tack.block_sum(x[i]) + 1000 * tack.block_max(x[i]) + tack.block_min(small[i])

    x, small = whole_numbers(3 * size + size // 2), whole_numbers(3 * size + size // 2, dtype=np.int8) - 4
    out = np.zeros_like(x)
    with grid:
        spread(x, small, out)
    expected = by_group(x, size, np.sum) + 1000 * by_group(x, size, np.max) + by_group(small, size, np.min)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("size", [6, 32])
def test_a_group_reuses_its_shared_arrays_between_iterations(device, whole_numbers, size):
    @tack.kernel(workgroup=min(size, device.target.grid.max_group_size))
    def reverse(x, out, bins):
        s = 0.0
        for i in range(len(x)):
            tile = tack.shared(tack.f32, 32)
            tile[tack.thread_id()] = x[i]
            tack.barrier()
            v = tile[tack.group_size() - 1 - tack.thread_id()]
            out[i] = v
            s += v
            bins[int(v)] += 1
        return s

    x, out, bins = whole_numbers(1501), np.zeros(1501, np.float32), np.zeros(8, np.int32)
    with device:
        assert reverse(x, out, bins) == x.sum()
    np.testing.assert_array_equal(out, by_group(x, min(size, device.target.grid.max_group_size), np.flip))
    np.testing.assert_array_equal(bins, np.bincount(x.astype(int)))


def test_a_group_that_the_device_cannot_hold_is_refused():
    def fill(out):
        for i in range(len(out)):
            tile = tack.shared(tack.f64, 100)
            tile[tack.thread_id()] = i
            tack.barrier()
            out[i] = tile[0]

    with tack.device("interpreter", grid=True, max_group_size=16, shared_bytes=512):
        with pytest.raises(tack.UnsupportedError, match=r"(?s)at most 16 threads, not 32.*for i in range"):
            tack.kernel(fill, workgroup=32)(np.zeros(5))
        with pytest.raises(tack.UnsupportedError, match=r"(?s)needs 800 bytes.*has 512.*tack.shared"):
            tack.kernel(fill, workgroup=16)(np.zeros(5))


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize("conditional", [False, True])
def test_threads_part_again_after_their_last_barrier(device, whole_numbers, debug, conditional):
    @tack.kernel(workgroup=8)
    def tree_sum(x, keys, first_stride, out):
        for i in range(len(x)):
            tile, place = tack.shared(tack.f32, 8), tack.thread_id()
            tile[place] = x[keys[i]]
            stride = first_stride
            if not conditional or stride > 0:
                tack.barrier()
                while stride > 0:
                    if place < stride and place + stride < tack.group_size():
                        tile[place] += tile[place + stride]
                    tack.barrier()
                    stride //= 2
            if place == 0:
                out[0] += tile[0]

    x, out, was_debug = whole_numbers(45), np.zeros(1, np.float32), tack.get_debug()
    tack.set_debug(debug)
    try:
        with device:
            tree_sum(x, np.arange(45), 4, out)
    finally:
        tack.set_debug(was_debug)
    assert out[0] == x.sum()
