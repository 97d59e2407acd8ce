"""The stored format. The files in `saved` were written by earlier releases: never change one, only add."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import tack
from tack import tasks

pytestmark = pytest.mark.quick

SAVED = Path(__file__).parent / "saved" / "version-1.json"


@tack.kernel
def smooth(u, v):
    for i in range(1, len(u) - 1):
        v[i] = u[i - 1] + u[i + 1]


@tack.kernel
def total(u):
    return u.sum()


def example(u, v, steps=3):
    step = tasks.chain(tasks.spread(smooth, u, v, pieces=2), tasks.spread(smooth, v, u, pieces=2))
    return tasks.chain(tasks.iterate(steps, step), tasks.gather(total, u, pieces=2))


def test_version_1_opens_and_runs():
    program = tasks.Program.load(SAVED)
    assert [unit.name for unit in program.machine.units] == ["cpu", "cpu"] and program.round_count == 10
    assert program.arrays[0] == ("u", tack.i64, (10,))
    u, v, expected = np.arange(10), np.arange(10), np.arange(10)
    for _ in range(6):
        expected[1:-1] = expected[:-2] + expected[2:]
    assert tasks.run(example(u, v), program=program) == expected.sum()
    assert u.tolist() == expected.tolist()


def test_a_program_comes_back_as_it_was_saved(tmp_path):
    machine = tasks.Machine([tasks.Unit("a", (0, 1), 96, 1, 2.5, ("b",))] * 2, (0, 0), 64, True, 0.5, 8)
    program = tasks.plan(example(np.arange(10), np.arange(10)), machine)
    program.save(tmp_path / "program.json")
    assert tasks.Program.load(tmp_path / "program.json") == program


def test_a_program_runs_only_its_own_plan():
    program = tasks.Program.load(SAVED)
    for graph in (example(*np.zeros((2, 11), int)), example(*np.zeros((2, 10))), example(*np.zeros((2, 10), int), 4)):
        with pytest.raises(tasks.PlanError, match="made for other kernels, shapes, pieces or counts"):
            tasks.run(graph, program=program)
    graph = example(*np.zeros((2, 10), int))
    with pytest.raises(tasks.PlanError, match="is for 2 units, and there are only 1"):
        tasks.run(graph, on="cpu", program=program)
    edited = tasks.Program.from_json(SAVED.read_text().replace('"stop":4', '"stop":400'))
    with pytest.raises(tasks.PlanError, match="has been changed"):
        tasks.run(graph, program=edited)


def first(stored, op):
    return next(node for node in stored["body"][0]["body"] if node["op"] == op)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda stored: stored.update(version=2), "has version 2, and this Tack reads 1 to 1; upgrade"),
        (lambda stored: stored.update(version="1"), "program.version must be an integer"),
        (lambda stored: stored.pop("format"), "no stored program"),
        (lambda stored: stored.pop("buffers"), "program lacks the field 'buffers'"),
        (lambda stored: stored["machine"].update(colour=1), "program.machine has the unknown field 'colour'"),
        (lambda stored: stored["arrays"][1].update(dtype="f16"), r"program.arrays\[1\].dtype must be one of"),
        (lambda stored: first(stored, "copy").update(op="eval"), r"body\[0\].body\[0\].op must be one of"),
        (lambda stored: first(stored, "copy").update(box=[[0, 1, 2]]), r"box\[0\] must be a list of 2"),
        (lambda stored: first(stored, "copy").update(box=[[0, 9]]), r"node 0.0 \(Copy\): the box \[0:9\] is empty, or"),
        (lambda stored: first(stored, "copy").update(targets=[99]), "there is no buffer 99"),
        (lambda stored: first(stored, "launch").update(unit=1), "is on another unit"),
        (lambda stored: first(stored, "launch").update(credits=3), "gets 3 credits' worth of tasks, but has 2"),
        (lambda stored: first(stored, "launch").update(staging=65), "65 bytes of the staging are used"),
        (lambda stored: first(stored, "wait").update(count=5), "waits for 5 copied, not 1"),
        (lambda stored: stored["body"][0]["body"].remove(first(stored, "wait")), "lacks a wait before it"),
        (lambda stored: stored["body"][0]["body"].pop(), "ends with no wait for what is finished at unit 1"),
        (lambda stored: stored["body"].append(first(stored, "wait")), "every instruction must be in a round"),
        (lambda stored: stored["buffers"][1].update(offset=16), "byte 16 of the memory of unit 0 is used twice"),
        (lambda stored: stored["machine"]["units"][0].update(memory=8), "of unit 0 are used, but it has 8"),
    ],
)
def test_damage_is_named(damage, complaint):
    stored = json.loads(SAVED.read_text())
    damage(stored)
    with pytest.raises(tasks.PlanError, match=complaint):
        tasks.Program.from_json(json.dumps(stored))


@pytest.mark.parametrize("text", ["", "[1]", b"\xff\xfe\x00", "[" * 100_000, SAVED.read_text()[:-50]], ids=range(5))
def test_what_is_no_program_is_refused(text):
    with pytest.raises(tasks.PlanError, match="stored program"):
        tasks.Program.from_json(text)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_any_changed_value_gives_a_program_that_prints_or_a_plan_error():
    rng, stored, refused = random.Random(0), json.loads(SAVED.read_text()), 0
    for holder, key in rng.sample(list(places(stored)), 400):
        kept, holder[key] = holder[key], rng.choice([-2, -1, 0, 1, 7, 10**30, None, True, 0.5, "", [], {}, [[0, 1]]])
        try:
            assert str(tasks.Program.from_json(json.dumps(stored))).startswith("program for")
        except tasks.PlanError:
            refused += 1
        holder[key] = kept
    assert refused > 300


def test_an_encoding_must_be_json():
    class Odd(tasks.Task):
        def encode(self):
            return {1, 2}

    with pytest.raises(tasks.PlanError, match="not JSON data"):
        tasks.plan(Odd(), "cpu")
