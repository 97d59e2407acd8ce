"""The explicit atomics. Their order is free, so each case keeps only what does not depend on it."""

import numpy as np

import tack
from tack.conformance.stand_ins import Tensors
from tack.conformance.trials import agrees, case
from tack.ir import f32, f64, i16, i32, i64, u8, u32, u64

ATOMICS = ("atomics",)


def _combined(functions):
    def reference(keys, x, table):
        for row, function in zip(table, functions, strict=False):
            function.at(row, keys, x)

    return reference


def _by_key(d):
    x = d.whole(d.dtype) if d.dtype.is_float else d.bits(d.dtype) | d.dtype(3)
    return d.whole(i32, 0, 40), x, d.whole(d.dtype, 0, 90, (6, 40))


@case(
    agrees(
        _by_key, reference=_combined([np.add, np.minimum, np.maximum, np.bitwise_and, np.bitwise_or, np.bitwise_xor])
    ),
    dtypes=[u8, i16, i32, u32, i64, u64],
    needs=ATOMICS,
)
def integer_atomics_combine(keys, x, table):
    for i in range(len(keys)):
        k = keys[i]
        tack.atomic_add(table, k, x[i])
        tack.atomic_min(table, (1, k), x[i])
        tack.atomic_max(table, tack.vec2(2, k), x[i])
        tack.atomic_and(table, 3 * 40 + k, x[i])
        tack.atomic_or(table[4], k, x[i])
        tack.atomic_xor(table, (5, k), x[i])


@case(agrees(_by_key, reference=_combined([np.add, np.fmin, np.fmax])), dtypes=[f32, f64], needs=ATOMICS)
def float_atomics_combine(keys, x, table):
    for i in range(len(keys)):
        tack.atomic_add(table, (0, keys[i]), x[i])
        tack.atomic_min(table, (1, keys[i]), x[i])
        tack.atomic_max(table, (2, keys[i]), x[i])


def _old_values(x, state, taken):
    count = np.count_nonzero(x > 0)
    taken[:count] = 1
    state[:] = count, -1, -1
    return int(x.sum()) + 3, min(len(x), 1)


@case(
    agrees(lambda d: (d.whole(d.dtype), np.array([0, 3, 0], d.dtype), d.out()), (20_011, 67, 1, 0), _old_values),
    dtypes=[i32, i64, f32],
    needs=ATOMICS,
)
def atomics_give_the_old_value(x, state, taken):
    passed_on, winners = 0, 0
    for i in range(len(x)):
        if x[i] > 0:
            taken[int(tack.atomic_add(state, 0, 1))] = 1
        passed_on += int(tack.atomic_exchange(state, 1, x[i]))
        winners += tack.atomic_cas(state, 2, 0, i + 1) == 0
    passed_on += int(state[1])
    state[1] = state[2] = -1
    return passed_on, winners


def _distinct(keys, table):
    table[:] = -1
    return len(set(keys.tolist()))


@case(
    agrees(lambda d: (d.whole(i32, 0, 400), np.full(512, -1, np.int32)), reference=_distinct),
    needs=ATOMICS,
)
def a_hash_set_by_compare_and_swap(keys, table):
    inserted = 0
    for i in range(len(keys)):
        slot = keys[i] * 7 % 100
        while True:
            old = tack.atomic_cas(table, slot, -1, keys[i])
            if old == -1 or old == keys[i]:
                inserted += old == -1
                break
            slot = (slot + 1) % len(table)
    for slot in range(len(table)):
        table[slot] = -1
    return inserted


def _binned(keys, x, sums, highest):
    np.add.at(sums, keys, x)
    for start in range(0, len(keys), 128):
        highest[start : start + 128] = keys[start : start + 128].max()


@case(
    agrees(lambda d: (d.whole(i32, 0, 20), d.whole(d.dtype), d.whole(d.dtype, shape=20), d.out()), reference=_binned),
    dtypes=[i32, f32],
    needs=ATOMICS,
    workgroup=128,
)
def atomics_on_shared_arrays(keys, x, sums, highest):
    for i in range(len(keys)):
        bins, top = tack.shared_like(x, 20), tack.shared(i32, 1)
        for k in range(tack.thread_id(), 20, tack.group_size()):
            bins[k] = 0
        if tack.thread_id() == 0:
            top[0] = -1
        tack.barrier()
        bins[keys[i]] += x[i]
        tack.atomic_max(top, 0, keys[i])
        tack.barrier()
        for k in range(tack.thread_id(), 20, tack.group_size()):
            tack.atomic_add(sums, k, bins[k])
        highest[i] = top[0]


def _per_component(keys, values, sums, lowest):
    np.add.at(np.asarray(sums), keys, np.asarray(values))
    np.minimum.at(np.asarray(lowest), keys, np.asarray(values))


def _vectors_by_key(d):
    return d.whole(i32, 0, 90), d.tensors(f32, 3), *(Tensors.of(d.whole(f32, 1, 9, (90, 3)), (3,)) for _ in range(2))


@case(agrees(_vectors_by_key, reference=_per_component), needs=ATOMICS)
def vectors_go_per_component(keys, values, sums, lowest):
    for i in range(len(keys)):
        tack.atomic_add(sums, keys[i], values[i])
        tack.atomic_min(lowest, keys[i], values[i])
