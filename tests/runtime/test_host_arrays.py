"""NumPy arguments: overlap, odd layouts, and what is copied to a device that has its own memory."""

import numpy as np
import pytest

import tack


def double(x, y):
    for index in tack.ndindex(*x.shape):
        y[index] = 2 * x[index]


DOUBLE = tack.kernel(double)


def grid():
    return np.arange(48, dtype=np.float32).reshape(6, 8)


def unaligned(values):
    array = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    array[...] = values
    return array


def packed_field(values):
    records = np.ones(values.shape, [("tag", "u1"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


VIEWS = {
    "columns": lambda m: (m[:, 0], m[:, 1]),
    "interleaved rows": lambda m: (m[::2], m[1::2]),
    "reversed": lambda m: (m[2::-1, ::-1], m[:2:-1]),
    "transposed": lambda m: (m[:3].T, m[3:].T),
    "broadcast": lambda m: (np.broadcast_to(m[0, :2], (3, 2)), m[1:4, 3:5]),
    "windows": lambda m: (np.lib.stride_tricks.sliding_window_view(m[0], 6), m[3:, :6]),
    "same view": lambda m: (m[1:, ::3], m[1:, ::3]),
    "empty": lambda m: (m[:0], m[:0]),
    "shorter source": lambda m: (m[0, :3], m[1]),
}


@pytest.mark.parametrize("name", VIEWS)
def test_views_of_one_buffer(device, name):
    got, want = grid(), grid()
    for _ in range(2):
        double(*VIEWS[name](want))
        DOUBLE(*VIEWS[name](got))
    np.testing.assert_array_equal(got, want)


@pytest.mark.device("cpu")
@pytest.mark.parametrize("make", [np.asarray, tack.asarray])
def test_interleaved_views_are_warm_and_still_checked(general_calls, make):
    kernel, table = tack.kernel(double), np.ones((4, 2), np.float32)
    left, right = table.T
    read_only = np.lib.stride_tricks.as_strided(right, writeable=False)
    with tack.device("cpu"):
        kernel(make(left), make(right))
        kernel(make(right[1:]), make(left[1:]))
        assert (table[:2].tolist(), len(general_calls)) == ([[1, 2], [4, 2]], 1)
        repeated = np.lib.stride_tricks.as_strided(right, (3,), (0,))
        for target, text in [(left[1:], "overlaps 'x'"), (read_only, "read-only"), (repeated, "each other")]:
            with pytest.raises(ValueError, match=text):
                kernel(make(left[:3]), make(target))
    assert table[:2].tolist() == [[1, 2], [4, 2]]


@pytest.mark.parametrize("odd", [unaligned, packed_field, lambda values: values.astype(">f4"), np.asmatrix])
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_unaligned_swapped_and_subclassed_arrays(device, odd):
    DOUBLE(grid(), grid())
    x, y = odd(grid()), odd(np.zeros((6, 8), np.float32))
    for _ in range(2):
        DOUBLE(x, y)
        DOUBLE(y, y)
    np.testing.assert_array_equal(y, 4 * grid())


def test_an_array_with_no_axes(device):
    @tack.kernel
    def increment(cell):
        cell[()] += 1

    cell = np.array(4)
    increment(cell)
    increment(cell)
    assert cell == 6


REFUSED = {
    "shifted": (lambda m: (m[0, :-1], m[0, 1:]), "overlaps 'x'"),
    "reversed": (lambda m: (m[0, ::-1], m[0]), "overlaps 'x'"),
    "row and column": (lambda m: (m[:, 2], m[3, :6]), "overlaps 'x'"),
    "another type": (lambda m: (m[0].view(np.int32), m[0]), "overlaps 'x'"),
    "other byte order": (lambda m: (m[0].view(">f4"), m[0]), "overlaps 'x'"),
    "read-only": (lambda m: (m[0], np.broadcast_to(m[1], 8)), "read-only"),
    "itself": (lambda m: (m[0], np.lib.stride_tricks.as_strided(m[1], (8,), (0,))), "overlap each other"),
}


@pytest.mark.quick
@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_call_writes_nothing(device, name):
    views, text = REFUSED[name]
    memory = grid()
    DOUBLE(*[view.copy() for view in views(memory)])
    for _ in range(2):
        with pytest.raises(ValueError, match=f"argument 'y' of double.*{text}"):
            DOUBLE(*views(memory))
    np.testing.assert_array_equal(memory, grid())


def test_arguments_that_are_only_read_may_overlap(device):
    @tack.kernel
    def dot(x, y):
        total = 0.0
        for i in range(len(x)):
            total += x[i] * y[i]
        return total

    row = grid()[0]
    row.flags.writeable = False
    assert dot(row[1:], row[:-1]) == row[1:] @ row[:-1]
    assert dot(row, row) == row @ row


def test_the_same_view_is_checked_for_dependences_as_one(device):
    @tack.kernel
    def shift(x, y):
        for i in range(1, len(x)):
            y[i] = x[i - 1]

    row = grid()[0]
    shift(row, row.copy())
    with pytest.raises(tack.CompileError, match=r"tack\.serial"):
        shift(row, row[:])


@pytest.mark.quick
def test_only_what_is_read_goes_in_and_only_what_is_written_comes_back(separate, copies):
    @tack.kernel
    def work(source, target, updated, measured):
        for i in range(len(target)):
            target[i] = source[i] + len(measured)
            updated[i] += 1

    source, target, updated = np.ones(10, np.int8), np.zeros(10, np.int16), np.zeros(10, np.int32)
    work(source, target, updated, np.zeros(3))
    assert sorted(copies) == [("download", 20), ("download", 40), ("upload", 10), ("upload", 40)]
    assert (target.tolist(), updated.tolist()) == ([4] * 10, [1] * 10)


def test_gaps_and_repeats_are_not_sent(separate, copies):
    DOUBLE(np.broadcast_to(np.float32(1), (6, 2)), grid()[:, ::4])
    assert copies[0] == ("upload", 4)
    assert max(size for _, size in copies) == 48


def test_a_failed_check_copies_nothing(separate, copies):
    with pytest.raises(IndexError):
        DOUBLE(grid(), grid()[:3])
    assert not copies


def test_good_writes_survive_a_reported_error(device):
    @tack.kernel
    def gather(x, indices, out):
        for i in range(len(out)):
            if i != 1:
                out[i] = x[i]
            else:
                out[indices[0]] = 0.0

    tack.set_debug(True)
    out = np.full(3, -1, np.float32)
    with pytest.raises(IndexError, match="99"):
        gather(grid()[1], np.array([99]), out)
    assert out.tolist() == [8, -1, 10]
