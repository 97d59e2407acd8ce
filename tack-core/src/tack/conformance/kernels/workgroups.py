"""Local and shared arrays, barriers and block reductions. Plain Python has none, so NumPy gives the answers."""

import numpy as np

import tack
from tack.conformance.case import DEBUG_MODE
from tack.conformance.trials import agrees, case, raises
from tack.ir import boolean, f32, f64, i32, i64, u8

#: Several groups and a partial one, whole groups alone, one partial group, one thread, and none.
SIZES = (583, 512, 67, 1, 0)


def _in_groups(size, reference):
    """Make a reference that runs another on each group's part of the arrays, with other arguments as they are."""

    def each(*arguments):
        for start in range(0, len(arguments[0]), size):
            reference(*(a[start : start + size] if isinstance(a, np.ndarray) else a for a in arguments))

    return each


def _sorted_rows(a, out):
    out[:, :5] = np.sort(a, axis=1)
    out[:, 5] = np.sum(a % 4 == a[:, :1] % 4, axis=1)


@case(agrees(lambda d: (d.whole(shape=(d.n, 5)), d.out(i32, 6)), reference=_sorted_rows))
def each_iteration_has_its_own_local_arrays(a, out):
    counts = tack.local_array(u8, (2, 2))
    for i in range(len(a)):
        ordered = tack.local_array_like(a, 5)
        counts[:] = 0
        for j in range(5):
            k = j
            while k > 0 and ordered[k - 1] > a[i, j]:
                ordered[k] = ordered[k - 1]
                k -= 1
            ordered[k] = a[i, j]
            counts[a[i, j] % 4 // 2, a[i, j] % 2] += 1
        out[i, :5] = ordered
        out[i, 5] = counts.flat[a[i, 0] % 4]


def _bits_set(x, out):
    out[:] = [sum(int(value) >> bit & 1 for bit in range(int(value) % 20)) for value in x]


@tack.func
def count_bits(value, width):
    stack = tack.local_array(boolean, 20)
    for k in range(width):
        stack[k] = value >> k & 1
    return sum(stack[:width])


@case(agrees(lambda d: (d.bits(i32), d.out()), reference=_bits_set))
def functions_have_local_arrays(x, out):
    for i in range(len(x)):
        out[i] = count_bits(x[i], x[i] % 20)


def _recent_sums(x, out):
    recent = [0, 0, 0]
    for step in range(4):
        recent[step % 3] += int(x[step:].sum()) % 100
        out += recent[(step + 1) % 3]


@case(agrees(lambda d: (d.whole(), d.out()), reference=_recent_sums))
def local_arrays_of_serial_code_outlast_parallel_loops(x, out):
    recent = tack.local_array(u8, 3)
    for step in tack.serial(4):
        if step < 3:
            recent[step] = 0
        recent[step % 3] += x[step:].sum() % 100
        oldest = recent[(step + 1) % 3] if step > 1 else u8(0)
        for i in tack.parallel(len(out)):
            out[i] += oldest


def _places(out):
    out[:, 0], out[:, 1] = np.arange(len(out)), len(out)


def _with_group_size(size):
    def threads_know_their_place(out):
        for i in range(len(out)):
            out[i, 0], out[i, 1] = tack.thread_id(), tack.group_size()

    threads_know_their_place.__name__ += f"_among_{size or 'the_default'}"
    trials = agrees(lambda d: (d.out(i32, 2),), SIZES, _in_groups(size or 256, _places))
    return case(trials, workgroup=size)(threads_know_their_place)


threads_know_their_place = [*_with_group_size(None), *_with_group_size(1), *_with_group_size(48)]


def _reversed(x, out):
    out[:] = x[::-1] * 2 + x


@case(agrees(lambda d: (d.whole(d.dtype, 0, 50), d.out(d.dtype)), SIZES, _in_groups(256, _reversed)), dtypes=[u8, f32])
def a_barrier_lets_threads_exchange_through_shared_memory(x, out):
    for i in range(len(x)):
        tile = tack.shared_like(x, 256)
        own = x[i]
        tile[tack.thread_id()] = own * 2
        tack.barrier()
        out[i] = tile[tack.group_size() - 1 - tack.thread_id()] + own


def _scan(x, out):
    out[:] = np.cumsum(x)


@case(agrees(lambda d: (d.whole(), d.out(i64)), SIZES, _in_groups(64, _scan)), workgroup=64)
def barriers_in_a_while_loop(x, out):
    sums = tack.shared(i64, 64)
    for i in range(len(x)):
        t = tack.thread_id()
        sums[t] = x[i]
        distance = 1
        while distance < tack.group_size():
            tack.barrier()
            addend = sums[t - distance] if t >= distance else 0
            tack.barrier()
            sums[t] += addend
            distance *= 2
        out[i] = sums[t]


def _all_pairs(x, y, out):
    out[:] = abs(x[:, None] - y).sum(axis=1)


@case(
    agrees(
        lambda d: (d.whole(f32), d.whole(f32, shape=d.choice), d.out(f32)), (131, 64, 3), _all_pairs, choices=(70, 0)
    ),
    workgroup=32,
)
def tiles_of_all_pairs(x, y, out):
    for i in range(len(x)):
        tile = tack.shared(f32, 32)
        total = 0.0
        for start in range(0, len(y), 32):
            count = min(32, len(y) - start)
            for k in range(tack.thread_id(), count, tack.group_size()):
                tile[k] = y[start + k]
            tack.barrier()
            for k in range(count):
                total += abs(x[i] - tile[k])
            tack.barrier()
        out[i] = total


def _statistics(x, out):
    out[:] = x.sum(dtype=x.dtype), x.min(), x.max(), np.count_nonzero(x == x.max())


@case(
    agrees(lambda d: (d.whole(d.dtype, 3, 90), d.out(d.dtype, 4)), SIZES, _in_groups(96, _statistics)),
    dtypes=[u8, i64, f32, f64],
    workgroup=96,
)
def every_thread_gets_a_block_reduction(x, out):
    for i in range(len(x)):
        out[i, 0], out[i, 1], out[i, 2] = tack.block_sum(x[i]), tack.block_min(x[i]), tack.block_max(x[i])
        out[i, 3] = tack.block_sum(1 if x[i] == tack.block_max(x[i]) else 0)


def _halved_until_small(x, limit):
    rounds = 0
    while rounds < 6 and x.max() >= limit:
        x //= 2
        rounds += 1
    if x.sum() % 2:
        x[:] = np.roll(x, -1) + rounds


@tack.func
def from_next_thread(value):
    exchange = tack.shared(i32, 16)
    exchange[tack.thread_id()] = value
    tack.barrier()
    return exchange[(tack.thread_id() + 1) % tack.group_size()]


@case(
    agrees(lambda d: (d.whole(i32, 0, 300), d.choice), (131, 16), _in_groups(16, _halved_until_small), choices=(1, 70)),
    workgroup=16,
)
def barriers_under_what_a_group_agrees_on(x, limit):
    for i in range(len(x)):
        value, rounds = x[i], 0
        for _ in range(6):
            if tack.block_max(value) < limit:
                break
            value //= 2
            rounds += 1
        if tack.block_sum(value) % 2:
            value = from_next_thread(value) + rounds
        x[i] = value


def _skipping_groups(x, floor):
    if floor > 0 and x.max() % 2:
        x -= x.min()
    else:
        x += 1


@case(
    agrees(lambda d: (d.whole(), d.choice), (131, 16), _in_groups(16, _skipping_groups), choices=(0, 1)), workgroup=16
)
def a_whole_group_may_continue(x, floor):
    for i in range(len(x)):
        if floor > 0:
            if tack.block_max(x[i]) % 2:
                x[i] -= tack.block_min(x[i])
                continue
        x[i] += 1


def _survivors(x, out):
    kept = x[:, 0] > 0
    picked = x[np.arange(len(x)), (x[:, 0] + x[:, 1].sum()) % 3]
    out[:] = np.where(kept, picked * 2 + x[:, 2], 77)


@case(agrees(lambda d: (d.whole(shape=(d.n, 3)), d.out()), SIZES, _in_groups(256, _survivors)))
def values_and_local_arrays_live_across_barriers(x, out):
    for i in range(len(x)):
        doubled = tack.local_array(i32, 3)
        for k in range(3):
            doubled[k] = x[i, k] * 2
        kept, pair = x[i, 0] > 0, tack.vec2(x[i, 0], x[i, 2])
        turn = tack.block_sum(x[i, 1])
        if not kept:
            continue
        out[i] = doubled[(pair.x + turn) % 3] + pair.y


def _over_a_grid(a, out):
    flat = a[:, 1:].ravel()
    sums = np.concatenate([np.full(len(part), part.sum()) for part in np.split(flat, range(64, len(flat), 64))])
    out[:, 1:] = (sums + np.arange(len(flat)) % 64).reshape(len(a), a.shape[1] - 1)
    return int(flat.sum()) + 5


@case(agrees(lambda d: (d.whole(shape=(d.n, 24)), d.out(i32, 24)), (13, 1, 0), _over_a_grid), workgroup=64)
def groups_run_across_the_rows_of_a_grid_and_reduce(a, out):
    total = 5
    for i, j in tack.ndindex(a.shape[0], (1, a.shape[1])):
        part = tack.block_sum(a[i, j])
        out[i, j] = part + tack.thread_id()
        if tack.thread_id() == 0:
            total += part
    return total


def _printed_sums(x):
    for start in range(0, len(x), 32):
        print(start, x[start : start + 32].sum())


@case(agrees(lambda d: (d.whole(),), (131, 5), _printed_sums), workgroup=32)
def groups_print(x):
    for i in range(len(x)):
        total = tack.block_sum(x[i])
        if tack.thread_id() == 0:
            print(i, total)


def _in_time(x, steps, spare):
    spare[:] = 0
    for _ in range(steps):
        for start in range(0, len(x), 32):
            x[start : start + 32] -= x[start : start + 32].min()
        x[:] = np.roll(x, 5)


@case(agrees(lambda d: (d.whole(), 3, d.out()), (131, 5), _in_time), workgroup=32)
def groups_in_a_time_loop_beside_plain_loops(x, steps, spare):
    for _ in range(steps):
        for i in tack.parallel(len(x)):
            spare[i] = x[i] - tack.block_min(x[i])
        for i in tack.parallel(len(x)):
            x[(i + 5) % len(x)] = spare[i]
            spare[i] = 0


def _gathered(places, out):
    out[:] = places


@case(
    raises(IndexError, lambda d: (d.whole(i32, 0, 9), d.out()), "table", "8", leaves_behind=None, modes=DEBUG_MODE),
    agrees(lambda d: (d.whole(i32, 0, 8), d.out()), SIZES, _gathered, modes=DEBUG_MODE),
)
def a_bad_index_into_shared_memory_is_reported(places, out):
    for i in range(len(places)):
        table = tack.shared(i32, 8)
        for k in range(tack.thread_id(), 8, tack.group_size()):
            table[k] = k
        tack.barrier()
        value = table[places[i]]  # fails
        tack.barrier()
        out[i] = value
