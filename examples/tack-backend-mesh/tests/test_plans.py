"""Kernels on small meshes: their results, and the words that the simulator is given."""

import dataclasses
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

import tack
from tack_backend_mesh.design import HOME_PLACE
from tack_backend_mesh.driver import launcher, planning
from tack_backend_mesh.encodings import COMMAND, RECORD, UNIT
from tack_backend_mesh.simulator import Mesh, MeshError
from tack_backend_mesh.simulator.network import Activity

pytestmark = [pytest.mark.device("mesh"), pytest.mark.quick]


class Round(NamedTuple):
    staging: bytes
    commands: list

    def tasks(self):
        """Yield each task's unit, its place in the staging, and its record."""
        for start in (operands for name, operands in self.commands if name == "start"):
            words = RECORD.from_bytes(self.staging[start["address"] :][: start["length"]])
            yield (start["x"], start["y"]), start["address"], list(map(RECORD.decode, words))

    def copies(self):
        """Yield each copy's source, and the places that it delivers to."""
        descriptors = {}
        for name, operands in self.commands:
            if name == "describe":
                descriptors[operands["descriptor"]] = operands
            elif name == "copy":
                targets = (descriptors[number + 1] for number in range(operands["receivers"]))
                yield descriptors[0], [(target["x"], target["y"]) for target in targets]


@pytest.fixture
def rounds(monkeypatch):
    seen, run_round = [], Mesh.run_round

    def record(mesh, staging, commands):
        seen.append(Round(staging, list(map(COMMAND.decode, COMMAND.from_bytes(commands)))))
        run_round(mesh, staging, commands)

    monkeypatch.setattr(Mesh, "run_round", record)
    return seen


def open_mesh(**options):
    device = tack.device("mesh", **{"columns": 2, "rows": 2, "lanes": 16, **options})
    device.mesh.activity = Activity()
    return device


def count(name, record):
    return sum(word.name == name for word in record)


@tack.kernel
def saxpy(a, x, y):
    for i in range(len(x)):
        y[i] += a * x[i]


def check_saxpy(size):
    x, y = np.arange(size, dtype=np.float32), np.ones(size, np.float32)
    saxpy(2.0, x, y)
    np.testing.assert_array_equal(y, 2 * x + 1)


def test_staging_is_reused_across_rounds(rounds):
    with open_mesh(staging=512):
        check_saxpy(512)
    slots = [[slot for _, slot, record in each.tasks() if count("span", record)] for each in rounds]
    # 32 tasks, whose records have 8 words of 16 bytes.
    assert [used for used in slots if used] == [[0, 128, 256, 384]] * 8
    assert len({each.staging for each in rounds if len(each.staging) == 512}) == 8


def test_a_units_memory_is_reused_across_rounds(rounds):
    with open_mesh(columns=1, rows=1, lanes=256, memory=4096):
        check_saxpy(4096)
    windows = [word.operands for each in rounds for *_, record in each.tasks() for word in record]
    written = [window for window in windows if window.get("written") and window["length"] == 1024]
    assert (len({each["address"] for each in written}), len({each["local"] for each in written})) == (16, 1)


def test_a_shared_operand_is_multicast_and_a_private_one_is_not(rounds):
    @tack.kernel
    def look_up(table, keys, out):
        for i in range(len(out)):
            out[i] = table[keys[i]]

    rng = np.random.default_rng(0)
    table, keys = rng.random(11, np.float32), rng.integers(0, 11, 64, np.int64)
    with open_mesh():
        on_mesh = tack.array(table), tack.array(keys), tack.empty(64)
        rounds.clear()
        look_up(*on_mesh)
    np.testing.assert_array_equal(on_mesh[2].numpy(), table[keys])
    # The blocks are told apart by the sizes of their reads: 44 bytes of table, and 16 keys for each task.
    fetches = [copy for each in rounds for copy in each.copies() if HOME_PLACE not in copy[1]]
    units = [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert [sorted(targets) for source, targets in fetches if source["length"] == table.nbytes] == [units]
    private = [(source["address"], targets) for source, targets in fetches if source["length"] == 128]
    assert sorted(unit for _, (unit,) in private) == units
    assert np.diff(sorted(address for address, _ in private)).tolist() == [128] * 3


def test_tasks_past_a_units_credit_wait_for_later_rounds(rounds):
    with open_mesh(credits=9) as device:
        check_saxpy(512)
    taken = Counter()
    for number, each in enumerate(rounds):
        for unit, _, record in each.tasks():
            taken[number, unit] += count("window", record)
    # A task opens its code, its arguments, x and y, so two fit.
    assert max(taken.values()) == 8
    assert sum(device.mesh.activity.tasks.values()) == 1 + 32


def test_a_plan_that_exceeds_a_units_credit_fails_in_the_simulator(monkeypatch):
    monkeypatch.setattr(launcher, "machine_of", lambda real: planning.machine_of(dataclasses.replace(real, credits=12)))
    with open_mesh(credits=9), pytest.raises(MeshError, match=r"takes 12 credits of the unit at \(0, 0\), which has 9"):
        check_saxpy(512)


def test_a_task_that_alone_exceeds_a_units_credit_is_refused_with_nothing_written():
    with open_mesh(credits=3):
        y = tack.array(np.ones(40, np.float32))
        with pytest.raises(tack.UnsupportedError, match="'saxpy' does not fit this mesh: a task needs 4 credits"):
            saxpy(2.0, np.ones(40, np.float32), y)
    assert y.numpy().tolist() == [1] * 40


def test_windows_are_joined_if_there_are_more_than_credits():
    @tack.kernel
    def add_rows(x, out):
        for i in range(len(out)):
            out[i] = x[0, i] + x[2, i] + x[4, i] + x[6, i]

    x, out = np.arange(280).reshape(7, 40), np.zeros(40, np.int64)
    with open_mesh(credits=5):
        add_rows(x, out)
    np.testing.assert_array_equal(out, x[::2].sum(axis=0))


def test_a_reduction_is_combined_in_a_tree_on_the_units():
    @tack.kernel
    def summarize(x):
        total, least = 5, 0.5
        for i in range(len(x)):
            total += i * i
            least = min(least, x[i])
        return total, least

    x = np.random.default_rng(0).random(64, np.float32)
    with open_mesh(lanes=4) as device:
        assert summarize(x) == summarize.py_func(x)
        # The setup, the body, two levels of combining, and the finish.
        assert sum(device.mesh.activity.tasks.values()) == 1 + 16 + 4 + 1 + 1
        assert summarize(x[:0]) == (5, 0.5)


def test_tasks_whose_windows_interleave_lose_no_writes():
    @tack.kernel
    def transpose(x, out):
        for i, j in tack.ndindex(*x.shape):
            out[j, i] = x[i, j]

    x, out = np.arange(40 * 50).reshape(40, 50), np.zeros((50, 40), np.int64)
    with open_mesh(lanes=128, memory=8192) as device:
        transpose(x, out)
    np.testing.assert_array_equal(out, x.T)
    assert device.mesh.activity.far_bytes == 0


@pytest.mark.parametrize(("length", "far_bytes"), [(100, 0), (10_000, 64 * 8)])
def test_an_operand_too_large_for_a_unit_stays_at_the_home(length, far_bytes):
    @tack.kernel
    def gather(x, keys):
        for i in range(len(keys)):
            keys[i] = x[keys[i]]

    x, keys = np.arange(length) * 3, np.random.default_rng(0).integers(0, length, 64)
    wanted = x[keys]
    with open_mesh(memory=4096) as device:
        gather(x, keys)
    np.testing.assert_array_equal(keys, wanted)
    assert device.mesh.activity.far_bytes == far_bytes


def test_an_index_out_of_bounds_stops_the_simulator():
    @tack.kernel
    def follow(x, keys):
        for i in range(len(keys)):
            keys[i] = x[keys[i]]

    with open_mesh(), pytest.raises(MeshError, match="has no window"):
        follow(np.arange(4), np.array([0, 4]))


def test_the_simulator_runs_the_words_and_not_the_kernel(monkeypatch):
    def tampered(text):
        return type(UNIT).assemble(UNIT, text.replace("add type=f32", "sub type=f32"))

    @tack.kernel
    def add(x, y):
        for i in range(len(x)):
            x[i] += y[i]

    monkeypatch.setattr(UNIT, "assemble", tampered)
    monkeypatch.setenv("TACK_CACHE", "off")
    x = np.full(3, 10, np.float32)
    with open_mesh():
        add(x, np.arange(3, dtype=np.float32))
    assert x.tolist() == [10, 9, 8]


def test_the_binary_disassembles_to_the_source():
    arguments = 2.0, np.ones(8, np.float32), np.ones(8, np.float32)
    words = UNIT.from_bytes(tack.inspect(saxpy, *arguments, mode="binary", target="mesh"))
    assert (
        UNIT.assemble(UNIT.disassemble(words)) == words == UNIT.assemble(tack.inspect(saxpy, *arguments, target="mesh"))
    )


def test_workgroups_are_refused_with_their_line():
    @tack.kernel
    def share(x):
        for i in range(len(x)):
            x[i] = tack.block_sum(x[i])

    with open_mesh(), pytest.raises(tack.UnsupportedError, match=r"test_plans\.py:\d+") as refusal:
        share(np.ones(8, np.float32))
    assert refusal.value.capability == "workgroups"


def test_a_bad_design_is_named():
    with pytest.raises(ValueError, match="lanes of a mesh must be an int from 2"):
        tack.device("mesh", lanes=1)
    with pytest.raises(TypeError, match="depth"):
        tack.device("mesh", depth=2)
