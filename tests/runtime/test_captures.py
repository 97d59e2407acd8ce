"""What a kernel reads from the Python program is seen afresh by each call."""

import math
import sys
import types

import numpy as np
import pytest

import tack

SCALE = 2
settings = types.ModuleType("settings")


@tack.func
def scaled(value):
    return SCALE * value


@pytest.fixture
def rebind(monkeypatch):
    return lambda name, value: monkeypatch.setattr(sys.modules[__name__], name, value, raising=False)


@pytest.mark.quick
def test_a_global_read_through_a_function(device, rebind, counted):
    kernel = tack.kernel(lambda value: scaled(value))
    results = []
    for scale in (2, 2, 3, 3, 2):
        rebind("SCALE", scale)
        results.append(kernel(5))
    assert results == [10, 10, 15, 15, 10]
    assert counted() == {"compiled": 2, "variant_hit": 3}


def test_equal_values_of_other_types_or_signs_differ(device, rebind):
    kernel = tack.kernel(lambda: SCALE)
    values = [1, True, 1.0, 0.0, -0.0, np.uint8(1), (1, 0.0), (1, -0.0), (True, 0.0)]
    for value in values * 2:
        rebind("SCALE", value)
        assert repr(kernel()) == repr(value.item() if isinstance(value, np.generic) else value)


def test_an_equal_number_compiles_nothing(device, rebind, counted, general_calls):
    kernel = tack.kernel(lambda: SCALE)
    for text in ("0.5", "0.5", "nan", "nan"):
        rebind("SCALE", float(text))
        assert str(kernel()) == text
    assert counted() == {"compiled": 2, "variant_hit": 2}
    assert len(general_calls) == 2


def test_a_rebound_function(device, rebind):
    kernel = tack.kernel(lambda value: scaled(value))
    assert kernel(5) == kernel(5) == 10
    rebind("scaled", tack.func(lambda value: value + SCALE))
    assert kernel(5) == kernel(5) == 7


def test_a_closure(device):
    offset = 1
    shifted = tack.func(lambda value: value + offset)
    kernel = tack.kernel(lambda value: shifted(value) * offset)
    assert kernel(1) == kernel(1) == 2
    offset = 5
    assert kernel(1) == 30


def test_attributes_of_modules_and_objects(device, monkeypatch):
    monkeypatch.setattr(settings, "inner", types.SimpleNamespace(pair=(1, 2)), raising=False)
    kernel = tack.kernel(lambda: settings.inner.pair[1])
    assert kernel() == kernel() == 2
    settings.inner.pair = (1, 3)
    assert kernel() == kernel() == 3
    settings.inner = types.SimpleNamespace(pair=(0, 4))
    assert kernel() == kernel() == 4
    del settings.inner.pair
    with pytest.raises(tack.CompileError, match="pair"):
        kernel()


def test_a_global_that_comes_to_hide_a_builtin_or_a_bare_function(device, rebind):
    kernel = tack.kernel(lambda value: abs(value) + sqrt(value * value))  # noqa: F821
    assert kernel(-2.0) == kernel(-2.0) == 4
    rebind("abs", tack.func(lambda value: value))
    assert kernel(-2.0) == kernel(-2.0) == 0
    rebind("sqrt", math.floor)
    assert kernel(-2.0) == 2


def test_a_deleted_global(device, monkeypatch):
    kernel = tack.kernel(lambda: SCALE)
    assert kernel() == kernel() == 2
    monkeypatch.delattr(sys.modules[__name__], "SCALE")
    with pytest.raises(tack.CompileError, match="SCALE"):
        kernel()


def test_a_functions_default(device):
    add = tack.func(lambda value, extra=1: value + extra)
    kernel = tack.kernel(lambda value: add(value))
    assert kernel(1) == kernel(1) == 2
    add.py_func.__defaults__ = (10,)
    assert kernel(1) == 11
