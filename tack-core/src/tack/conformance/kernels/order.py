"""Python's order of evaluation."""

import tack
from tack.conformance.trials import case
from tack.ir import boolean, f32, i32, i64


@tack.func
def logged(log, i, digit, value):
    log[i] = log[i] * 10 + digit
    return value


@case(lambda d: (d.whole(i32, -1, 2, (d.n, 3)), d.out(i64), d.out(i32, 4)))
def short_circuits_skip_effects(x, log, out):
    for i in range(len(x)):
        a, b, c = x[i, 0], x[i, 1], x[i, 2]
        out[i, 0] = (logged(log, i, 1, a) and logged(log, i, 2, b)) or logged(log, i, 3, c)
        out[i, 1] = logged(log, i, 4, a) <= logged(log, i, 5, b) < logged(log, i, 6, c)
        out[i, 2] = logged(log, i, 7, a) if logged(log, i, 8, b) else logged(log, i, 9, c)
        out[i, 3] = not (a or logged(log, i, 1, b)) and c != 0


@case(lambda d: (d.cycle(i64, 0, -(2**40), 4, 2**31 - 1, 5, -1, 2**40, 2), d.whole(f32, shape=5), d.out(f32, 4)))
def short_circuits_guard_loads(places, table, out):
    for i in range(len(places)):
        k = places[i]
        out[i, 0] = table[k] if 0 <= k < len(table) else -1
        out[i, 1] = k < 0 or k >= len(table) or table[k] > 0
        out[i, 2] = -1 < k < len(table) > table[k]
        while k >= 0 and k < len(table) and table[k] < 20:
            k += 1
        out[i, 3] = k % 16


@case(lambda d: (d.whole(i32, -2, 3), d.whole(f32, -2, 3), d.flags(), d.out(f32, 4), d.out(boolean)))
def boolean_operators_give_an_operand(n, x, flags, out, truth):
    for i in range(len(n)):
        out[i, 0] = n[i] or 9
        out[i, 1] = x[i] and x[i] + 5
        out[i, 2] = (n[i] and x[i]) or 0.5
        out[i, 3] = flags[i] and n[i]
        truth[i] = not x[i] or (flags[i] and not n[i])


@case(lambda d: (d.whole(i32, 0, 3), d.out(i64), d.out(i32, 3)))
def operands_and_targets_are_evaluated_once_in_order(x, log, out):
    for i in range(len(x)):
        out[i, logged(log, i, 1, x[i])] = logged(log, i, 2, 5) - logged(log, i, 3, 1) * logged(log, i, 4, 2)
        out[i, logged(log, i, 5, 1)] += logged(log, i, 6, x[i])
        out[i, logged(log, i, 7, 0)] = out[i, logged(log, i, 8, 2)] = logged(log, i, 9, out[i, 1] + 1)
        x[i] = logged(value=logged(log, i, 1, 4), digit=logged(log, i, 2, 3), i=i, log=log)
        for _ in range(logged(log, i, 4, 0), logged(log, i, 5, 2)):
            x[i] += max(logged(log, i, 6, 1), logged(log, i, 7, 2))


@tack.func
def replace(a, i, value):
    old = a[i]
    a[i] = value
    return old


@case(lambda d: (d.whole(), d.whole(f32), d.out(i32, 2)))
def loads_keep_their_place_among_stores(a, b, out):
    for i in range(len(a)):
        a[i] -= replace(a, i, 1000) * 3
        b[i] += b[i] * replace(b, i, 7.0)
        out[i, 0] = a[i] + replace(a, i, 5) + a[i]
        first = a[i]
        if first + i > 30:
            a[i] = 6
        for k in range(i % 3):
            a[i] = a[i] * 2 + k
        out[i, 1] = a[i] * 10 + first


@case(lambda d: (d.whole(i32, 0, 3), d.whole(shape=(d.n, 3)), d.out(i64, 3)))
def tuple_assignment(picks, rows, out):
    for i in range(len(picks)):
        a, b, c = 1, 2, 3
        for _ in range(i % 11):
            a, b, c = b, c, a + b
        if picks[i] == 1:
            a, b = b, a
        (out[i, 0], out[i, 1]), out[i, 2] = (a, b), c
        k = picks[i]
        k, rows[i, k] = (k + 1) % 3, rows[i, k] + 100
        rows[i, k], rows[i, 0] = rows[i, 0], rows[i, k]


@case(lambda d: (d.whole(i32, 0, 5), d.out(i32, 3)))
def tuples_are_values(x, out):
    for i in range(len(x)):
        pair = (x[i], i)
        kept = pair
        for _ in range(x[i]):
            pair = (pair[1] % 7, pair[0] + 1)
        best = pair if pair[0] > 2 else kept
        out[i, 0], out[i, 1] = best
        out[i, 2] = kept[-1] + len(pair)
