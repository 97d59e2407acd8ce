"""Corners of the language where an answer could go wrong in silence, each beside plain Python's."""

import math

import numpy as np
import pytest

import tack

AGREEING = []


def agrees(function):
    AGREEING.append(function)
    return function


def arguments():
    x = np.array([1.5, -2, 3, 0, 5, -6, 7, 8.25])
    return x, np.array([3, 0, 1, 2**40, 2, 1, 0, 3]), np.array([3, 200, 4, 100], np.uint8), np.zeros(8), 5


@agrees
def a_vector_from_one_loop_is_updated_in_the_next(x, keys, pixels, out, n):
    for j in tack.serial(n):
        v = tack.vec2(x[j], 1.0)
    for j in tack.serial(n):
        v[0] += 10
    return v[0]


@agrees
def locals_from_one_loop_are_carried_and_reduced_by_later_ones(x, keys, pixels, out, n):
    for j in tack.serial(n):
        total = x[j]
        if total > 2:
            break
    while j < 7:
        j += 1
    for i in range(n):
        total += x[i]
    return j, total


@agrees
def a_reduction_by_and_keeps_its_short_circuit(x, keys, pixels, out, n):
    fine = True
    for i in range(len(keys)):
        fine = fine and keys[i] < len(x) and x[keys[i]] > -100
    return fine


@tack.func
def mark(out, j):
    out[j] = 1
    return j == 1


@agrees
def any_stops_at_the_first_true_item(x, keys, pixels, out, n):
    return any(mark(out, j) for j in range(4))


@agrees
def a_name_moves_between_slices_of_one_array(x, keys, pixels, out, n):
    rest = x[:n] if n > 2 else x
    while rest[0] < 3:
        rest = rest[1:]
    return len(rest), rest.flat[1]


@agrees
def functions_of_reals_convert_narrow_integers_first(x, keys, pixels, out, n):
    out[0] = np.isclose(pixels[0], pixels[2], atol=2)
    out[1] = math.dist((pixels[0], 0), (pixels[2], 0))
    out[2] = np.linalg.norm([pixels[1], pixels[3]])
    out[3] = np.prod((pixels[1], pixels[3]))
    out[4] = np.logaddexp(pixels[3], pixels[1])


@pytest.mark.parametrize("function", AGREEING)
def test_the_answer_is_pythons(function):
    wanted, got = arguments(), arguments()
    np.testing.assert_equal(tack.kernel(function)(*got), function(*wanted))
    np.testing.assert_allclose(got[3], wanted[3])


def test_one_array_passed_twice_is_itself():
    x = np.zeros(3)
    is_same = tack.kernel(lambda a, b: a is b)
    assert is_same(x, x) and not is_same(x, x.copy())


def test_a_long_row_sums_accurately():
    @tack.kernel
    def row_sums(rows, out):
        for i in range(len(rows)):
            out[i] = rows[i].sum()

    out = np.zeros(1, np.float32)
    row_sums(np.full((1, 3_000_000), 0.1, np.float32), out)
    assert out[0] == pytest.approx(300_000, rel=1e-4)


def test_whole_scratch_arrays_are_assigned_in_order():
    @tack.kernel
    def head_sum(x):
        head = tack.local_array(tack.f64, 4)
        head[:] = x[:4]
        return head.sum()

    assert head_sum(np.arange(9.0)) == 6


@tack.device_class
class Ring:
    def __init__(self, slots):
        self.__slots = slots

    @tack.func
    def place(self, j):
        if j < 0:
            return 0
        return j % len(self.__slots)

    @tack.func
    def __getitem__(self, j):
        return self.__slots[self.place(j)]

    @tack.func
    def __setitem__(self, j, value):
        self.__slots[self.place(j)] = value


def test_updates_that_are_spelt_in_two_halves_are_atomic():
    @tack.kernel
    def count(ring, keys):
        for i in range(len(keys)):
            ring[keys[i]] += 1

    @tack.kernel
    def flag(flags, keys, x):
        for i in range(len(keys)):
            flags[keys[i]] = flags[keys[i]] or x[i] > 0

    keys, slots, flags = np.arange(-4, 996) % 4, np.zeros(3, np.int32), np.zeros(4, bool)
    for kernel, given in ((count, (Ring(slots), keys)), (flag, (flags, keys, np.arange(1000) == 6))):
        kernel(*given)
        text = tack.inspect(kernel, *given, mode="ir")
        assert "atomic" in text or "accumulate" in text
    assert (slots.tolist(), flags.tolist()) == ([500, 250, 250], [False, False, True, False])


def past_a_slice(x, keys, pixels, out, n):
    head = out[:3]
    for i in range(n):
        head[i] = 1


def enumerates_a_filter(x, keys, pixels, out, n):
    for position, value in enumerate(x[j] for j in range(n) if x[j] > 0):
        out[position] = value


def names_a_generator(x, keys, pixels, out, n):
    items = (x[j] for j in range(n))
    return sum(items), sum(items)


def assigns_in_a_comprehension(x, keys, pixels, out, n):
    last = 0.0
    return any((last := x[j]) > 4 for j in range(n)), last


def guards_one_reduction_by_another(x, keys, pixels, out, n):
    fine = True
    for i in range(n):
        fine = fine and keys[i] < len(x)
        fine = fine and x[keys[i]] > 0
    return fine


def fills_scratch_in_another_loop(x, keys, pixels, out, n):
    table = tack.local_array(tack.f64, 4)
    for j in range(4):
        table[j] = x[j]
    for i in range(n):
        out[i] = table[i % 4]


def inverts_modulo(x, keys, pixels, out, n):
    return pow(n, -1, 211)


def takes_a_negative_factorial(x, keys, pixels, out, n):
    return math.factorial(-n)


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (past_a_slice, IndexError, "index 4 is out of bounds for this slice of 'out', whose length is 3"),
        (enumerates_a_filter, tack.CompileError, "has no length"),
        (names_a_generator, tack.CompileError, "cannot keep a generator"),
        (assigns_in_a_comprehension, tack.CompileError, "':=' is not supported"),
        (guards_one_reduction_by_another, tack.CompileError, "decides whether this is computed"),
        (fills_scratch_in_another_loop, tack.CompileError, "without ever writing it"),
        (inverts_modulo, ValueError, "no negative exponent"),
        (takes_a_negative_factorial, ValueError, "no negative numbers"),
    ],
)
def test_the_error_names_the_line_and_nothing_is_written(function, error, words):
    given = arguments()
    with pytest.raises(error, match=rf"test_corners.py:\d+: .*{words}"):
        tack.kernel(function)(*given)
    assert not given[3].any()
