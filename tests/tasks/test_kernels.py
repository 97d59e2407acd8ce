"""Kernels in pieces give what the kernels give, and a piece holds no more than it needs."""

import copy
import re
from typing import NamedTuple

import numpy as np
import pytest

import tack
from tack import tasks
from tack.tasks.kernels import pieces as piece_kernels

pytestmark = pytest.mark.quick

N = 24


@tack.kernel
def smooth(u, v):
    for i in range(1, len(u) - 1):
        v[i] = u[i - 1] + 2 * u[i] + u[i + 1]


@tack.kernel
def periodic(u, v):
    n = len(u)
    for i in range(n):
        v[i] = u[(i - 1) % n] - u[(i + 1) % n]


@tack.kernel
def wrapped_by_branches(u, v):
    for i in range(len(u)):
        left = i - 1 if i > 0 else len(u) - 1
        v[i] = u[left] + i


@tack.kernel
def blur(u, v, radius=2):
    for i in range(len(u)):
        total = 0
        for k in range(max(i - radius, 0), min(i + radius + 1, len(u))):
            total += u[k]
        v[i] = total


@tack.kernel
def guarded_scan(u, v):
    for i in range(len(u)):
        v[i] = 0
        for k in range(len(u)):
            if i - 1 <= k <= i + 2:
                v[i] += u[k]


@tack.kernel
def backwards(u, v):
    for i in range(len(u) - 1, -1, -3):
        v[i] = u[len(u) - 1 - i] * i


@tack.kernel
def look_up(u, v):
    for i in range(len(v)):
        v[i] = u[u[i] % len(u)]


@tack.kernel
def jitter(u, v):
    for i in range(2, len(v) - 2):
        v[i] = u[i + min(max(u[i] - 50, -2), 2)]


@tack.kernel
def halves(u, v):
    half = len(u) // 2
    for i in range(half):
        v[i], v[i + half] = u[2 * i], u[2 * i + 1]


@tack.kernel
def pooled(u, v):
    for i in range(len(u)):
        v[i // 5] += u[i]


@tack.kernel
def narrow_indices(u, v):
    for i in range(len(u)):
        v[tack.u16(i)] = u[tack.u8(tack.u8(i) * 37) % 24] + u[tack.i32(i) ^ 3] + u[abs(i - 4) >> 1]


@tack.kernel
def with_edges(u, v):
    v[0] = u[-1]
    for i in range(1, len(u)):
        v[i] = u[i - 1] + u[0]
    for i in range(len(u) - 1):
        u[i] = v[i + 1] - v[i]
    u[-1] = v[3]


@tack.kernel
def edge_in_loop(u, v):
    for i in range(len(u) - 1):
        v[i] = u[i]
        if i == 0:
            v[-1] = 5


@tack.kernel
def centered(u, v):
    if len(u) > 1000:
        return
    v[:] = u
    least = u.min()
    for i in range(len(u)):
        v[i] -= least


@tack.kernel
def odd_from_even(u, v):
    for i in range(1, len(u) - 1, 2):
        u[i] = u[i - 1] + u[i + 1]


@tack.kernel(workgroup=5)
def in_groups(u, v):
    for i in range(len(u)):
        tile = tack.shared_like(u, 5)
        tile[tack.thread_id()] = u[i]
        tack.barrier()
        v[i] = tile[tack.group_size() - 1 - tack.thread_id()] + tack.block_sum(u[i])


@tack.kernel
def heat(u, v):
    h, w = u.shape
    for i, j in tack.ndindex((1, h - 1), (1, w - 1)):
        v[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] + i * w


@tack.kernel
def transpose(u, v):
    for i in range(u.shape[0]):
        for j in range(u.shape[1]):
            v[j, i] = u[i, j]


@tack.kernel
def product(u, v):
    for i, j in tack.ndindex(*v.shape):
        for k in range(len(u)):
            v[i, j] += u[i, k] * u[k, j]


@tack.kernel
def flat(u, v):
    for k in range(u.size):
        v.flat[k] = u.flat[max(k - 1, 0)] + k


@tack.kernel
def unravelled(u, v):
    for k in range(u.size):
        i, j = divmod(k, u.shape[1])
        v[i, j] = u[i, j] * j


@tack.kernel
def few_rows(u, v):
    for c, j in tack.ndindex(2, u.shape[1]):
        v[c, j] = u[c + 1, j]


@tack.kernel
def column_sums(u, v):
    for i, j in tack.ndindex(*u.shape):
        v[0, j] += u[i, j]


@tack.kernel
def torus(u, v):
    for i, j in tack.ndindex(*u.shape):
        v[(i + 1) % len(u), j] = u[(i - 2) % len(u), (j + 1) % u.shape[1]] + u.flat[(i * 7 + 45) % u.size]


@tack.kernel
def row_views(u, v):
    for i in range(len(u)):
        v[i, 1:] = u[i].sum()


LINES = [smooth, periodic, wrapped_by_branches, blur, guarded_scan, backwards, look_up, jitter, halves, pooled]
LINES += [narrow_indices, with_edges, edge_in_loop, centered, odd_from_even, in_groups]
PLANES = [heat, transpose, product, flat, unravelled, few_rows, column_sums, torus, row_views]


def name_of(kernel):
    return kernel.__name__


@pytest.mark.parametrize("kernel", LINES + PLANES, ids=name_of)
def test_pieces_agree_with_the_whole(kernel, checked, rng):
    start = rng.integers(0, 99, (2, N) if kernel in LINES else (2, 7, 7))
    expected = start.copy()
    with tack.device("interpreter"):
        kernel(*expected)
    for pieces, on in ((1, checked[:1]), (3, checked), (5, checked * 3), (100, checked), (4, ["cpu", "cpu"])):
        arrays = start.copy()
        assert tasks.run(tasks.spread(kernel, *arrays, pieces=pieces), on=on) is None
        np.testing.assert_array_equal(arrays, expected, err_msg=f"{pieces} pieces")


def regions(graph, piece):
    task = graph.tasks[piece]
    return " ".join(map(str, task.reads)), " ".join(map(str, task.writes))


@pytest.mark.parametrize(
    ("kernel", "piece", "reads", "writes"),
    [
        (smooth, 1, "u[7:16]", "v[8:15]"),
        (periodic, 0, "u[0:9] u[23:24]", "v[0:8]"),
        (periodic, 1, "u[7:17]", "v[8:16]"),
        (wrapped_by_branches, 1, "u[7:15]", "v[8:16]"),
        (blur, 1, "u[6:18]", "v[8:16]"),
        (guarded_scan, 1, "u[7:18] v[8:16]", "v[8:16]"),
        (look_up, 1, "u[0:24]", "v[8:16]"),
        (jitter, 1, "u[6:17]", "v[8:15]"),
        (halves, 1, "u[8:16]", "v[4:8] v[16:20]"),
        (edge_in_loop, 1, "u[7:15]", "v[7:15]"),
        (heat, 1, "u[7:16, 0:24] v[8:15, 0:24]", "v[8:15, 0:24]"),
        (transpose, 1, "u[8:16, 0:24]", "v[0:24, 8:16]"),
        (few_rows, 1, "u[1:3, 8:16]", "v[0:2, 8:16]"),
    ],
)
def test_regions_come_from_the_footprints(kernel, piece, reads, writes):
    u, v = np.zeros((2, N) if kernel in LINES else (2, N, N), int)
    assert regions(tasks.spread(kernel, u, v, pieces=3), piece) == (reads, writes)


@tack.kernel
def histogram(x, bins):
    for i in range(len(x)):
        bins[x[i]] += 1


@tack.kernel
def flag(x, found):
    for i in range(len(x)):
        if x[i] > 1:
            found[0] = 1


@tack.kernel
def time_loop(x, y):
    for _ in range(3):
        for i in tack.parallel(len(x)):
            y[i] += x[i]


@tack.kernel
def counted_by_data(x, y):
    for i in range(x[3]):
        y[i] = 1


@tack.kernel
def stale(x, y):
    first = y[1]
    for i in range(len(x)):
        y[i] = x[i] + first


@pytest.mark.parametrize(
    ("kernel", "reason", "line"),
    [
        (histogram, r"both write bins\[0:8\], since this index cannot be bounded", "bins[x[i]] += 1"),
        (flag, r"pieces 0 and 1 may both write found\[0:1\]\n", "found[0] = 1"),
        (time_loop, "has a parallel loop inside it", "for _ in range(3):"),
        (counted_by_data, "iterations depends on what is in an array", "for i in range(x[3]):"),
        (stale, "this element of 'y' is needed later", "first = y[1]"),
    ],
)
def test_what_cannot_be_cut_is_refused_and_runs_as_one_piece(kernel, reason, line, checked):
    x, y, expected = np.arange(8), np.arange(8), np.arange(8)
    with pytest.raises(tasks.PlanError, match=reason) as caught:
        tasks.spread(kernel, x, y, pieces=2)
    assert line in str(caught.value) and "test_kernels.py:" in str(caught.value)
    kernel.py_func(x, expected)
    tasks.run(tasks.spread(kernel, x, y, pieces=1), on=checked)
    assert y.tolist() == expected.tolist()


def test_the_kernels_own_errors_come_before_anything_runs():
    @tack.kernel
    def shift(x):
        for i in range(1, len(x)):
            x[i] = x[i - 1]

    with pytest.raises(IndexError, match="index 22 is out of bounds for axis 0 of 'v', whose extent is 20"):
        tasks.spread(smooth, np.zeros(N), np.zeros(20), pieces=3)
    with pytest.raises(tack.CompileError, match="serial"):
        tasks.spread(shift, np.zeros(N), pieces=3)


@pytest.fixture
def debug():
    tack.set_debug(True)
    yield
    tack.set_debug(False)


def test_debug_mode_reports_global_indices(device, debug):
    @tack.kernel
    def hop(u, v):
        for i in range(len(u)):
            assert u[i] >= 0, "negative"
            v[i] = u[i + min(u[i], 3)]

    u, v = np.zeros((2, N), np.int32)
    graph = tasks.spread(hop, u, v, pieces=3)
    u[22] = 3
    with pytest.raises(IndexError, match="index 25 is out of bounds for axis 0 of 'u', whose extent is 24"):
        tasks.run(graph, on=[device] * 3)
    u[22] = -1
    with pytest.raises(AssertionError, match="negative"):
        tasks.run(graph, on=[device] * 3)


class Pair(NamedTuple):
    gain: float
    source: np.ndarray


@tack.device_class
class Spring:
    __slots__ = ("stiffness",)

    def __init__(self, stiffness):
        self.stiffness = stiffness

    def __copy__(self):
        return self


@tack.device_class
class Rope:
    def __init__(self, points):
        self.position = tack.array(points, tack.vec2())
        self.velocity = tack.zeros(len(points), tack.vec2())
        self.spring, self.dt, self.log, self.me = Spring(np.ones(len(points), np.float32)), 0.5, [], self

    @tack.kernel
    def pull(self, gravity, extra):
        for i in range(1, len(self.position) - 1):
            force = self.spring.stiffness[i] * (self.position[i - 1] + self.position[i + 1] - 2 * self.position[i])
            self.velocity[i] += self.dt * (force + gravity)
            self.velocity[i].y += extra.gain * extra.source[i]


def test_objects_vectors_and_tuples_are_read_when_the_plan_runs(device, rng):
    points = rng.normal(size=(N, 2)).astype(np.float32)
    rope, expected = Rope(points), Rope(points)
    arguments = tack.vec2(0.0, -1.0), Pair(2.0, np.arange(N, dtype=np.float32))
    graph = tasks.spread(rope.pull, *arguments, pieces=3)
    assert regions(graph, 1)[1] == "self.velocity[8:15, 0:2]"
    for each in (rope, expected):
        each.dt, each.spring = 0.25, Spring(np.full(N, 3, np.float32))
    tasks.run(graph, on=[device, "cpu"])
    expected.pull(*copy.deepcopy(arguments))
    np.testing.assert_allclose(rope.velocity.numpy(), expected.velocity.numpy(), rtol=1e-5, atol=1e-6)


def test_a_rebound_global_changes_the_halos(checked):
    reach = 1

    @tack.kernel
    def ahead(u, v):
        for i in range(len(u) - reach):
            v[i] = u[i + reach]

    u, v = np.arange(N), np.zeros(N, int)
    graph = tasks.spread(ahead, u, v, pieces=2)
    tasks.run(graph, on=checked)
    reach = 5
    tasks.run(graph, on=checked)
    assert v[:19].tolist() == list(range(5, N))


def test_functions_starred_arguments_and_shapes_of_untouched_arrays(checked):
    @tack.kernel
    def mapped(function, like, empty, scalar, *arrays, dtype=tack.f32):
        for i in range(like.shape[1]):
            arrays[0][i] = function(dtype(arrays[1][i])) + like.size + len(empty) + scalar[()]

    x, square = np.arange(6.0), tack.func(lambda value: value * value)
    tasks.run(tasks.spread(mapped, square, np.zeros((5, 6)), x[:0], np.array(2.0), x, x, pieces=3), on=checked)
    assert x.tolist() == [value * value + 32 for value in range(6)]


def test_a_texture_is_read_whole(checked, rng):
    @tack.kernel
    def ray(texture, out):
        for i in range(len(out)):
            out[i] = texture.sample(i / 9, 0.5, 0.25)

    texture, (out, expected) = tack.texture3d(rng.random((4, 4, 4)), hardware=False), np.zeros((2, 10), np.float32)
    ray(texture, expected)
    tasks.run(tasks.spread(ray, texture, out, pieces=3), on=checked)
    np.testing.assert_allclose(out, expected, rtol=1e-6)


def test_prints_keep_their_order(capsys):
    @tack.kernel
    def talk(x):
        print("before", len(x))
        for i in range(len(x)):
            if x[i] == 7:
                print("at", i)
        print("after")

    tasks.run(tasks.spread(talk, np.arange(9), pieces=3), on=["cpu", "cpu"])
    assert capsys.readouterr().out == "before 9\nat 7\nafter\n"


def test_pieces_share_one_compile(device):
    kernel = tack.kernel(smooth.py_func)
    u, v = np.zeros((2, 1500), np.float32)
    step = tasks.chain(tasks.spread(kernel, u, v, pieces=5), tasks.spread(kernel, v, u, pieces=5))
    before = tack.cache.stats()["compiled"]
    tasks.run(tasks.iterate(2, step), on=[device] * 3)
    assert tack.cache.stats()["compiled"] == before + 1


@pytest.fixture
def compiled(monkeypatch):
    """The IR of each piece that is compiled."""
    texts, compile_program = [], piece_kernels.compile_program

    def recorded(*arguments):
        program = compile_program(*arguments)
        texts.append(tack.ir.to_text(program.module))
        return program

    monkeypatch.setattr(piece_kernels, "compile_program", recorded)
    return texts


def test_a_piece_keeps_the_wide_accesses_of_the_whole(checked, compiled):
    @tack.kernel
    def saxpy(a, x, y):
        for i in range(len(x)):
            y[i] += a * x[i]

    x, y = (tack.ones(1000, device=checked[0]) for _ in range(2))
    tasks.run(tasks.spread(saxpy, 2.0, x, y, pieces=3), on=checked)
    assert compiled[0].count("pack<") == tack.inspect(saxpy, 2.0, x, y, mode="ir").count("pack<") > 0
    assert (y.numpy() == 3).all()


def test_a_periodic_piece_needs_no_division_and_no_compile_of_its_own(compiled):
    u, v = np.arange(2000) ** 2, np.zeros(2000, int)
    tasks.run(tasks.spread(tack.kernel(periodic.py_func), u, v, pieces=4), on=["cpu"] * 4)
    assert len(compiled) == 1 and not re.search(r"= (mod|rem) ", compiled[0])
    assert (v == np.roll(u, 1) - np.roll(u, -1)).all()


def test_a_window_of_an_array_past_32_bits():
    @tack.kernel
    def tail(huge, out, first):
        for i in range(first, len(huge)):
            out[i - first] = huge[i] + i + len(huge)

    huge, out = np.broadcast_to(np.int8(3), 2**33), np.zeros(6, int)
    tasks.run(tasks.spread(tail, huge, out, 2**33 - 6, pieces=2), on=["cpu", "cpu"])
    assert out.tolist() == [3 + 2**34 - back for back in range(6, 0, -1)]
