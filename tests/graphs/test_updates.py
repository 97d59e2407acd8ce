"""Writing in place: NumPy's meaning for views, overlap, masks and arguments."""

import numpy as np
import pytest

import tack


def overlapping(a, b):
    a[1:] = a[:-1]
    a[:-1] += a[1:]
    a[...] = a[::-1]
    a -= a[0]
    a += a.T
    b[:, 1:-1] = b[:, 2:] * b[:, :-2]
    b[:, ::2], b[:, 1::2] = b[:, 1::2], b[:, ::2]


def earlier_values_last(a, b):
    doubled, corner, view = 2 * a, a[0, 0], a[0]
    total = a.sum().round(6)
    alias = total
    total += 1
    a[...] = b
    return doubled, corner, view, total, alias


def temporaries_share_with_their_views(a, b):
    t = a + b
    row, flat, copied = t[1], t.reshape(-1), t.T.reshape(-1)
    t *= 2
    row += 1
    flat[::7] = 0
    copied[0] = 5
    return t, row, flat, copied


def reshaped_views(a, b):
    a.reshape(12, 3)[:, 1:] = b.reshape(3, 12).T[:, :2]
    b.reshape(6, 3, 2)[:, :, 0] *= 2
    a.reshape(6, 2, 3)[:, 1:] = a[:, :3].max(0)


def masks(a, b):
    a[a < 0] = 0
    b[b < 0] = -b[b < 0]
    chosen = a > b
    a[chosen] += b[chosen] * 2
    b[a[:, 0] > 1] = 3
    b[1:, a[0] > 1] -= 1
    a[np.arange(6) % 2 == 0] = 0.5
    return a[a > 1].max(), b[chosen].min(), (b[chosen] > 0).sum()


def outputs(a, b):
    np.multiply(a, 2, out=a)
    np.max(a, axis=0, out=b[0])
    np.clip(a, -1, 1, out=a)
    np.copyto(b, a, where=a > 0)
    np.putmask(a, b > 0, 4)
    np.fill_diagonal(b, 9)
    whole = np.ndarray(a.shape, dtype=np.int16)
    whole.fill(1)
    whole[1:] = b[:-1] * 10
    whole[0, :2] = [7.9, 8]
    return whole


def borders(a, b):
    results = [a.copy(), np.ones_like(a), np.zeros((6, 6)), a.T.copy("K")]
    results[0][1:-1, 1:-1] = b[2:, :-2]
    results[1][2:, 1:-3] = b[2:, :2]
    results[2][1:] += b[1:] + results[0][:-1]
    results[3][:, 1:] = 0
    return results


PROGRAMS = [
    overlapping,
    earlier_values_last,
    temporaries_share_with_their_views,
    reshaped_views,
    masks,
    outputs,
    borders,
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_updates(program, agrees, random):
    agrees(program, random(6, 6), random(6, 6))


def test_only_a_views_own_elements_are_written_on_each_device(device, agrees, random):
    def update(a, out, part):
        a *= 2
        out[...] = a
        part[1:] = 1

    agrees(update, random(6, 8, dtype="f")[::-2, 1:4], random(3, 3, dtype="f").T, random(4, dtype="f"))


def test_an_argument_that_is_returned_is_itself(device):
    x = np.ones(3, np.float32)
    same, view = tack.graph(lambda x: (np.add(x, 1, out=x), x[1:]))(x)
    view += 1
    assert same is x and x.tolist() == [2, 3, 3]


def test_results_are_new_at_each_call():
    graph = tack.graph(lambda: (np.zeros(2), np.arange(2)))
    for each in graph():
        each += 1
    assert [each.tolist() for each in graph()] == [[0, 0], [0, 1]]


def test_one_array_given_twice_is_one_array():
    @tack.graph
    def step(a, b):
        a += 1
        return a * b

    x = np.ones(3)
    assert step(x, x.copy()).tolist() == [2] * 3
    assert step(x, x).tolist() == [9] * 3
    assert step(x, x[:]).tolist() == [16] * 3
    assert step(x, np.ones(3)).tolist() == [5] * 3


def test_arguments_may_be_overlapping_views_of_one_array(device):
    @tack.graph
    def twice(a, b):
        a += b
        return a + b

    ours, theirs = np.arange(8, dtype="f"), np.arange(8, dtype="f")
    for first, second in ((0, 4), (1, 0), (0, 1), (1, 0)):
        result, expected = (run(x[first:][:4], x[second:][:4]) for run, x in ((twice, ours), (twice.py_func, theirs)))
        assert (result.tolist(), ours.tolist()) == (expected.tolist(), theirs.tolist())


def test_a_write_that_cannot_be_followed_is_refused_even_when_warm():
    @tack.graph
    def shift(a, b):
        a += b

    x, placed = np.ones(4), tack.ones(4)
    shift(x[:3], np.ones(3))
    shift(placed[:3], tack.ones(3))
    with pytest.raises(ValueError, match=r"'a' of shift.*overlaps 'b'"):
        shift(placed[:3], placed[1:])
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        shift(x[:3], np.ones(3))
    assert x.tolist() == placed.numpy().tolist() == [2, 2, 2, 1]
