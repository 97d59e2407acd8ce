"""The Python callables of a kernel: each is the native entry, bound to a plan that says what to pass."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.ir import DType, u32
from tack.ir.signature import ArrayArgument, Leaf, ScalarArgument, Source
from tack.plugin.hooks import Entry, Launcher
from tack_backend_cpu.binary import entry_address, load
from tack_backend_cpu.layout import CHECK, MAIN, Field, Guard, Kind, Origin, Plan

_METH_FASTCALL = 0x80
_FIELDS = {"extent": Field.EXTENT, "stride": Field.STRIDE}

_Record = Mapping[Any, int]


def launcher(binary: bytes, entry: Entry) -> Launcher:
    """Return the callable that takes `main`'s own parameters, with addresses for arrays, and checks nothing."""
    guards = [{Guard.KIND: Kind.UNSIGNED if item.is_array else _kind(item.dtype)} for item in entry.parameters]
    origins = [{Origin.LEAF: number} for number in range(len(guards))]
    return _bind(binary, entry, guards, origins, checked=False)


def fast_call(binary: bytes, entry: Entry, leaves: Sequence[Leaf]) -> Launcher:
    """Return the callable that takes the user's arguments, and then the journal if there is one."""
    leaves = list(leaves)
    origins = []
    written = set()
    for parameter in entry.parameters:
        source = parameter.source
        assert source is not None, "a parameter of main has a source"
        if source.field == "journal":
            source = Source("data", len(leaves))
            leaves.append(ArrayArgument(u32, 1))
        origins.append(
            {Origin.LEAF: source.leaf, Origin.FIELD: _FIELDS.get(source.field, Field.WORD), Origin.AXIS: source.axis}
        )
        if parameter.written:
            written.add(source.leaf)
    guards = [
        _array_guard(leaf, not written.isdisjoint((number, leaf.same_as)))
        if isinstance(leaf, ArrayArgument)
        else _scalar_guard(leaf)
        for number, leaf in enumerate(leaves)
    ]
    return _bind(binary, entry, guards, origins, checked=True)


def _kind(dtype: DType) -> Kind:
    if dtype.is_integer:
        return Kind.SIGNED if dtype.is_signed else Kind.UNSIGNED
    return Kind.FLOAT if dtype.is_float else Kind.BOOL


def _scalar_guard(leaf: Leaf) -> _Record:
    assert isinstance(leaf, ScalarArgument), "the CPU samples textures in software, so it is given no image"
    kind = _kind(leaf.dtype)
    if not leaf.python:
        # NumPy has two scalar types for some dtypes, and the core has already checked this one.
        return {Guard.KIND: kind}
    if leaf.dtype.is_integer:
        kind = Kind.SMALL_INT if leaf.small else Kind.LARGE_INT if leaf.dtype.is_signed else Kind.HUGE_INT
    return {Guard.KIND: kind, Guard.TYPE: id({Kind.FLOAT: float, Kind.BOOL: bool}.get(kind, int))}


def _array_guard(leaf: ArrayArgument, written: bool) -> _Record:
    spellings = (np.dtype(character) for character in "?bBhHiIlLqQfd")
    return {
        Guard.KIND: Kind.ARRAY,
        Guard.TYPE: id(np.ndarray),
        Guard.TYPE_NUMBERS: sum(1 << dtype.num for dtype in spellings if dtype == leaf.dtype.numpy_dtype),
        Guard.ITEM_SHIFT: leaf.dtype.itemsize.bit_length() - 1,
        Guard.RANK: leaf.rank,
        Guard.CONTIGUOUS: leaf.contiguous,
        Guard.UNIT_AXIS: -1 if leaf.unit_axis is None else leaf.unit_axis,
        Guard.SMALL: leaf.small,
        Guard.SAME_AS: -1 if leaf.same_as is None else leaf.same_as,
        Guard.WRITTEN: written,
    }


def _table(fields: type[IntEnum], records: Sequence[_Record]) -> NDArray[np.int64]:
    return np.array([[record.get(field, 0) for field in fields] for record in records], np.int64)


def _bind(
    binary: bytes, entry: Entry, guards: Sequence[_Record], origins: Sequence[_Record], checked: bool
) -> Launcher:
    library = load(binary)
    tables = {
        Plan.LEAVES: _table(Guard, guards),
        Plan.PARAMETERS: _table(Origin, origins),
        Plan.RESULTS: np.array([_kind(dtype) for dtype in entry.results], np.int64),
    }
    plan = {
        Plan.MAIN: library.addresses[MAIN],
        Plan.CHECK: library.addresses[CHECK] if checked else 0,
        Plan.NOT_IMPLEMENTED: id(NotImplemented),
        Plan.LEAF_COUNT: len(guards),
        Plan.PARAMETER_COUNT: len(origins),
        Plan.RESULT_COUNT: len(entry.results),
        **{field: table.ctypes.data for field, table in tables.items()},
    }
    # The function's `self` keeps everything that the plan points to alive.
    function: Launcher = _new_function(ctypes.addressof(_method()), (_table(Plan, [plan]), tables, library), None)
    return function


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


@cache
def _method() -> _MethodDefinition:
    """Return the definition that every callable points to. It is never freed, since some outlive this module."""
    definition = _MethodDefinition(b"tack_kernel", entry_address(), _METH_FASTCALL, None)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    return definition
