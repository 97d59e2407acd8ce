"""Atomics, local arrays and workgroups, with lanes and threads that collide."""

import numpy as np
import pytest

import tack

N = 100_003


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint64, np.float32, np.float64])
def test_colliding_atomics_take_turns(forced_lanes, dtype):
    @tack.kernel
    def collide(keys, values, sums, lowest, held, tickets, displaced):
        for i in range(len(keys)):
            if i % 5:
                tickets[i] = tack.atomic_add(sums, keys[i], 1)
                tack.atomic_min(lowest, keys[i], values[i])
                displaced[i] = tack.atomic_exchange(held, 0, values[i])

    forced_lanes(0)
    rng = np.random.default_rng(0)
    keys, values, some = rng.integers(0, 3, N), rng.integers(1, 200, N).astype(dtype), np.arange(N) % 5 > 0
    sums, lowest, held = np.zeros(3, dtype), np.full(3, 255, dtype), np.zeros(1, dtype)
    tickets, displaced = np.zeros((2, N), dtype)
    collide(keys, values, sums, lowest, held, tickets, displaced)
    for key in range(3):
        mine = some & (keys == key)
        np.testing.assert_array_equal(np.sort(tickets[mine]), np.sort(np.arange(mine.sum()).astype(dtype)))
        assert lowest[key] == values[mine].min()
    np.testing.assert_array_equal(np.sort([*displaced[some], *held]), np.sort([0, *values[some]]))


def test_lanes_that_retry_a_compare_and_swap_all_get_through(forced_lanes):
    @tack.kernel
    def count(counter, n):
        for _ in range(n):
            seen = counter.dtype(0)
            while True:
                found = tack.atomic_cas(counter, 0, seen, seen + 1)
                if found == seen:
                    break
                seen = found

    forced_lanes(0)
    for dtype in (np.int16, np.float32):
        counter = np.zeros(1, dtype)
        count(counter, 20_001)
        assert counter[0] == 20_001


@pytest.mark.parametrize("tail", range(3))
def test_each_lane_has_its_own_local_array(forced_lanes, tail):
    @tack.kernel
    def sort_rows(a):
        for i in range(len(a)):
            row = tack.local_array(tack.i16, 12)
            for k in range(a.shape[1]):
                place = k
                while place > 0 and row[place - 1] > a[i, k]:
                    row[place] = row[place - 1]
                    place -= 1
                row[place] = a[i, k]
            for k in range(a.shape[1]):
                a[i, k] = row[k]

    forced_lanes(tail)
    a = np.random.default_rng(0).integers(-99, 99, (77, 11), dtype=np.int16)
    expected = np.sort(a)
    sort_rows(a)
    np.testing.assert_array_equal(a, expected)


def test_workgroups_share_memory_across_barriers(architecture):
    @tack.kernel(workgroup=64)
    def reverse(a, out, sums):
        total = 0
        for i in range(len(a)):
            tile = tack.shared(tack.i32, 64)
            tile[tack.thread_id()] = a[i]
            tack.barrier()
            out[i] = tile[tack.group_size() - 1 - tack.thread_id()]
            sums[i] = tack.block_sum(a[i])
            total += a[i]
        return total

    a = np.arange(N, dtype=np.int32)
    out, sums = np.zeros((2, N), np.int32)
    assert reverse(a, out, sums) == a.sum()
    groups = np.split(a, range(64, N, 64))
    np.testing.assert_array_equal(out, np.concatenate([group[::-1] for group in groups]))
    np.testing.assert_array_equal(sums, np.concatenate([np.full_like(group, group.sum()) for group in groups]))
