"""Branches and inner loops, on which neighbouring iterations disagree."""

import tack
from tack.conformance.trials import agrees, case, raises
from tack.ir import f32, i32, i64, u8, u32


@case(lambda d: (d.whole(), d.out(i32, 3)))
def branches(x, out):
    for i in range(len(x)):
        v = x[i]
        if v < -30:
            kind = 0
        elif v < 0:
            kind = 1
            if v % 2:
                out[i, 1] = v
        elif v == 0:
            kind = 2
        else:
            kind = 3 if v % 3 else 4 if v % 2 else 5
            v = -v
        out[i, 0] = kind
        if not v:
            continue
        out[i, 2] = v


@case(agrees(lambda d: (d.whole(), d.out(), d.choice, d.choice == 1), (67,), choices=range(3)))
def uniform_branches_among_varying_ones(x, out, mode, flip):
    for i in range(len(x)):
        step = 1
        if x[i] > 0:
            if mode == 0:
                step = 2
            elif flip:
                continue
        elif mode == 2:
            step = mode * 5
        total = 0
        for k in range(0, 20, step):
            total += k
        out[i] = total


@case(lambda d: (d.whole(i64, 1, 200), d.out(i32, 2)))
def while_with_break_and_continue(starts, out):
    for i in range(len(starts)):
        n, steps, odd = starts[i], 0, 0
        while True:
            if n == 1 or steps == 40:
                break
            steps += 1
            if n % 2 == 0:
                n //= 2
                continue
            n = 3 * n + 1
            odd += 1
        out[i, 0], out[i, 1] = steps, odd


@case(lambda d: (d.whole(i32, 0, 60), d.out(i32, 3)))
def loop_else(numbers, out):
    for i in range(len(numbers)):
        for divisor in range(2, numbers[i]):
            if numbers[i] % divisor == 0:
                out[i, 0] = divisor
                break
        else:
            out[i, 0] = -1
        left = numbers[i]
        while left > 0:
            left -= 7
            if left % 5 == 0:
                break
        else:
            out[i, 1] = left
            continue
        out[i, 2] = left


@case(lambda d: (d.whole(i32, 0, 30), d.out(i32, 2)))
def jumps_in_nested_loops(goals, out):
    for i in range(len(goals)):
        visited = 0
        for a in range(6):
            if a == goals[i] % 4:
                continue
            for b in range(a):
                if b == 1:
                    continue
                visited += 1
                if a * b >= goals[i]:
                    break
            else:
                continue
            out[i, 0] = a
            break
        else:
            visited = -visited
        out[i, 1] = visited


@case(lambda d: (d.whole(i32, 0, 12), d.out(i32, 3)))
def values_keep_what_they_had_when_their_loop_ended(limits, out):
    for i in range(len(limits)):
        k, square, before = -1, -1, -1
        for k in range(9):
            before = square
            square = k * k
            if k >= limits[i]:
                break
        out[i, 0], out[i, 1] = k, square * 100 + before
        j = -5
        for j in range(limits[i] - 4):
            pass
        out[i, 2] = j


@case(lambda d: (d.whole(i32, -9, 9), d.whole(i32, -9, 9), d.cycle(i32, 1, -1, 2, -3, 5, -20, 4), d.out(i64, 3)))
def ranges_of_any_step(starts, stops, steps, out):
    for i in range(len(starts)):
        trace = 0
        for k in range(starts[i], stops[i], steps[i]):
            trace = (trace * 31 + k) % 1000003
        down = 0
        for k in range(starts[i], -4, -2):
            down = down * 3 + k
        up = 0
        for k in range(starts[i], stops[i], 3):
            up = up * 5 + k
        out[i, 0], out[i, 1], out[i, 2] = trace, down, up


@case(
    agrees(lambda d: (d.out(i64), 2**63 - 10, 2**63 - 1, 4), (67,)),
    agrees(lambda d: (d.out(i64), -(2**63) + 9, -(2**63), -4), (67,)),
    agrees(lambda d: (d.out(i64), -(2**62) - 5, 2**62 + 5, 2**61), (67,)),
    agrees(lambda d: (d.out(i64), 2**31 - 3, 2**31 + 3, 1), (67,)),
    agrees(lambda d: (d.out(i64), 30, -3, -7), (67,)),
    agrees(lambda d: (d.out(i64), 3, 30, -7), (67,)),
    raises(ValueError, lambda d: (d.out(i64), 0, 5, 0), "zero", leaves_behind=None),
)
def ranges_near_the_limits(out, start, stop, step):
    for i in range(len(out)):
        count, last = 0, 0
        for k in range(start, stop, step):  # fails
            count += 1
            last = k
        out[i] = last // 16 + count


@case(lambda d: (d.whole(u8, 245, 256), d.whole(u32, 0, 6), d.out(i64)))
def ranges_over_narrow_and_unsigned_bounds(high, low, out):
    for i in range(len(high)):
        total = 0
        for k in range(high[i], 258):
            total += k
        for k in range(low[i], -3, -1):
            total += k * 1000
        out[i] = total


@case(lambda d: (d.whole(i32, 0, 6), d.out(i32, 2)))
def loop_bounds_are_evaluated_once(counts, out):
    for i in range(len(counts)):
        n, rounds = counts[i], 0
        for k in range(n):
            n += 1
            k += 10
            rounds += k
        for _ in range(counts[i]):
            counts[i] += 1
        out[i, 0], out[i, 1] = n, rounds


@case(lambda d: (d.whole(), d.out()))
def one_name_serves_many_loops(x, out):
    for i in range(len(x)):
        total = 0
        for k in range(3):
            for k in range(k + 1):
                total += k
            total += 10 * k
        while k < 6:
            k += 2
            total += 100
        if x[i] > 0:
            for k in range(2):
                total += 1000
        out[i] = total + k
    for k in range(len(x)):
        i = out[k]
        x[k] = i * 2


@case(lambda d: (d.whole(f32), d.whole(f32, shape=5), d.whole(shape=0), d.out(f32)))
def loops_over_arrays(x, weights, nothing, out):
    for i in range(len(x)):
        value = 0.0
        for weight in weights:
            if weight > x[i]:
                continue
            value += weight * x[i]
        for item in nothing:
            value += item
        out[i] = value


@case(lambda d: (d.whole(i32, -1, 4), d.out(i32, 2)))
def inner_ndindex(sizes, out):
    for i in range(len(sizes)):
        trace = 0
        for a, b in tack.ndindex(sizes[i], (-1, 2)):
            trace = (trace * 7 + a * 3 + b) % 10007
        out[i, 0] = trace
        for a, b, c in tack.ndindex(2, 3, (1, 3)):
            if b == 1:
                continue
            if a + b + c == sizes[i] + 3:
                break
            trace += 1
        else:
            trace = -trace
        out[i, 1] = trace


@case(lambda d: (d.whole(f32), d.whole(f32, shape=40).cumsum() ** 2, d.out()))
def binary_search(keys, table, out):
    for i in range(len(keys)):
        low, high = 0, len(table)
        while low < high:
            middle = (low + high) // 2
            if table[middle] < keys[i] * 300:
                low = middle + 1
            else:
                high = middle
        out[i] = low


@case(agrees(lambda d: (d.whole(shape=(d.n, 7)),), (131, 1, 0)))
def insertion_sort_of_each_row(rows):
    for i in range(rows.shape[0]):
        for j in range(1, rows.shape[1]):
            k = j
            while k > 0 and rows[i, k - 1] > rows[i, k]:
                rows[i, k - 1], rows[i, k] = rows[i, k], rows[i, k - 1]
                k -= 1


@case(lambda d: (d.whole(i32, 0, 4), d.whole(), d.out()))
def untaken_branches_do_not_divide_or_loop(divisors, x, out):
    for i in range(len(x)):
        if divisors[i] != 0:
            left, rounds = abs(x[i]), 0
            while left > 0:
                left -= divisors[i]
                rounds += 1
            out[i] = x[i] // divisors[i] + x[i] % divisors[i] * 100 + rounds * 1000


@case(
    agrees(lambda d: (d.whole(i32, 1, 5), d.out())),
    raises(NameError, lambda d: (d.whole(i32, 0, 5), d.out()), "found", leaves_behind=None),
)
def a_local_that_only_some_paths_assign(counts, out):
    for i in range(len(counts)):
        for k in range(counts[i]):
            found = k * 2
        out[i] = found  # fails


@case(lambda d: (d.whole(shape=(d.n, 4)), d.whole(shape=4), d.out(i64, 4)))
def pythons_ways_to_iterate(rows, weights, out):
    for i, row in enumerate(rows):
        for k, (value, weight) in enumerate(zip(row, weights, strict=True), start=1):
            out[i, 0] += k * value * weight
        for k in reversed(range(1, i % 9, 2)):
            out[i, 1] = out[i, 1] * 2 + k
        for rise, run in ((0, 1), (1, 0), (-1, 3)):
            if not 0 <= i + rise < len(rows):
                continue
            if (value := rows[i + rise, run]) in range(30, 50):
                break
            out[i, 2] += value
        tally = [0] * 3
        for value in row:
            tally[value % 3] += 1
        out[i, 3] = tally[0] * 10 + tally[-1]
