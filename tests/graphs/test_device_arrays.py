"""Graphs on a device's arrays, and the operators of `tack.Array`."""

import operator

import numpy as np
import pytest

import tack

NAMES = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and_", "or_", "xor"]


def assert_holds(array, expected, device=None):
    assert type(array) is tack.Array and array.device is (device or tack.get_default_device())
    np.testing.assert_allclose(array.numpy(), np.asarray(expected), rtol=1e-6, strict=True)


def test_results_stay_on_the_device_of_the_arguments(device, random):
    @tack.graph
    def center(x, weights, totals):
        x -= x.max(axis=0)
        totals += 1
        return x * weights, x.sum(), x.T[1:]

    x, weights, totals = random(5, 4, dtype="f"), random(4, dtype="f"), np.zeros(2, "f")
    placed = tack.array(np.repeat(x, 2, axis=1))[:, ::2]
    with tack.device("interpreter"):
        results = center(placed, weights, totals)
    assert totals.tolist() == [1, 1]
    for result, expected in zip((*results, placed), (*center.py_func(x, weights, totals), x), strict=True):
        assert_holds(result, expected, device)


def test_arrays_of_two_devices_are_refused():
    with pytest.raises(ValueError, match=r"'b'.*to_device"):
        tack.graph(lambda a, b: a + b)(tack.ones(2), tack.ones(2, device=tack.device("interpreter", expand=True)))


@pytest.mark.parametrize("name", [*NAMES, "lt", "le", "eq", "ne", "gt", "ge"])
def test_operators(name):
    apply, a, b = getattr(operator, name), np.int32([[7, 2, 3], [1, 5, 3]]), np.int32([2, 1, 3])
    with tack.device("interpreter"):
        assert_holds(apply(tack.array(a), tack.array(b)), apply(a, b))
        assert_holds(apply(3, tack.array(a)), apply(3, a))
        if name in NAMES and name != "truediv":
            in_place, array = getattr(operator, f"i{name.strip('_')}"), tack.array(a)
            assert in_place(array, b) is array
            assert_holds(array, in_place(a, b))


def test_divmod():
    a, b = np.int32([[7, -2, 3], [1, 5, -9]]), np.int32([2, 4, -3])
    for ours, theirs in [
        ((tack.array(a), b), (a, b)),
        ((7, tack.array(b)), (7, b)),
        ((b[0], tack.array(a)), (b[0], a)),
    ]:
        for result, expected in zip(divmod(*ours), divmod(*theirs), strict=True):
            assert_holds(result, expected)
    vectors = tack.array(a, tack.vec3(tack.i32))
    for result, expected in zip(divmod(vectors, 4), divmod(a, 4), strict=True):
        assert result.dtype == vectors.dtype
        assert_holds(result, expected)


def test_a_ufunc_writes_an_array_only_in_a_graph():
    array = tack.array(np.float32([1, 4]))
    assert type(np.multiply(np.float32(2), array)) is np.ndarray
    with pytest.raises(TypeError, match="return arrays must be of ArrayType"):
        np.sqrt(array, out=array)
    assert tack.graph(lambda a: np.sqrt(a, out=a))(array) is array
    assert_holds(array, np.float32([1, 2]))


def test_expressions_and_reductions(device, random):
    x = random(6, 5, dtype="f")
    array, before = tack.array(x), tack.cache.stats()
    assert_holds(np.float32(2) * abs(-array), 2 * abs(x))
    assert_holds((array.T @ array).max(axis=0, keepdims=True), (x.T @ x).max(axis=0, keepdims=True))
    assert tack.cache.stats() == before


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max", "prod", "any", "all"])
def test_reductions(name):
    x = np.arange(-2, 22, dtype=np.int8).reshape(2, 3, 4)
    with tack.device("interpreter"):
        array = tack.array(x)
        assert_holds(getattr(array, name)((0, -1)), getattr(x, name)((0, -1)))
        assert_holds(getattr(np, name)(array, axis=1, keepdims=True), getattr(x, name)(1, keepdims=True))
        whole = getattr(array, name)()
    assert whole == getattr(x, name)() and type(whole) in (int, float, bool)


def test_an_update_may_overlap_its_operand():
    array = tack.arange(5)
    array[1:] += array[:-1]
    assert array.numpy().tolist() == [0, 1, 3, 5, 7]


def test_what_is_no_array_keeps_pythons_rules():
    array = tack.ones(2)
    assert array != None and array in {array} and type(np.ones(2) + array) is np.ndarray  # noqa: E711
    with pytest.raises(TypeError, match="unsupported operand"):
        array + object()
    with pytest.raises(TypeError, match="unsupported operand"):
        pow(array, 2, 3)


def test_arrays_of_vectors_go_by_component():
    data = np.arange(12, dtype=np.float32).reshape(2, 3, 2)
    vectors = tack.array(data, tack.vec2())
    vectors += vectors * 2
    assert (vectors.T.shape, vectors.sum(-1).dtype) == ((3, 2), tack.vec2())
    assert_holds(vectors.sum(-1), 3 * data.sum(1))
    with pytest.raises(TypeError, match="per component"):
        vectors + tack.ones((2, 3))


@pytest.mark.device("cuda")
def test_a_view_of_another_librarys_array_keeps_it_alive():
    torch = pytest.importorskip("torch")
    tail, total = tack.graph(lambda x: (x[1:], (x * x).sum()))(torch.arange(4.0, device="cuda"))
    others = [torch.zeros(4, device="cuda") for _ in range(8)]
    assert (tail.numpy().tolist(), float(total), len(others)) == ([1, 2, 3], 14, 8)
