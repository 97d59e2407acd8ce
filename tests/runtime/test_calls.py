"""Calling kernels: binding, arguments, results, variants and the warm check."""

import collections
import enum
import gc
import inspect
import math
import pickle
import traceback
import weakref

import numpy as np
import pytest

import tack
from tack.runtime import kernel as kernels


def axpy(a, x, y):
    for i in range(len(x)):
        y[i] = a * x[i] + y[i]


def identity(value):
    return value


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.quick
def test_a_second_call_is_warm(device, counted, general_calls):
    kernel, x, y = tack.kernel(axpy), tack.array([1.0, 2.0]), tack.zeros(2)
    assert kernel(2.0, x, y) is None
    assert counted() == {"compiled": 1}
    general_calls.clear()
    kernel(3.0, x, y)
    kernel(y=y, a=1.0, x=x)
    assert counted() == {"variant_hit": 2}
    assert not general_calls
    assert y.numpy().tolist() == [6, 12]


def test_sizes_values_and_libraries_share_a_variant(device, counted):
    kernel = tack.kernel(axpy)
    for size in (0, 1, 7, 100):
        for make in (np.ones, tack.ones):
            x, y = make(size, np.float32), make(size, np.float32)
            kernel(float(size), x, y)
            assert np.asarray(y).tolist() == [size + 1] * size
    assert counted() == {"compiled": 1, "variant_hit": 7}


def test_binding_is_pythons(device):
    @tack.kernel()
    def digits(a, /, b, c=3, *rest, d, e=5):
        return a, b, c, len(rest), d, e

    for _ in range(2):
        assert digits(1, 2, d=4) == (1, 2, 3, 0, 4, 5)
        assert digits(1, c=7, e=0, b=2, d=4) == (1, 2, 7, 0, 4, 0)
        assert digits(1, 2, 3, 9, 9, d=4) == (1, 2, 3, 2, 4, 5)
    with pytest.raises(TypeError, match=r"digits\(\) missing 1 required keyword-only argument: 'd'"):
        digits(1, 2)
    with pytest.raises(TypeError, match="positional-only"):
        digits(a=1, b=2, d=4)
    assert inspect.signature(digits) == inspect.signature(digits.py_func)


def test_parameters_may_have_any_names(device):
    @tack.kernel
    def clash(type, a0, results, matches, otherwise, device, self, λ):
        return type + a0 + results + matches + otherwise + device + self + λ

    for _ in range(2):
        assert clash(1, a0=2, results=4, matches=8, otherwise=16, device=32, self=64, λ=128) == 255


def test_keyword_dictionaries_are_refused(interpreter):
    with pytest.raises(tack.CompileError, match=r"\*\*options"):
        tack.kernel(lambda **options: 1)(a=1)


class Level(enum.IntEnum):
    HIGH = 3


def test_each_kind_of_scalar_keeps_its_value_in_any_order(device):
    kernel = tack.kernel(identity)
    edges = [0, 2**30 - 1, 2**30, -(2**30), 2**40, 2**63 - 1, -(2**63), 2**63, 2**64 - 1]
    values = [*edges, True, 0.5, Level.HIGH, np.uint8(200), np.float64(0.1), np.bool_(False), np.longlong(-5)]
    for value in (*values, *values, *reversed(values)):
        result = kernel(value)
        assert result == value
        assert type(result) is type(np.asarray(value).item())


def test_a_typed_constant_keeps_its_type_as_an_argument(device):
    kernel, byte = tack.kernel(lambda value: value + value), tack.constant(200, tack.u8)
    assert [kernel(value) for value in (byte, byte, 200, byte)] == [144, 144, 400, 144]


def test_the_workgroup_option(interpreter):
    kernel = pickle.loads(pickle.dumps(tack.kernel(workgroup=64)(lambda: 1)))
    assert (kernel.workgroup, tack.kernel(identity).workgroup, kernel()) == (64, 256, 1)
    for size, error in [(0, ValueError), (1 << 20, ValueError), (2.0, TypeError), (True, TypeError)]:
        with pytest.raises(error, match="workgroup"):
            tack.kernel(workgroup=size)


def test_tuples_types_and_functions_are_arguments(device, counted):
    Pair = collections.namedtuple("Pair", "array scale")
    double, negate = tack.func(lambda v: 2 * v), tack.func(lambda v: -v)

    @tack.kernel
    def apply(pair, function, dtype):
        return dtype(function(pair.array[0] * pair.scale)), (pair.scale,)

    x = tack.array([1.25])
    for _ in range(2):
        assert apply(Pair(x, 3), double, tack.f32) == (7.5, (3,))
        assert apply(Pair(x, 5), negate, tack.f32) == (-6.25, (5,))
        assert apply(Pair(x, 3), double, np.int32) == (7, (3,))
    assert counted() == {"compiled": 3, "variant_hit": 3}


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        ([1.0], TypeError, "list.*np.array"),
        (identity, TypeError, "@tack.func"),
        ({}, TypeError, "dict"),
        (1j, TypeError, "complex"),
        (2**64, ValueError, "64 bits"),
        (-(2**63) - 1, ValueError, "64 bits"),
        (np.float16(1), TypeError, "float16"),
        (np.zeros(2, np.complex64), TypeError, "complex64"),
        (np.array(["a"]), TypeError, "no type"),
        (np.ma.array([1.0]), TypeError, "mask"),
    ],
)
def test_a_bad_argument_is_named(interpreter, value, error, text):
    with pytest.raises(error, match=rf"argument 'value\[1\]' of identity\(\).*{text}"):
        tack.kernel(identity)((0, value))


def test_methods_read_their_object_at_each_call(device):
    class Scaler:
        __hash__ = None

        def __init__(self, factor):
            self.factor = factor

        @tack.kernel
        def scale(self, value):
            return self.factor * value

        @staticmethod
        @tack.kernel
        def square(value):
            return value * value

    first, second = Scaler(2), Scaler(3)
    assert [first.scale(5), second.scale(5), first.scale(value=6), first.square(4)] == [10, 15, 12, 16]
    first.factor = 7
    assert first.scale(5) == 35


@pytest.mark.quick
def test_a_compile_error_has_no_frames_of_tack(interpreter):
    @tack.kernel
    def broken(x):
        return {x: 1}

    with pytest.raises(tack.CompileError, match="dict") as raised:
        broken(1)
    assert [frame.filename for frame in traceback.extract_tb(raised.tb)] == [__file__]
    assert raised.value.__context__ is None


@pytest.mark.parametrize("y", [[1.0], floats(1), np.broadcast_to(floats(1), 2), "short on the device"])
def test_a_refused_argument_has_no_frames_of_tack(device, y):
    kernel, x = tack.kernel(axpy), tack.ones(2)
    kernel(1.0, x, tack.ones(2))
    with pytest.raises((TypeError, ValueError, IndexError), match="y") as raised:
        kernel(1.0, x, tack.ones(1) if isinstance(y, str) else y)
    assert [frame.filename for frame in traceback.extract_tb(raised.tb)] == [__file__]


def test_a_fault_of_tack_keeps_its_frames(interpreter, monkeypatch):
    monkeypatch.setattr(kernels, "build", lambda *arguments: None)
    with pytest.raises(AttributeError) as raised:
        tack.kernel(identity)(1)
    assert traceback.extract_tb(raised.tb)[-1].filename == kernels.__file__


def test_a_short_array_is_refused_also_when_warm(device):
    kernel = tack.kernel(axpy)
    for make in (np.ones, tack.ones):
        kernel(1.0, make(3, np.float32), make(3, np.float32))
        short = make(2, np.float32)
        with pytest.raises(IndexError, match="y"):
            kernel(1.0, make(3, np.float32), short)
        assert np.asarray(short).tolist() == [1, 1]


def test_debug_mode_is_a_variant_of_its_own(device, counted):
    @tack.kernel
    def positive(x):
        for i in range(len(x)):
            assert x[i] > 0

    good, bad = tack.array([1.0]), tack.array([-1.0])
    for _ in range(2):
        tack.set_debug(False)
        positive(bad)
        tack.set_debug(True)
        with pytest.raises(AssertionError, match=r"test_calls\.py"):
            positive(bad)
        positive(good)
    assert counted()["compiled"] == 2


def test_each_call_prints_its_own_lines_once(device, capsys):
    @tack.kernel
    def report(x):
        for i in range(len(x)):
            if x[i] > 0:
                print("at", i, x[i])

    for values in ([1.5, 0, 2], [0.0], [3.0]):
        report(floats(*values))
    assert capsys.readouterr().out == "at 0 1.5\nat 2 2.0\nat 0 3.0\n"


def test_warnings_name_the_users_line(interpreter):
    def root(x, n):
        x[0] = math.sqrt(n)

    with pytest.warns(UserWarning) as caught:
        tack.kernel(root)(np.zeros(1), 2)
    assert [(warning.filename, warning.lineno) for warning in caught] == [(__file__, root.__code__.co_firstlineno + 1)]


def test_the_device_is_the_arrays_or_else_the_default(counted):
    kernel, first, second = tack.kernel(axpy), tack.device("interpreter"), tack.device("interpreter", grid=True)
    x, y = floats(1), floats(0)
    for device in (first, second, first, second):
        with device:
            kernel(1.0, x, y)
    assert counted() == {"compiled": 2, "variant_hit": 2}
    with first:
        kernel(1.0, tack.array(x, device=second), y)
        assert y[0] == 5
        with pytest.raises(ValueError, match=r"'y'.*'x' is on"):
            kernel(1.0, tack.array(x, device=second), tack.array(y))


def test_variants_are_bounded(interpreter, counted, monkeypatch):
    monkeypatch.setattr(kernels, "MOST_VARIANTS", 3)
    monkeypatch.setattr(kernels, "MOST_ROUTES", 2)
    kernel = tack.kernel(identity)
    for length in (1, 2, 3, 4, 2, 3, 4):
        assert kernel((7,) * length) == (7,) * length
    assert counted() == {"compiled": 4, "variant_hit": 3}
    kernel((7,))
    assert counted() == {"compiled": 1}


def test_nothing_keeps_a_kernel_or_its_arguments_alive(device):
    kernel, x, y = tack.kernel(lambda x, y: x[0] + y[0]), floats(1), tack.ones(1)
    assert kernel(x, y) == kernel(x, y) == 2
    arguments = [weakref.ref(x), weakref.ref(y)]
    del x, y
    assert [reference() for reference in arguments] == [None, None]
    reference = weakref.ref(kernel)
    del kernel
    gc.collect()
    assert reference() is None


def test_the_warm_check_agrees_with_the_general_path(device):
    """Whatever came before, a call does what it does on a kernel that has never been warm."""

    def add(n, x, y):
        for i, j in tack.ndindex(*x.shape):
            y[i, j] += x[i, j] + n

    def outcome(kernel, make, choice):
        memory = make(np.arange(64, dtype=np.int32).reshape(8, 8))
        parts = [memory[:2, :2], memory[2:4, :4:2], memory[4:6, 1:3], memory[:2, 1:3], memory[:2, 2:4]]
        parts += [memory[6].reshape(2, 4)[:, :2], memory[7, :4].reshape(2, 2), memory[7, 1:5].reshape(2, 2)]
        try:
            kernel((1, 2**35 + 3)[choice[0] % 2], parts[choice[1]], parts[choice[2]])
        except ValueError as error:
            return str(error)
        return np.asarray(memory).tolist()

    warm, cold = tack.kernel(add), tack.kernel(add)
    cold._make_warm = lambda variant, call: None
    choices = np.random.default_rng(0).integers(0, 8, (14, 3)).tolist()
    outcomes = []
    for choice in choices * 2:
        for make in (np.array, tack.array):
            outcomes.append(outcome(warm, make, choice))
            assert outcomes[-1] == outcome(cold, make, choice)
    assert {type(result) for result in outcomes} == {str, list}
