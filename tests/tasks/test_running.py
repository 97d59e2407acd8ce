"""Runs on local devices."""

import gc
import random
import sys
import threading
import weakref

import numpy as np
import pytest

import tack
from tack import tasks
from tack.tasks import progress

pytestmark = pytest.mark.quick


@tack.kernel
def smooth(u, v):
    for i, j in tack.ndindex((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
        v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@tack.kernel
def total(u):
    return u.sum()


def relaxation(u, v, steps, pieces=4):
    step = tasks.chain(tasks.spread(smooth, u, v, pieces=pieces), tasks.spread(smooth, v, u, pieces=pieces))
    return tasks.iterate(steps, step)


def relaxed(u, steps):
    u = u.copy()
    for _ in range(2 * steps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


@pytest.fixture
def plate(rng):
    return rng.random((18, 8), np.float32)


@pytest.mark.parametrize("others", [[], ["cpu"]], ids=["alone", "with cpu"])
@pytest.mark.parametrize("home", ["numpy", "device", "cpu", "strided"])
def test_an_iterated_stencil_and_a_reduction(device, others, home, plate):
    def placed():
        if home in ("device", "cpu"):
            return tack.array(plate, device=device if home == "device" else "cpu")
        return plate.copy() if home == "numpy" else np.asfortranarray(plate.astype(">f4"))

    u, v, expected = placed(), placed(), relaxed(plate, 3)
    result = tasks.run(tasks.chain(relaxation(u, v, 3), tasks.gather(total, u, pieces=4)), on=[device, *others])
    np.testing.assert_array_equal(np.asarray(u), expected)
    assert result == pytest.approx(expected.sum(), rel=1e-6)


@pytest.fixture
def traffic(checked, monkeypatch):
    """The bytes that go to and from the device, and the sizes of its allocations."""
    seen, kind = {"upload": [], "download": [], "allocate": []}, type(checked[0])

    def watch(name, size):
        method = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda *given: seen[name].append(size(given[-1])) or method(*given))

    watch("upload", len)
    watch("download", len)
    watch("allocate", int)
    return seen


def test_an_iteration_moves_the_halos_and_nothing_else(checked, traffic, plate):
    moved = []
    for steps in (2, 3, 6):
        tasks.run(relaxation(plate.copy(), plate.copy(), steps), on=checked)
        moved.append((sum(traffic["upload"]), sum(traffic["download"])))
        traffic["upload"].clear()
        traffic["download"].clear()
    # In each of two sweeps, a row crosses the one boundary in each direction.
    halos = 2 * 2 * plate[0].nbytes
    assert np.diff(moved, axis=0).tolist() == [[halos, halos], [3 * halos, 3 * halos]]


def test_a_unit_holds_only_its_windows(checked, traffic, plate):
    tasks.run(relaxation(plate.copy(), plate.copy(), 2), on=checked)
    assert traffic["allocate"] == [plate[:10].nbytes] * 4


def test_arrays_stream_through_a_unit_that_cannot_hold_them(plate):
    u, v = plate.copy(), plate.copy()
    machine = tasks.Machine([tasks.Unit("cpu", memory=320), tasks.Unit("interpreter")])
    graph = relaxation(u, v, 2, pieces=8)
    assert {(buffer.unit, buffer.resident) for buffer in tasks.plan(graph, machine).buffers} == {(0, False), (1, True)}
    tasks.run(graph, on=machine)
    np.testing.assert_array_equal(u, relaxed(plate, 2))


def test_arrays_outgrow_a_device_that_tells_its_memory(checked, traffic, plate, monkeypatch):
    monkeypatch.setattr(checked[0], "memory_bytes", 500)
    u = plate.copy()
    tasks.run(relaxation(u, plate.copy(), 2), on=checked[0])
    np.testing.assert_array_equal(u, relaxed(plate, 2))
    assert 2 * max(traffic["allocate"]) < 500 < u.nbytes
    with pytest.raises(tasks.PlanError, match="cut the work into more pieces"):
        tasks.run(relaxation(u, plate.copy(), 2, pieces=2), on=checked[0])


def test_a_plan_runs_where_its_arrays_are(checked, plate):
    def units(*arrays):
        return [unit.name for unit in tasks.plan(tasks.spread(smooth, *arrays, pieces=2)).machine.units]

    there, here = tack.array(plate, device=checked[0]), tack.array(plate, device="cpu")
    assert units(plate, there) == ["interpreter:0"] and units(there, here) == ["interpreter:0", "cpu:0"]
    assert units(plate, plate.copy()) == [str(tack.get_default_device())]


def test_pins_take_numbers_names_and_devices(checked, plate):
    def units(on):
        program = tasks.plan(tasks.spread(smooth, plate, plate.copy(), pieces=4, on=on), ["cpu", checked[0]])
        return [unit for _, unit in sorted((launch.task, launch.unit) for launch in program.walk(tasks.Launch))]

    assert units("cpu") == units("cpu:0") == [0] * 4
    assert units(1) == units(checked[0]) == [1] * 4
    assert units(["interpreter", tack.device("cpu")]) == [1, 1, 0, 0]


class Fill(tasks.Task):
    kind = "fill"
    meeting = threading.Barrier(2, timeout=60)

    def __init__(self, region, value):
        self.writes, self.value = [region], value

    def encode(self):
        return {"value": self.value}

    @staticmethod
    def run(encoding, windows):
        if encoding["value"] < 0:
            raise ArithmeticError("negative")
        if encoding["value"] == 0:
            Fill.meeting.wait()
        windows[0].array.fill(encoding["value"])


def test_units_run_at_once(checked):
    x = np.ones(4)
    tasks.run(tasks.chain(Fill(tasks.data(x)[:2], 0), Fill(tasks.data(x)[2:], 0)), on=["cpu", checked[0]])
    assert not x.any()


def test_a_new_kind_of_task_composes_with_kernels(plate):
    graph = tasks.chain(Fill(tasks.data(plate)[1:], 2), tasks.gather(total, plate, pieces=3))
    assert tasks.run(graph, on=["cpu"] * 2) == pytest.approx(plate[0].sum() + 2 * 17 * 8)


@pytest.mark.parametrize("unit", [0, 1])
def test_an_error_stops_every_unit(unit, plate):
    failing, before = Fill(tasks.data(plate)[8:10], -1), threading.active_count()
    failing.on = unit
    with pytest.raises(ArithmeticError, match="negative"):
        tasks.run(tasks.chain(failing, relaxation(plate, plate.copy(), 10**9)), on=["interpreter"] * 3)
    assert threading.active_count() == before


@tack.kernel
def shifted(x, y, first, count, shift, stride):
    for i in range(first, first + count):
        y[i] = (y[i] + 3 * x[(stride * i + shift) % len(x)]) % 1009


@tack.kernel
def mirrored(x, y):
    for i in range(len(y)):
        y[i] = x[len(x) - 1 - i] + 1


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_of_kernels_agree_with_calling_them_in_order(seed, checked):
    rng = random.Random(seed)
    arrays = np.random.default_rng(seed).integers(0, 99, (3, 20))
    expected = arrays.copy()

    def made(depth):
        """Return a plan, and the calls that it stands for."""
        if depth < 2 and rng.random() < 0.5:
            parts, count = [made(depth + 1) for _ in range(rng.randint(2, 3))], rng.randint(0, 3)
            graph = tasks.iterate(count, tasks.chain(*(graph for graph, _ in parts)))
            return graph, [call for _, calls in parts for call in calls] * count
        x, y = rng.sample(range(3), 2)
        numbers = rng.randrange(10), rng.randrange(11), rng.randint(-3, 3), rng.choice([1, 1, -1, 2])
        kernel, numbers = (shifted, numbers) if rng.random() < 0.7 else (mirrored, ())
        pin = rng.choice([None, None, rng.randrange(3)])
        graph = tasks.spread(kernel, arrays[x], arrays[y], *numbers, pieces=rng.randint(2, 5), on=pin)
        return graph, [(kernel, expected[x], expected[y], *numbers)]

    parts = [made(0) for _ in range(4)]
    tasks.run(tasks.chain(*(graph for graph, _ in parts)), on=["cpu", checked[0], "interpreter"])
    for kernel, *arguments in (call for _, calls in parts for call in calls):
        kernel.py_func(*arguments)
    np.testing.assert_array_equal(arrays, expected)


def test_row_sweeps_alternate_with_column_sweeps(checked, rng):
    @tack.kernel
    def down(a):
        for j in range(a.shape[1]):
            for i in range(1, len(a)):
                a[i, j] += a[i - 1, j]

    @tack.kernel
    def across(a):
        for i in range(len(a)):
            for j in range(1, a.shape[1]):
                a[i, j] += a[i, j - 1]

    a = rng.integers(0, 9, (6, 8))
    expected = a.cumsum(0).cumsum(1).cumsum(0).cumsum(1)
    step = tasks.chain(tasks.spread(down, a, pieces=2), tasks.spread(across, a, pieces=3))
    tasks.run(tasks.iterate(2, step), on=checked)
    np.testing.assert_array_equal(a, expected)


def test_progress(plate, capsys, monkeypatch):
    graph, calls = relaxation(plate, plate.copy(), 2), []
    tasks.run(graph, progress=lambda *numbers: calls.append(numbers))
    assert calls == [(done, 5) for done in range(1, 6)]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "PATIENCE", 1e9)
    tasks.run(graph)
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "PATIENCE", 1e-9)
    tasks.run(graph, progress=False)
    assert not capsys.readouterr().err
    tasks.run(graph)
    assert "5/5" in capsys.readouterr().err


def test_a_run_keeps_no_array_alive(plate):
    u = plate.copy()
    alive = weakref.ref(u)
    gc.disable()
    try:
        tasks.run(tasks.chain(relaxation(u, plate, 2), tasks.gather(total, u, pieces=2)), on=["cpu", "cpu"])
        del u
        assert alive() is None and not gc.isenabled()
    finally:
        gc.enable()


def test_a_sweep_in_place_runs_its_pieces_at_once(plate):
    @tack.kernel
    def sweep(u, colour):
        for i, j in tack.ndindex((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
            if (i + j) % 2 == colour:
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    expected = plate.copy()
    for colour in (0, 1) * 3:
        sweep.py_func(expected, colour)
    graph = tasks.iterate(3, tasks.chain(*(tasks.spread(sweep, plate, colour, pieces=6) for colour in (0, 1))))
    assert tasks.plan(graph, ["cpu"] * 3).round_count == 7
    tasks.run(graph, on=tasks.Machine([tasks.Unit("cpu"), tasks.Unit("cpu", queue=1), tasks.Unit("cpu", memory=170)]))
    np.testing.assert_array_equal(plate, expected)


def test_empty_plans_do_nothing(plate):
    before = plate.copy()
    assert tasks.run(tasks.chain()) is None
    assert tasks.run(tasks.chain(relaxation(plate, before, 0), relaxation(plate[:2], plate[2:4], 5))) is None
    assert (plate == before).all()


X = np.zeros(8, int)


@pytest.mark.parametrize(
    ("attempt", "error", "complaint"),
    [
        (lambda: tasks.spread(mirrored.py_func, X, X, pieces=2), TypeError, "decorated with @tack.kernel"),
        (lambda: tasks.spread(mirrored, X, pieces=2), TypeError, "missing 1 required positional argument: 'y'"),
        (lambda: tasks.spread(mirrored, X, [1], pieces=2), TypeError, "argument 'y' of mirrored"),
        (lambda: tasks.spread(mirrored, X, X.copy(), pieces=0), ValueError, "pieces must be at least 1"),
        (lambda: tasks.spread(mirrored, X, X.copy(), pieces=2.0), TypeError, "pieces must be an integer"),
        (lambda: tasks.spread(mirrored, X, X.copy(), pieces=2, on=1.5), TypeError, "on= takes a unit's number"),
        (lambda: tasks.gather(mirrored, X, X.copy(), pieces=2), TypeError, "returns nothing to gather"),
        (lambda: tasks.iterate(-1, tasks.chain()), ValueError, "must be at least 0"),
        (lambda: tasks.chain([tasks.chain()]), TypeError, r"chain\(\) takes what spread"),
        (lambda: tasks.run(tasks.chain(), on=[]), ValueError, "lists no device"),
        (lambda: tasks.run(tasks.chain(), on=3), TypeError, "on= takes a device"),
        (lambda: tasks.run(Fill(tasks.Data("a", (1,), int)[...], 1)), ValueError, "'a' has no elements to run on"),
        (lambda: tasks.run(tasks.spread(mirrored, X, np.broadcast_to(1, 8), pieces=2)), ValueError, "read-only"),
        (
            lambda: tasks.run(tasks.spread(mirrored, X[1:], X[:-1], pieces=2)),
            ValueError,
            r"'y' of mirrored\(\) and 'x' of mirrored\(\) are different views",
        ),
        (lambda: tasks.run(tasks.plan(tasks.chain())), TypeError, r"write run\(plan, program=program\)"),
        (lambda: tasks.Machine([]), tasks.PlanError, "needs one tasks.Unit or more"),
        (lambda: tasks.Unit("a", memory=0), tasks.PlanError, "must be a positive int"),
    ],
)
def test_misuse_is_explained(attempt, error, complaint):
    with pytest.raises(error, match=complaint):
        attempt()


def test_views_that_share_no_element_may_be_written():
    table = np.arange(12).reshape(6, 2)
    tasks.run(tasks.spread(mirrored, table[:, 0], table[:, 1], pieces=3), on=["cpu", "cpu"])
    assert table[:, 1].tolist() == [11, 9, 7, 5, 3, 1]


@pytest.mark.parametrize(("shape", "held"), [((40, 3), 12 * 3), ((4096,), 1024 + 16 + 16 + 16)])
def test_a_periodic_boundary_needs_no_more_memory_than_its_halo(checked, traffic, shape, held):
    @tack.kernel
    def around(u, v):
        for i in range(len(u)):
            v[i] = u[(i - 1) % len(u)]

    u = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    v, expected = np.zeros_like(u), np.roll(u, 4, axis=0)
    step = tasks.chain(tasks.spread(around, u, v, pieces=4), tasks.spread(around, v, u, pieces=4))
    tasks.run(tasks.iterate(2, step), on=checked * 2)
    np.testing.assert_array_equal(u, expected)
    assert max(traffic["allocate"]) <= held * 4
