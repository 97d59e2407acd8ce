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


@agrees
def a_function_is_itself_however_it_is_reached(x, keys, pixels, out, n, chosen=mark):
    return chosen is mark, chosen == mark


@agrees
def a_component_keeps_the_vectors_type(x, keys, pixels, out, n):
    v = tack.vec3(tack.i32)(1, 2, 3)
    v[0] = x[0]
    return v[0]


@agrees
def fmod_of_integers_is_exact(x, keys, pixels, out, n):
    return np.fmod(keys[3] + 1, 10), np.fmod(-keys[3], 7), np.fmod(keys[3], -7), np.fmod(x[5], 4)


@pytest.mark.parametrize("function", AGREEING)
def test_the_answer_is_pythons(function):
    wanted, got = arguments(), arguments()
    np.testing.assert_equal(tack.kernel(function)(*got), function(*wanted))
    np.testing.assert_allclose(got[3], wanted[3])


def test_one_array_passed_twice_is_itself():
    x = np.zeros(3)
    is_same = tack.kernel(lambda a, b: a is b)
    assert is_same(x, x) and not is_same(x, x.copy())


def test_a_tuple_fills_the_last_axes_of_a_view():
    def paint(image):
        image[1:, :2] = (255, 0, 7)
        image[0, :2] = ((1, 2, 3), (4, 5, 6))

    wanted, got = np.zeros((2, 3, 3, 3), np.uint8)
    paint(wanted)
    tack.kernel(paint)(got)
    np.testing.assert_array_equal(got, wanted)


def test_a_method_of_an_outer_object_may_be_hidden_later():
    class Holder:
        @tack.func
        def value(self):
            return 1

    holder = Holder()
    read = tack.kernel(lambda: holder.value())
    assert read() == read() == 1
    holder.value = tack.func(lambda: 2)
    assert read() == 2


def claims_then_stores(keys, ends, out):
    for i in range(len(keys)):
        slot = ends[keys[i]]
        ends[keys[i]] += 1 + (keys[len(keys) - 1 - i] > 5)
        out[slot + 1] = i


def stores_then_claims(keys, ends, out):
    for i in range(len(keys)):
        out[ends[keys[i]] + 1] = i
        ends[keys[i]] += 1


@pytest.mark.parametrize("function", [claims_then_stores, stores_then_claims])
def test_a_counting_sort_gives_each_iteration_its_own_slot(function):
    keys, out = np.arange(100_000) // 7 % 2, np.full(100_001, -1)
    tack.kernel(function)(keys, np.array([0, (keys == 0).sum()]), out)
    np.testing.assert_array_equal(np.sort(out[1:]), np.arange(len(keys)))
    np.testing.assert_array_equal(keys[out[1:]], np.sort(keys))
    assert "= load %ends" not in tack.inspect(tack.kernel(function), keys, np.zeros(2, int), out, mode="ir")


def test_a_depth_test_behind_another_condition_is_atomic():
    @tack.kernel
    def nearest(cells, depths, out):
        for i in range(len(cells)):
            if cells[i] >= 0 and depths[i] < out[cells[i]]:
                out[cells[i]] = depths[i]

    cells, out = np.arange(64) // 16 - 1, np.full(3, np.inf)
    nearest(cells, np.arange(64.0), out)
    assert out.tolist() == [16, 32, 48]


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


def keeps_an_argmax_in_an_array(x, keys, pixels, out, n):
    for i in range(n):
        if x[i] > out[0]:
            out[0] = x[i]
            out[1] = i


def raises_an_int_to_a_negative_power(x, keys, pixels, out, n):
    return 2 ** (3 - n)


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
        (keeps_an_argmax_in_an_array, tack.CompileError, "race"),
        (raises_an_int_to_a_negative_power, ValueError, "negative power -2"),
        (inverts_modulo, ValueError, "no negative exponent"),
        (takes_a_negative_factorial, ValueError, "no negative numbers"),
    ],
)
def test_the_error_names_the_line_and_nothing_is_written(function, error, words):
    given = arguments()
    with pytest.raises(error, match=rf"test_corners.py:\d+: .*{words}"):
        tack.kernel(function)(*given)
    assert not given[3].any()


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64])
def test_numpy_counts_the_bits_of_a_magnitude(dtype):
    @tack.kernel
    def count(x, out):
        for i in range(len(x)):
            out[i] = np.bitwise_count(x[i])

    x, out = np.array([0, 1, -1, -6, 127, -128]).astype(dtype), np.empty(6, np.uint8)
    count(x, out)
    assert out.tolist() == np.bitwise_count(x).tolist()
