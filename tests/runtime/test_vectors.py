"""Arrays of vectors and matrices, and vectors and matrices as arguments."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_equal

import tack

TYPES = [tack.vec3(), tack.mat2(tack.f64), tack.vec(5, tack.u8), tack.mat(2, 3, tack.i32)]


def counting(shape, dtype):
    return np.arange(np.prod((*shape, *dtype.shape))).reshape(*shape, *dtype.shape).astype(dtype.numpy_dtype)


def check(array, dtype, want):
    """Compare an array with the NumPy array of its components."""
    shape = want.shape[: want.ndim - len(getattr(dtype, "shape", ()))]
    assert (array.dtype, array.shape, array.ndim, array.size) == (dtype, shape, len(shape), np.prod(shape))
    assert_equal(array.numpy(), want.astype(dtype.numpy_dtype), strict=True)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_constructors_append_or_consume_the_elements_axes(device, dtype):
    data = counting((2, 4), dtype)
    array = tack.array(data, dtype)
    assert array.nbytes == data.nbytes
    for same in (array, tack.array(data.tolist(), dtype), tack.array(array), array.copy(), tack.asarray(data, dtype)):
        check(same, dtype, data)
    check(pickle.loads(pickle.dumps(array)), dtype, data)
    check(array.to_device(tack.device("interpreter", expand=True)), dtype, data)
    for zeros in (tack.zeros((2, 4), dtype), tack.zeros_like(array), tack.zeros_like(np.ones((2, 4)), dtype)):
        check(zeros, dtype, np.zeros_like(data))
    for empty in (tack.ones(0, dtype), tack.array([], dtype)):
        check(empty, dtype, data[0, :0])
    check(tack.full((), data[1, 1], dtype), dtype, data[1, 1])
    check(tack.full_like(array, 7), dtype, np.full_like(data, 7))
    check(tack.concat([array, data[:, :1]], axis=-1), dtype, np.concatenate([data, data[:, :1]], axis=1))


def test_vectors_give_their_type(interpreter):
    check(tack.full(2, tack.vec2(0.5, 1)), tack.vec2(), np.array([[0.5, 1]] * 2))
    check(tack.full(1, tack.constant([1, 2], tack.f64)), tack.vec2(tack.f64), np.array([[1, 2]]))
    check(tack.array([[tack.vec2(1, 2), tack.vec2(3, 4)]]), tack.vec2(tack.i32), np.array([[[1, 2], [3, 4]]]))
    check(tack.full(1, tack.vec2(0.1, 0), tack.vec2(tack.f64)), tack.vec2(tack.f64), np.array([[0.1, 0]]))


def test_a_type_that_was_not_called_is_named(interpreter):
    with pytest.raises(TypeError, match=r"tack\.mat2 is no type until it is called"):
        tack.zeros(2, tack.mat2)


def test_scalar_types_convert_take_apart_or_replace(device):
    data = counting((4,), tack.vec3()) + 0.5
    array = tack.array(data, tack.vec3())
    check(array.astype(tack.i32), tack.vec3(tack.i32), data)
    check(tack.array(array, tack.f64), tack.f64, data)
    check(tack.array(data).astype(tack.vec3(tack.f64)), tack.vec3(tack.f64), data)
    check(tack.ones_like(array, tack.f32), tack.f32, np.ones(4))


def test_asarray_regroups_with_no_copy(device):
    numbers = tack.zeros((4, 3))
    vectors = tack.asarray(numbers, tack.vec3())
    vectors[1] = 1, 2, 3
    tack.asarray(vectors, tack.f32)[:, 0] = 9
    assert numbers.numpy()[:2].tolist() == [[9, 0, 0], [9, 2, 3]]
    assert tack.asarray(vectors) is tack.asarray(vectors, tack.vec3()) is vectors


def test_host_memory_is_shared_both_ways(interpreter):
    data = np.zeros((3, 4), np.float32)
    columns = tack.asarray(data.T, tack.vec3())
    columns[1] = 1, 2, 3
    assert data[:, 1].tolist() == [1, 2, 3]
    for shared in (np.from_dlpack(columns), np.asarray(columns)):
        assert (shared.shape, np.shares_memory(shared, data)) == ((4, 3), True)
    check(tack.array_from_ptr(data.ctypes.data, 3, tack.mat2()), tack.mat2(), data.reshape(3, 2, 2))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: tack.array(np.zeros((4, 2)), tack.vec3()),
        lambda: tack.asarray(np.zeros(6, np.float32), tack.vec3()),
        lambda: tack.array(np.zeros(2), tack.mat2()),
        lambda: tack.zeros(()).astype(tack.vec3()),
        lambda: tack.zeros(2, tack.vec3()).astype(tack.vec2()),
        lambda: tack.copyto(tack.zeros(2, tack.mat2()), [1, 2]),
        lambda: tack.zeros(2, tack.vec3()).fill([1, 2]),
        lambda: tack.zeros(2, tack.vec3()).reshape(6),
        lambda: tack.concat([tack.zeros(2, tack.vec3()), tack.zeros(2, tack.vec2())]),
    ],
)
def test_shapes_that_do_not_fit_are_refused(interpreter, attempt):
    with pytest.raises(ValueError, match="shape"):
        attempt()


@pytest.mark.parametrize("dtype", TYPES[:2], ids=str)
def test_indices_reach_only_the_arrays_own_axes(device, dtype):
    want = counting((4, 5), dtype)
    array = tack.array(want, dtype)
    check(array[..., 1], dtype, want[:, 1])
    check(array[::-2, None], dtype, want[::-2, None])
    check(array[1, 2, ...], dtype, want[1, 2])
    check(array[:, 1:].reshape(-1), dtype, want[:, 1:].reshape(16, *dtype.shape))
    assert_equal([array[-1, 2], array[tack.vec2(1, 3)], array.flat[7]], [want[-1, 2], want[1, 3], want[1, 2]])
    assert_equal([element.norm_sqr() for element in array[0]], [np.sum(element**2) for element in want[0]])
    for grid in (array, want):
        grid[0], grid[1:, 0], grid[2, 2], grid[3, 3] = 5, want[3, 4], 6, want[1, 1]
    check(array, dtype, want)
    for index in ((0, 0, 0), (4, 0), (0, -6)):
        with pytest.raises(IndexError):
            array[index]


def test_fill_and_copyto(device):
    array, host = tack.empty(2, tack.vec3()), np.empty((2, 3))
    array.fill(tack.vec3(1, 2, 3))
    tack.copyto(host, array)
    assert host.tolist() == [[1, 2, 3]] * 2
    tack.copyto(array, host * [[1], [2]])
    assert array.numpy().tolist() == [[1, 2, 3], [2, 4, 6]]
    with pytest.raises(TypeError, match="copyto"):
        array.fill(host)


def test_reductions_go_by_component(device):
    want = counting((3, 2), tack.mat2())
    want[1, 1, 0, 1] = np.nan
    array = tack.array(want, tack.mat2())
    for name in ("sum", "mean", "min", "max"):
        assert_equal(np.asarray(getattr(array, name)()), getattr(want, name)(axis=(0, 1)))
    assert tack.full(4, tack.vec2(3, 4)).sum().norm() == 20


def test_repr(interpreter):
    assert repr(tack.ones(1, tack.vec2())).startswith("tack.Array([[1., 1.]], shape=(1,), dtype=vec(2, f32), ")
    assert repr(tack.ones(600, tack.vec2())).count("[1., 1.]") == 6


def shuffle(points, frames, out):
    for i in range(len(points)):
        before = points[i]
        points[i] = before * 2
        points[i].x = 1
        points[i].y += before.y
        points[i][2] -= 1
        before.z = 0
        frames[i][0, 1] = before.x
        frames[i][1][0] += 5
        frame = frames[i]
        frame[0][0] = 9
        out[i, 0], out.flat[2 * i + 1] = before, frame[0, 0] + points[i].norm_sqr()


@pytest.mark.quick
def test_the_plain_function_does_what_the_kernel_does(device):
    kernel = tack.kernel(shuffle)
    for run in (kernel, kernel.py_func):
        arrays = tack.array([[2, 3, 4]], tack.vec3()), tack.ones(1, tack.mat2()), tack.zeros((1, 2), tack.vec3())
        run(*arrays)
        want = [[[1, 9, 7]], [[[1, 2], [6, 1]]], [[[2, 3, 0], [140] * 3]]]
        assert [array.numpy().tolist() for array in arrays] == want


def test_a_component_of_a_read_only_array_cannot_be_assigned(interpreter):
    array = tack.asarray(np.broadcast_to(np.float32(1), (2, 3)), tack.vec3())
    with pytest.raises(ValueError, match="read-only"):
        array[0].x = 2


def test_the_warm_check_tells_element_types_apart(device, general_calls):
    @tack.kernel
    def rank_and_size(first, second):
        return first.ndim, first.size, second.ndim, second.size

    numbers = tack.zeros((4, 2, 2))
    forms = {(3, 16): numbers, (2, 8): tack.asarray(numbers, tack.vec2()), (1, 4): tack.asarray(numbers, tack.mat2())}
    for _ in range(2):
        general_calls.clear()
        for form, array in forms.items():
            assert rank_and_size(array, numbers) == (*form, 3, 16)
            assert rank_and_size(numbers, array) == (3, 16, *form)
    assert not general_calls


def test_a_vector_argument_is_a_value(device, counted, general_calls):
    @tack.kernel
    def move(points, turn, shift):
        shift.x += 1
        for i in range(len(points)):
            points[i] = turn @ points[i] + shift

    points, shift = tack.array([[1, 2]], tack.vec2()), tack.vec2(0.5, 0)
    move(points, tack.mat2(0, 1, 2, 0), shift)
    general_calls.clear()
    move(points, tack.mat2(2, 0, 0, 3), tack.vec2(0.0, 1))
    assert (points.numpy().tolist(), shift.tolist()) == ([[8, 7]], [0.5, 0])
    assert counted() == {"compiled": 1, "variant_hit": 1}
    assert not general_calls


def test_a_vectors_components_have_its_type_or_are_pythons_numbers(device):
    @tack.kernel
    def doubled(vector):
        return vector + vector

    cases = [
        (tack.vec2(0.1, 1), [2 * float(np.float32(0.1)), 2]),
        (tack.constant([0.1, 1], tack.f64), [0.2, 2]),
        (tack.array([[0.1, 1]], tack.vec2(tack.f64))[0], [0.2, 2]),
        (tack.vec2(200, 1), [400, 2]),
        (tack.vec2(2**40, 1), [2**41, 2]),
        (tack.vec2(200, 1, dtype=tack.u8), [144, 2]),
        (tack.vec3(1, 2, 3), [2, 4, 6]),
    ]
    for vector, want in cases * 2:
        assert doubled(vector).tolist() == want


def test_a_vector_type_is_an_argument_by_its_value(interpreter, counted):
    @tack.kernel
    def filled(dtype):
        return dtype(1.5)

    assert [filled(tack.vec2(dtype)).tolist() for dtype in (tack.f32, tack.i32, tack.f32)][1:] == [[1, 1], [1.5, 1.5]]
    assert counted()["compiled"] == 2
