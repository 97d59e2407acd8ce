"""The planner alone. A simulator that knows only the program runs it, on memory laid out as its buffers say."""

import itertools
import random
import sys

import numpy as np
import pytest

from tack import tasks
from tack.tasks.boxes import BoxMap, index_of, shape_of
from tack.tasks.levels import unrolled
from tack.tasks.planner.schedule import Step

pytestmark = pytest.mark.quick


class Mix(tasks.Task):
    """Fills what it writes with numbers that depend on every element that it reads."""

    kind = "mix"

    def __init__(self, reads=(), writes=(), salt=0, **fields):
        self.reads, self.writes, self.salt = reads, writes, salt
        vars(self).update(fields)

    def encode(self):
        return {"salt": self.salt, "reads": len(self.reads)}


def mix(encoding, arrays):
    total = encoding["salt"]
    for array in arrays[: encoding["reads"]]:
        total = (total * 31 + int((array.ravel() * np.arange(1, array.size + 1)).sum())) % 1_000_003
    for array in arrays[encoding["reads"] :]:
        array[...] = (total + np.arange(array.size)).reshape(array.shape)


def simulate(program, home):
    memories = [np.full(unit.memory or 1 << 16, 0xAB, np.uint8) for unit in program.machine.units]

    def view(number, array, box):
        if number == tasks.HOME:
            return home[array][index_of(box)]
        buffer = program.buffers[number]
        held = memories[buffer.unit][buffer.offset :][: program.nbytes(buffer)]
        return held.view(np.int64).reshape(shape_of(buffer.box))[index_of(box, [start for start, _ in buffer.box])]

    for round in program.rounds():
        for node in round.body:
            if isinstance(node, tasks.Copy):
                for target in node.targets:
                    view(target, node.array, node.box)[...] = view(node.source, node.array, node.box)
            elif isinstance(node, tasks.Launch):
                mix(node.encoding, [view(buffer, None, box) for buffer, box, _ in node.operands])


def random_graph(rng, arrays, units, depth=0):
    def region():
        data = rng.choice(arrays)
        spans = [sorted(rng.sample(range(length + 1), 2)) for length in data.shape[: rng.randint(0, 3)]]
        return data[tuple(slice(*span) for span in spans)]

    def node():
        if depth < 2 and rng.random() < 0.08:
            return tasks.iterate(rng.randint(0, 4), random_graph(rng, arrays, units, depth + 1))
        reads, writes = ([region() for _ in range(rng.randint(0, most))] for most in (3, 2))
        fields = {"cost": rng.uniform(0, 3000), "credits": rng.randint(1, 2), "staging": rng.choice([0, 8, 24])}
        return Mix(reads, writes, rng.randrange(1000), on=rng.choice([None, None, rng.randrange(units)]), **fields)

    return tasks.chain(*(node() for _ in range(rng.randint(1, 8 if depth else 40))))


def random_machine(rng):
    units = [
        tasks.Unit(
            f"u{n}", (n % 2, n // 2), rng.choice([None, 1200, 1500]), rng.choice([None, 2, 3]), rng.choice([1, 2])
        )
        for n in range(rng.randint(1, 5))
    ]
    return tasks.Machine(units, (-1, 0), rng.choice([None, 24, 64]), rng.random() < 0.5)


@pytest.mark.parametrize("seed", range(120))
def test_random_graphs_agree_with_running_in_order(seed):
    rng = random.Random(seed)
    shapes = [(40,), (30,), (6, 7), (), (3, 3, 4)]
    arrays = [tasks.Data(f"a{n}", shape, np.int64) for n, shape in enumerate(shapes)]
    machine = random_machine(rng)
    graph = random_graph(rng, arrays, len(machine.units))
    expected = {data: np.random.default_rng(seed).integers(0, 99, data.shape) for data in arrays}
    home = [expected[data].copy() for data in graph.arrays]
    for task in unrolled(graph.body):
        mix(task.encode(), [expected[data][index_of(box)] for data, box in task.windows])
    simulate(tasks.Program.from_json(tasks.plan(graph, machine).to_json()), home)
    for data, result in zip(graph.arrays, home, strict=True):
        np.testing.assert_array_equal(result, expected[data])


def schedule_after(name, graph, machine):
    levels = {}
    tasks.plan(graph, machine, see=levels.__setitem__)
    return levels[name]


def units(count, **limits):
    return [tasks.Unit(f"u{number}", **limits) for number in range(count)]


@pytest.mark.parametrize("seed", range(20))
def test_dependences_are_exactly_the_conflicts(seed):
    rng = random.Random(seed)
    data = tasks.Data("a", (60,), np.int64)

    def regions(chance, lengths):
        start = rng.choice([0, rng.randrange(60)])
        return [data[start : start + rng.choice(lengths)]] if rng.random() < chance else []

    made = [Mix(regions(0.8, [1, 5, 60]), regions(rng.choice([0.1, 0.6]), [1, 2])) for _ in range(120)]
    schedule = schedule_after("infer_dependences", tasks.chain(*made), tasks.Machine(units(1)))
    positions = {step.number: step.work.position for step in schedule.walk(Step)}
    ancestors = []
    for earlier in schedule.after:
        ancestors.append(set().union(*(ancestors[row] | {positions.get(row)} for row in earlier)) - {None})

    def meet(first, second):
        return any(max(a.box[0][0], b.box[0][0]) < min(a.box[0][1], b.box[0][1]) for a in first for b in second)

    expected = []
    for task in made:
        conflicts = [
            position
            for position, other in enumerate(made[: len(expected)])
            if meet(other.writes, task.windows) or meet(other.reads, task.writes)
        ]
        expected.append(set(conflicts).union(*(expected[position] for position in conflicts)))
    assert [ancestors[number] for number in positions] == expected


def test_box_map_agrees_with_an_array():
    rng = random.Random(0)
    plain, mapped = np.zeros((5, 6, 4), int), BoxMap((5, 6, 4), 0)
    for _ in range(300):
        box = tuple(tuple(sorted(rng.sample(range(n + 1), 2))) if rng.random() < 0.7 else (0, n) for n in plain.shape)
        plain[index_of(box)] = (plain[index_of(box)] + 1) % 2
        mapped.update(box, lambda value: (value + 1) % 2)
        seen = np.zeros_like(plain)
        for part, value in mapped.items():
            seen[index_of(part)] += value + 1
        assert (seen == plain + 1).all()
    mapped.fill(((0, 5), (0, 6), (0, 4)), 7)
    assert len(list(mapped.items())) == 1


def stencil(u, v, pieces):
    cuts = np.linspace(1, u.shape[0] - 1, pieces + 1).astype(int).tolist()
    return tasks.stage(Mix([u[a - 1 : b + 1]], [v[a:b]], cost=1e6) for a, b in itertools.pairwise(cuts))


def all_to_all(u, v, pieces):
    return tasks.stage(Mix([u[...]], [v[piece : piece + 1]], cost=1e6) for piece in range(pieces))


def scattered(u, v, pieces):
    rng = random.Random(pieces)
    starts = [(rng.randrange(pieces), rng.randrange(pieces)) for _ in range(pieces)]
    return tasks.chain(*(Mix([u[a : a + 5]], [v[b : b + 3]]) for a, b in starts))


@pytest.mark.parametrize("shape", [stencil, all_to_all, scattered])
def test_planning_takes_steps_in_proportion_to_the_tasks(shape, monkeypatch):
    monkeypatch.setenv("TACK_VERIFY", "0")

    def calls(count):
        u, v = (tasks.Data(name, (count + 2,), np.int64) for name in "uv")
        graph, counter = tasks.chain(shape(u, v, count), shape(v, u, count)), itertools.count()
        sys.setprofile(lambda *event: next(counter))
        try:
            tasks.plan(graph, tasks.Machine(units(4, queue=8)))
        finally:
            sys.setprofile(None)
        return next(counter)

    assert calls(400) < 11 * calls(40)


def test_an_iteration_copies_only_halos_between_neighbouring_units():
    u, v = (tasks.Data(name, (98, 10), np.int64) for name in "uv")
    program = tasks.plan(tasks.iterate(50, tasks.chain(stencil(u, v, 12), stencil(v, u, 12))), tasks.Machine(units(3)))
    (repeat,) = program.walk(tasks.Repeat)
    copies = [node for round in repeat.body for node in round.body if isinstance(node, tasks.Copy)]
    assert repeat.count == 49 and len(repeat.body) == 2
    assert sorted(copy.box[0] for copy in copies) == sorted([(32, 33), (33, 34), (64, 65), (65, 66)] * 2)
    assert sum(map(program.nbytes, copies)) == 8 * 10 * 8


@pytest.mark.parametrize(("multicast", "targets"), [(False, [1, 1]), (True, [2])])
def test_a_shared_operand_is_fetched_once(multicast, targets):
    table, out = tasks.Data("table", (8,), np.int64), tasks.Data("out", (6,), np.int64)
    program = tasks.plan(all_to_all(table, out, 6), tasks.Machine(units(2), multicast=multicast))
    assert [len(copy.targets) for copy in program.walk(tasks.Copy) if copy.array == 0] == targets


def test_tasks_go_by_speed_then_to_their_data_unless_pinned():
    u, v = (tasks.Data(name, (10,), np.int64) for name in "uv")
    machine = tasks.Machine([tasks.Unit("slow"), tasks.Unit("fast", speed=3, aliases=("quick",))])

    def places(graph):
        return [
            launch.unit for launch in sorted(tasks.plan(graph, machine).walk(tasks.Launch), key=lambda node: node.task)
        ]

    assert places(stencil(u, v, 8)) == [0, 0, 1, 1, 1, 1, 1, 1]
    assert places(tasks.chain(Mix([], [u[...]], on="slow"), Mix([u[...]], [v[...]]))) == [0, 0]
    assert places(tasks.chain(Mix([], [u[...]], on=0), Mix([u[...]], [v[...]], on="quick"))) == [0, 1]


def test_the_nearest_holder_is_the_source():
    u = tasks.Data("u", (4,), np.int64)
    machine = tasks.Machine([tasks.Unit(str(x), (x, 0)) for x in (1, 8, 9)], home=(0, 0))
    graph = tasks.chain(Mix([], [u[...]], on=0), tasks.iterate(2, Mix([u[...]], on=1)), Mix([u[...]], on=2))
    program = tasks.plan(graph, machine)
    routes = [(program.place_of(copy.source), program.place_of(*copy.targets)) for copy in program.walk(tasks.Copy)]
    assert routes == [(0, 1), (1, 2), (0, tasks.HOME)]


@pytest.mark.parametrize(
    ("limits", "staging", "rounds"), [({}, None, 1), ({"queue": 2}, None, 4), ({"memory": 64}, None, 4), ({}, 30, 3)]
)
def test_rounds_keep_to_each_limit(limits, staging, rounds):
    u = tasks.Data("u", (32,), np.int64)
    graph = tasks.stage(Mix([], [u[start : start + 4]], staging=10) for start in range(0, 32, 4))
    program = tasks.plan(graph, tasks.Machine(units(1, **limits), staging=staging))
    assert sum(any(isinstance(node, tasks.Launch) for node in round.body) for round in program.rounds()) == rounds


U = tasks.Data("u", (32,), np.int64)


@pytest.mark.parametrize(
    ("graph", "complaint"),
    [
        (Mix([U[:9]]), "needs 80 bytes of memory, and no unit that may run it has more than 64"),
        (Mix(credits=3), "needs 3 credits"),
        (Mix(staging=17), "needs 17 bytes of staging"),
        (Mix(on="gpu"), r"pinned on 'gpu', but the units are 0 \(u0\)"),
        (Mix([U[3:3]]), r"u\[3:3\] is empty"),
        (Mix([np.zeros(3)]), "is no region"),
        (Mix(cost=-1), "must not be negative"),
        (tasks.stage([Mix([], [U[:3]]), Mix([], [U[2:4]])]), r"tasks 0 and 1 both write u\[2:3\]"),
    ],
)
def test_what_does_not_fit_is_refused(graph, complaint):
    with pytest.raises(tasks.PlanError, match=complaint):
        tasks.plan(graph, tasks.Machine(units(1, memory=64, queue=2), staging=16))


def test_every_level_prints_as_a_tree():
    graph = tasks.iterate(3, tasks.chain(Mix([U[:2]], [U[2:4]]), Mix([U[2:4]], [U[:2]])))
    levels = {"graph": graph}
    tasks.plan(graph, tasks.Machine(units(1)), see=levels.__setitem__)
    assert '  repeat 3\n    mix {"salt": 0, "reads": 1} reads u[0:2] writes u[2:4]' in str(graph)
    assert "    round\n      step 1 after 0 on unit 0: mix" in str(levels["pack_rounds"])
    assert "copy u[0:2] from home to unit 0\n    wait for 1 copied at unit 0" in str(levels["emit_program"])
