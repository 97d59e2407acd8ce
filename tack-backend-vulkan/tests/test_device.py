"""What is particular to a running Vulkan device. `tests/gpu` and the conformance suite check the rest."""

import gc
import re
import time

import numpy as np
import pytest

import tack
from tack_backend_vulkan import queue
from tack_backend_vulkan.memory import SLAB_BYTES

pytestmark = pytest.mark.device("vulkan")


@pytest.fixture
def device():
    with tack.device("vulkan") as opened:
        yield opened


@tack.kernel
def add(x, amount):
    for i in range(len(x)):
        x[i] += amount


@tack.kernel
def weigh(arrays, weights, out):
    for i in range(len(out)):
        total = 0
        for x, weight in zip(arrays, weights):  # noqa: B905
            total += x[i] * weight
        out[i] += total


@pytest.mark.parametrize("narrow", [False, True])
def test_arguments_that_push_constants_cannot_hold_are_spilled(narrow):
    with tack.device("vulkan", narrow=narrow):
        rows = np.random.default_rng(0).integers(-99, 99, (20, 50), np.int32)
        arrays, out = tuple(map(tack.array, rows)), tack.zeros(50, tack.i32)
        # Each launch in a batch must see its own arguments, although they pass through one buffer.
        for step in range(40):
            weigh(arrays, tuple(range(step, step + 20)), out)
        wanted = sum(np.arange(step, step + 20) @ rows for step in range(40))
        np.testing.assert_array_equal(out.numpy(), wanted)


def test_more_groups_than_one_dispatch_takes(device):
    @tack.kernel(workgroup=2)
    def number(out):
        for i in range(len(out)):
            out[i] = i - tack.thread_id()

    out = np.zeros(2 * 65535 + 7, np.int32)
    number(out)
    np.testing.assert_array_equal(out, np.arange(len(out)) // 2 * 2)


@tack.kernel
def churn(out, rounds):
    for i in range(len(out)):
        state = tack.u32(i)
        for _ in range(rounds[i, 0]):
            state = state * tack.u32(5) + tack.u32(1)
        for _ in range(rounds[i, 1]):
            state = state * tack.u32(5) + tack.u32(1)
        out[i] = state


@pytest.mark.parametrize(
    ("rounds", "is_past_limit"),
    [
        ([[65_000, 0]], False),
        ([[65_536, 0]], True),
        ([[40_000, 40_000]], True),
        # Neither thread is near the limit, but they run in step and so share it.
        ([[40_000, 0], [0, 40_000]], True),
        ([[3, 3]] * 1000 + [[0, 70_000]], True),
    ],
)
def test_long_loops_give_the_right_answer_or_an_error(device, rounds, is_past_limit):
    rounds, out = np.array(rounds, np.int32), np.zeros(len(rounds), np.uint32)
    if is_past_limit and device.target.grid.loop_budget:
        with pytest.raises(RuntimeError, match=r"'churn' did not finish.*lavapipe.*65,535 iterations"):
            churn(out, rounds)
        rounds //= 100
    churn(out, rounds)
    powers = [pow(5, int(count), 2**34) for count in rounds.sum(axis=1)]
    assert out.tolist() == [(i * power + (power - 1) // 4) % 2**32 for i, power in enumerate(powers)]


def test_an_allocation_past_the_limit_names_it(device):
    most = device.adapter.largest_allocation
    with pytest.raises(MemoryError, match=re.escape(f"allocates at most {most:,} at a time")):
        tack.empty(most + 1, tack.u8)
    assert tack.ones(3).numpy().tolist() == [1, 1, 1]


def test_small_arrays_share_slabs_and_all_are_given_back(monkeypatch):
    # Options of its own give it a device that no other test has used.
    device = tack.device("vulkan", without=("shaderSubgroupExtendedTypes",))
    vk, live = device.queue.logical.vk, []
    allocate, free = vk.AllocateMemory, vk.FreeMemory
    monkeypatch.setattr(vk, "AllocateMemory", lambda *arguments: (allocate(*arguments), live.append(1)))
    monkeypatch.setattr(vk, "FreeMemory", lambda *arguments: (free(*arguments), live.pop()))
    buffers = [device.allocate(SLAB_BYTES // 2048) for _ in range(5000)] + [device.allocate(SLAB_BYTES)]
    assert len(live) == 4
    del buffers
    device.pool.release()
    device.synchronize()
    assert len(live) == 1


def test_launches_share_submissions_and_none_is_left_waiting(device, monkeypatch):
    x = tack.zeros(8, tack.i32)
    add(x, 0)
    device.synchronize()
    monkeypatch.setattr(queue, "LINGER_SECONDS", 0.25)
    before = device.queue.latest
    launches = 10 * queue.LONGEST_BATCH + 5
    for _ in range(launches):
        add(x, 1)
    assert 10 <= device.queue.latest - before < 40
    for _ in range(3000):
        if device.queue._open is None:
            break
        time.sleep(0.01)
    assert device.queue._open is None
    assert x.numpy().tolist() == [launches] * 8


def test_textures_outlive_their_queued_launches(device):
    @tack.kernel
    def look(first, second, out):
        for i in range(len(out)):
            out[i] += first.sample(0.5, 0.5, 0.5) - 2 * second.sample(0, 1, 0)

    out, kept = tack.zeros(4), tack.texture3d(np.ones((2, 3, 4), np.float32))
    assert kept.image is not None
    for value in range(20):
        look(tack.texture3d(np.full((2, 2, 2), value, np.float32)), kept, out)
        look(kept, kept, out)
    gc.collect()
    assert out.numpy().tolist() == [sum(range(20)) - 60] * 4


def test_a_narrow_device_has_no_64_bit_feature():
    with tack.device("vulkan", narrow=True) as device:
        assert not {"shaderInt64", "shaderFloat64"} & set(device.target.options["features"])
        x = np.arange(100, dtype=np.int32)
        add(x[::-3], 1000)
    assert x.tolist() == [i + 1000 * (i % 3 == 0) for i in range(100)]


def test_stages_may_each_fill_the_shared_memory():
    @tack.kernel
    def two_histograms(keys, weights, counts, sums):
        for i in range(len(keys)):
            counts[keys[i]] += 1
        total = 0.0
        for i in range(len(keys)):
            sums[keys[i]] += weights[i] * 0.5
            total += weights[i] * 2.0
        return total

    keys, counts, sums = np.arange(700, dtype=np.int32) % 7, np.zeros(7, np.int32), np.zeros(7, np.float32)
    with tack.device("vulkan"):
        assert two_histograms(keys, np.ones(700, np.float32), counts, sums) == 1400
    assert counts.tolist() == [100] * 7 and sums.tolist() == [50] * 7
