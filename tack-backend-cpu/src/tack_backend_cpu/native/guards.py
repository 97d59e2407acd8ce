"""Native code that checks a call's arguments against their `Guard` records, and reads them into words.

It reads NumPy's structures directly, which takes a few nanoseconds for an array; the buffer protocol takes fifty.
"""

from __future__ import annotations

from enum import IntEnum

from tack.ir.signature import SMALL
from tack_backend_cpu import layout
from tack_backend_cpu.layout import Guard, Kind
from tack_backend_cpu.llvm_text import BIT, F64, I8, I32, I64, POINTER, VOID, Code, Unit, Value

ACCEPT_ARGUMENTS = "accept_arguments"


class _Seen(IntEnum):
    """What was read from an argument: its word, and the bytes that it spans, which for a scalar are none."""

    WORD = 0
    START = 1
    END = 2


SEEN_WORDS = len(_Seen)


def object_field(instance: Value, offset: int, type: str) -> Value:
    """Read a field of a Python object, at an offset from the end of its header."""
    return instance.offset(I8, layout.HEADER_BYTES + offset).load(type)


def axis_stride(array: Value, axis: Value) -> Value:
    """Return an axis's stride in bytes. It counts as 0 where it is never used."""
    stride = object_field(array, layout.ARRAY_STRIDES, POINTER).word(axis).load(I64)
    return (_extent(array, axis) > 1).select(stride, 0)


def define_guards(unit: Unit) -> None:
    """Define `i1 accept_arguments(guards, arguments, count, seen)`, which fills in `seen` for each argument."""
    code = unit.function(ACCEPT_ARGUMENTS, BIT, [POINTER, POINTER, I64, POINTER])
    guards, arguments, count, all_seen = code.parameters
    with code.counted(0, count) as leaf:
        guard, seen = guards.word(leaf * len(Guard)), all_seen.word(leaf * SEEN_WORDS)
        argument = arguments.word(leaf).load(POINTER)
        wanted_type = _read(guard, Guard.TYPE)
        _require(wanted_type.equals(0) | wanted_type.equals(object_field(argument, -8, I64)))
        seen.word(_Seen.START).store(code.constant(0))
        seen.word(_Seen.END).store(code.constant(0))
        for is_array in code.branches(_read(guard, Guard.KIND).equals(Kind.ARRAY)):
            if is_array:
                _accept_array(guard, argument, seen)
                _accept_sharing(code, guards, arguments, all_seen, leaf)
            else:
                _accept_scalar(code, _read(guard, Guard.KIND), argument, seen.word(_Seen.WORD))
    code.leave(True)


def _read(record: Value, field: int) -> Value:
    return record.word(field).load(I64)


def _require(condition: Value) -> None:
    with condition.code.when(~condition, rarely=True):
        condition.code.leave(False)


def _extent(array: Value, axis: Value) -> Value:
    return object_field(array, layout.ARRAY_SHAPE, POINTER).word(axis).load(I64)


def _accept_scalar(code: Code, kind: Value, argument: Value, word: Value) -> None:
    with code.when(kind.equals(Kind.FLOAT)):
        word.store(code.call_external(F64, "PyFloat_AsDouble", argument))
    with code.when(kind.equals(Kind.BOOL)):
        word.store(code.call_external(I32, "PyObject_IsTrue", argument).resize(I64))
    with code.when(kind.equals(Kind.SIGNED) | kind.equals(Kind.UNSIGNED)):
        word.store(code.call_external(I64, "PyLong_AsUnsignedLongLongMask", argument))
    with code.when(kind.equals(Kind.SMALL_INT) | kind.equals(Kind.LARGE_INT)):
        overflow = code.reserve(I32)
        number = code.call_external(I64, "PyLong_AsLongLongAndOverflow", argument, overflow)
        small = (number >= -SMALL) & (number <= SMALL)
        _require(overflow.load(I32).equals(0) & small.equals(kind.equals(Kind.SMALL_INT)))
        word.store(number)
    with code.when(kind.equals(Kind.HUGE_INT)):
        number = code.call_external(I64, "PyLong_AsUnsignedLongLong", argument)
        in_range = code.call_external(POINTER, "PyErr_Occurred").equals(0)
        code.call_external(VOID, "PyErr_Clear")
        _require(in_range & (number < 0))
        word.store(number)


def _accept_array(guard: Value, array: Value, seen: Value) -> None:
    dtype = object_field(array, layout.ARRAY_DTYPE, POINTER)
    number = object_field(dtype, layout.DTYPE_NUMBER, I32).resize(I64)
    _require(number.compare("ult", 64))
    _require((_read(guard, Guard.TYPE_NUMBERS).apply("lshr", number) & 1).differs(0))
    _require(object_field(dtype, layout.DTYPE_BYTE_ORDER, I8).differs(ord(">")))
    _require(object_field(array, layout.ARRAY_RANK, I32).resize(I64).equals(_read(guard, Guard.RANK)))
    flags = object_field(array, layout.ARRAY_FLAGS, I32)
    _require(_read(guard, Guard.WRITTEN).equals(0) | (flags & layout.FLAG_WRITABLE).differs(0))
    _require((flags & layout.FLAG_CONTIGUOUS).resize(I64).equals(_read(guard, Guard.CONTIGUOUS)))
    _accept_geometry(guard, array, seen)


def _accept_geometry(guard: Value, array: Value, seen: Value) -> None:
    code = guard.code
    address = object_field(array, layout.ARRAY_DATA, I64)
    shift = _read(guard, Guard.ITEM_SHIFT)
    item_size = code.constant(1).apply("shl", shift)
    start, last, all_bits = (code.variable(address) for _ in range(3))
    size, longest, unit_axis = (code.variable(code.constant(number)) for number in (1, 0, -1))
    with code.counted(0, _read(guard, Guard.RANK)) as axis:
        extent, stride = _extent(array, axis), axis_stride(array, axis)
        reach = stride * (extent - 1)
        start.set(start.get() + reach.intrinsic("smin", 0))
        last.set(last.get() + reach.intrinsic("smax", 0))
        all_bits.set(all_bits.get() | stride)
        size.set(size.get() * extent)
        longest.set(longest.get().intrinsic("smax", extent))
        unit_axis.set(stride.equals(item_size).select(axis, unit_axis.get()))
    _require((all_bits.get() & (item_size - 1)).equals(0))
    filled = size.get() > 0
    span = filled.select(last.get() - start.get(), 0).apply("lshr", shift)
    small = (size.get() <= SMALL) & (longest.get() <= SMALL) & (span <= SMALL)
    _require(small.equals(_read(guard, Guard.SMALL).differs(0)))
    with code.when(_read(guard, Guard.CONTIGUOUS).equals(0)):
        _require(unit_axis.get().equals(_read(guard, Guard.UNIT_AXIS)))
        with code.when(_read(guard, Guard.WRITTEN).differs(0)):
            _require_distinct_elements(array, _read(guard, Guard.RANK), item_size)
    seen.word(_Seen.WORD).store(address)
    with code.when(filled):
        seen.word(_Seen.START).store(start.get())
        seen.word(_Seen.END).store(last.get() + item_size)


def _require_distinct_elements(array: Value, rank: Value, item_size: Value) -> None:
    """Decline a view that may hold an element twice: each stride must step over all the smaller ones."""
    code = array.code
    with code.counted(0, rank) as axis, code.when(_extent(array, axis) > 1):
        step = _magnitude(axis_stride(array, axis))
        covered = code.variable(item_size)
        with code.counted(0, rank) as other:
            other_step = _magnitude(axis_stride(array, other))
            within = other.differs(axis) & (other_step <= step)
            covered.set(covered.get() + within.select(other_step * (_extent(array, other) - 1), 0))
        _require(covered.get() <= step)


def _magnitude(number: Value) -> Value:
    return number.intrinsic("abs", number.code.constant(False, BIT))


def _accept_sharing(code: Code, guards: Value, arguments: Value, all_seen: Value, leaf: Value) -> None:
    """Require that an array is the very view that its guard names, or else lies apart from the earlier ones."""
    guard, seen = guards.word(leaf * len(Guard)), all_seen.word(leaf * SEEN_WORDS)
    twin = _read(guard, Guard.SAME_AS)
    for is_repeated in code.branches(twin >= 0):
        if is_repeated:
            same_address = _read(seen, _Seen.WORD).equals(_read(all_seen.word(twin * SEEN_WORDS), _Seen.WORD))
            _require(same_address & _read(seen, _Seen.END).differs(0))
            array, other = arguments.word(leaf).load(POINTER), arguments.word(twin).load(POINTER)
            with code.counted(0, _read(guard, Guard.RANK)) as axis:
                _require(_extent(array, axis).equals(_extent(other, axis)))
                _require(axis_stride(array, axis).equals(axis_stride(other, axis)))
        else:
            with code.counted(0, leaf) as earlier:
                other_seen = all_seen.word(earlier * SEEN_WORDS)
                written = _read(guard, Guard.WRITTEN) | _read(guards.word(earlier * len(Guard)), Guard.WRITTEN)
                before = _read(seen, _Seen.END) <= _read(other_seen, _Seen.START)
                after = _read(other_seen, _Seen.END) <= _read(seen, _Seen.START)
                _require(written.equals(0) | before | after)
