"""Loops like a matrix product, whose groups share what they load, give Python's answer, rounded in Python's order."""

import numpy as np
import pytest

import tack
from tack.passes.grid import patches

rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _even_for_few_patches(monkeypatch):
    monkeypatch.setenv("TACK_CACHE", "off")
    monkeypatch.setattr(patches, "LAYOUTS", [layout._replace(least_occupancy=1 << 30) for layout in patches.LAYOUTS])


def numbers(*shape, dtype=np.float32):
    return (rng.standard_normal(shape) * 40).astype(dtype)


def operands(rows, inner, columns, dtype=np.float32):
    return [numbers(*shape, dtype=dtype) for shape in [(rows, inner), (inner, columns), (rows, columns)]]


def patch_width(device, function, arguments):
    """Run a kernel, check it against plain Python, and return the width of its patches, or 0 if it had none."""
    if device.target.grid.slow_barriers:
        pytest.skip("its threads do not share loads")
    expected = [np.copy(argument) for argument in arguments]
    with np.errstate(all="ignore"):
        function(*expected)
    with device, tack.profile() as profile:
        tack.kernel(function)(*arguments)
    for got, wanted in zip(arguments, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
    return max(int(event.detail.partition("_panels")[2] or 0) for event in profile.events)


def product(a, b, out):
    for i, j in tack.ndindex(out.shape[0], out.shape[1]):
        s = out[i, j]
        for k in range(a.shape[1]):
            term = a[i, k] * b[k, j]
            s += term
        out[i, j] = s


def nearest_way(a, b, out):
    for i, j in tack.ndindex(out.shape[0], out.shape[1]):
        best, way = np.inf, -1
        for k in range(a.shape[1] - 1, -1, -1):
            if a[i, k] + b[k, j] < best:
                best, way = a[i, k] + b[k, j], k
        if best < -90:
            out[i, j] += a[i, way]


def in_another_order(a, b, out):
    for i in range(out.shape[0]):
        for k in range(a.shape[1]):
            for j in range(out.shape[1]):
                term = a[i, k] * b[k, j]
                out[i, j] += term


def twice_over(a, b, out):
    for i, j in tack.ndindex(out.shape[0], out.shape[1]):
        s = a[i, 0]
        for lap in range(a.shape[1] % 2 + 1):
            for k in range(a.shape[1] - 1):
                s += abs(a[i, k + 1] - b[k, j]) - a[0, k]
            out[i, j] -= s + lap


def with_a_sum_of_the_row(a, b, out):
    for i, j in tack.ndindex(out.shape[0], out.shape[1]):
        of_row, s = a[i, 0], b[0, j]
        for k in range(a.shape[1]):
            of_row += a[i, k]
            s = max(s, min(a[i, k], b[k, j]))
        of_row *= 2
        out[i, j] = s - of_row


@pytest.mark.parametrize("function", [product, nearest_way, in_another_order, twice_over, with_a_sum_of_the_row])
def test_patches_that_reach_past_the_edges(roomy_device, function):
    assert patch_width(roomy_device, function, operands(67, 19, 70))


def test_each_layout(roomy_device):
    assert patch_width(roomy_device, product, operands(65, 23, 129)) == 128
    assert patch_width(roomy_device, product, operands(64, 49, 64)) == 64


def test_a_device_with_little_shared_memory_has_shorter_tiles():
    assert patch_width(tack.device("interpreter", grid=True, shared_bytes=9000), product, operands(65, 17, 65)) == 64


def test_no_barrier_is_added_where_they_are_slow():
    with tack.device("interpreter", grid=True, slow_barriers=True):
        assert "barrier" not in tack.inspect(tack.kernel(product), *operands(2, 2, 2), mode="ir")


@pytest.mark.parametrize("dtype", [np.float64, np.int8, np.int64])
def test_other_types(roomy_device, dtype):
    assert patch_width(roomy_device, product, operands(33, 16, 65, dtype))


@pytest.mark.parametrize("transposed", [{0}, {1}, {0, 1, 2}])
def test_other_layouts(roomy_device, transposed):
    arrays = [np.asfortranarray(a) if place in transposed else a for place, a in enumerate(operands(65, 17, 65))]
    assert patch_width(roomy_device, product, arrays)


def test_more_axes_than_a_grid_has(roomy_device):
    def batched(a, b, out):
        for m, n, i, j in tack.ndindex(out.shape[0], out.shape[1], out.shape[2], out.shape[3]):
            s = a[m, i, 0]
            for k in range(a.shape[2]):
                s += abs(a[m, i, k] - b[n, j, k])
            out[m, n, i, j] = s

    assert patch_width(roomy_device, batched, [numbers(2, 33, 16), numbers(2, 65, 16), numbers(2, 2, 33, 65)])


def test_spare_iterations_follow_no_index_of_their_own(roomy_device):
    def gathered(rows, a, b, out):
        for i, j in tack.ndindex(out.shape[0], out.shape[1]):
            s, row = 0, rows[i]
            for k in range(a.shape[1]):
                s += a[row, k] * b[k, j]
            # In a spare iteration, what is loaded from `out` must not lead anywhere.
            out[i, j] = s + rows[(out[i, j] - 1000) * 1000]

    a, b, out = operands(33, 16, 65, np.int32)
    out[:] = 1000
    assert patch_width(roomy_device, gathered, [rng.permutation(33), a, b, out])


@pytest.mark.parametrize("shape", [(33, 15, 65), (32, 16, 65), (33, 16, 32), (0, 16, 65)])
def test_short_loops_and_narrow_ones_keep_the_first_form(shape):
    assert not patch_width(tack.device("interpreter", grid=True), product, operands(*shape))


def test_an_operand_that_the_loop_writes_is_not_fetched_early():
    def squared(a, out):
        for i, j in tack.ndindex(a.shape[0], a.shape[1] // 2):
            s = out[i, j]
            for k in range(a.shape[1] // 2):
                s += a[i, k] * out[j, k + a.shape[1]]
            out[i, j] = s

    text = tack.inspect(tack.kernel(squared), numbers(9, 8), numbers(9, 16), mode="ir", target="interpreter/grid")
    assert "barrier" not in text
