"""The steps that every implementation is made of: reading operands, computing a new array, and storing in one."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tack.graphs.nodes import Access, Block, Constant, Node, location_of
from tack.graphs.patterns import Pattern, Shape, axis_order, dense
from tack.graphs.tracing.arrays import Memory, Operand, Traced, dispatch, supported
from tack.graphs.tracing.numbers import Number, plain
from tack.graphs.tracing.trace import current_trace, refuse
from tack.ir import DType, i32, i64
from tack.runtime.layout import overlaps_itself

#: A traced array, or a number that the host has: Python's, NumPy's or a `Number`.
Value: TypeAlias = Any
#: How many of the latest tables are searched for an array that is used again.
_REMEMBERED_TABLES = 16

_broadcast_shapes = functools.lru_cache(maxsize=256)(np.broadcast_shapes)


def as_value(given: Any) -> Value:
    """Read an operand as NumPy would."""
    kind = type(given)
    if kind in (Traced, Number, int, float):
        return given
    if issubclass(kind, Operand):
        raise refuse(
            "the elements that a mask selects can only meet scalars and others of the same mask, or be reduced",
            "use np.where, which keeps the shape",
        )
    if is_traced(given):
        return dispatch(np.stack, given)
    if issubclass(kind, np.ndarray) and kind is not np.ndarray:
        raise refuse(f"a graph cannot follow the rules of '{kind.__name__}'", "convert it with np.asarray")
    array = np.asarray(given)
    supported(array.dtype)
    return _table(array) if array.ndim else array[()]


def as_array(given: Any) -> Traced:
    """Like `as_value`, but a number becomes an array with no axes."""
    value = as_value(given)
    if type(value) is Traced:
        return value
    dtype = supported(np.asarray(plain(value)).dtype)
    return compute("copy", [converted(value, dtype)], dtype)


def is_traced(given: Any) -> bool:
    """Tell whether something is traced data, or nested sequences that hold some."""
    return any(map(is_traced, given)) if type(given) in (list, tuple) else isinstance(given, Operand)


def _table(array: np.ndarray[Any, Any]) -> Traced:
    """Return the stand-in for an array that was made while tracing. It may change later, so a copy is kept."""
    tables = current_trace().tables
    for block in list(tables)[-_REMEMBERED_TABLES:]:
        kept = tables[block]
        if (kept.shape, kept.dtype) == (array.shape, array.dtype) and kept.tobytes() == array.tobytes():
            break
    else:
        block = Block(supported(array.dtype), dense(array.shape), "input")
        tables[block] = array.copy()
    return Traced(Memory(block), block.pattern, is_writable=False)


def type_of(value: Value) -> Any:
    """Return what NumPy's promotion goes by: a dtype, or for a Python number, which is weak, its type."""
    value = plain(value)
    return type(value) if type(value) in (int, float) else value.dtype


def common_type(*values: Value) -> DType:
    """Return the type in which NumPy combines some values."""
    return supported(np.result_type(*(value.dtype if type(value) is Traced else plain(value) for value in values)))


def converted(value: Value, dtype: DType) -> Traced | Constant:
    """Return a value in a type, as `astype` makes it. An array that has that type already is not copied."""
    if type(value) is not Traced:
        return _constant(value, dtype)
    if value.element.is_float and dtype.is_integer and (dtype.bits < 32 or dtype.name == "u32"):
        # A kernel's conversion saturates. NumPy's goes through a signed integer of the machine's, and wraps.
        value = compute("cast", [value], i32 if dtype.bits < 32 else i64)
    return value if value.element is dtype else compute("cast", [value], dtype)


def _constant(number: Value, dtype: DType) -> Constant:
    convert = dtype.numpy_dtype.type
    if type(number) is not Number:
        return Constant(dtype, convert(number))
    guards = current_trace().guards
    return Constant(dtype, convert(number.value), guards.number(guards.call(convert, number.name)))


def new_array(dtype: DType, pattern: Pattern, is_scalar: bool = False) -> Traced:
    """Return an array that nothing has written yet."""
    return Traced(Memory(Block(dtype, pattern)), pattern, is_scalar)


def compute(op: str, operands: Sequence[Traced | Constant], dtype: DType, detail: Any = None) -> Traced:
    """Record a map into a new array, which as in NumPy has its axes in the order of its operands'."""
    shape = _broadcast_shapes(*[operand.shape for operand in operands if type(operand) is Traced])
    read = tuple([_read(operand, shape) for operand in operands])
    order = axis_order(len(shape), tuple([operand.pattern.strides for operand in read if type(operand) is Access]))
    result = new_array(dtype, dense(shape, order), is_scalar=not shape)
    current_trace().add(Node(op, result.access(), read, detail))
    return result


def _read(operand: Traced | Constant, shape: Shape) -> Access | Constant:
    return operand.access(shape) if isinstance(operand, Traced) else operand


def store(target: Traced, value: Value) -> None:
    """Record `target[...] = value`."""
    if not target.is_writable:
        raise ValueError("assignment destination is read-only")
    block = target.access().block
    if block.role == "input" and overlaps_itself(block.pattern.layout()):
        raise refuse("a graph cannot write an array whose elements overlap each other", "pass a copy")
    source = converted(value, target.element)
    if type(source) is Traced and source.ndim > target.ndim and set(source.shape[: source.ndim - target.ndim]) == {1}:
        source = source.viewed(source.pattern.along(range(source.ndim - target.ndim, source.ndim)))
    read = _read(source, target.shape)
    if read == target.access():
        return
    if block.role == "temporary" and (target.size == block.pattern.size or _is_plain_copy(block)):
        # What has been read of the old block, the value included, can then be computed from wherever that came from.
        target.memory.block = moved = Block(block.dtype, block.pattern)
        if target.size < block.pattern.size:
            current_trace().add(Node("copy", Access(moved, block.pattern), (Access(block, block.pattern),)))
    current_trace().add(Node("copy", target.access(), (read,)))


def _is_plain_copy(block: Block) -> bool:
    """Tell whether a temporary still holds just what it was filled with: a number, or an input as it is now."""
    trace = current_trace()
    node = trace.nodes[trace.written[block]] if block in trace.written else None
    if node is None or node.op != "copy" or node.target.pattern != block.pattern:
        return False
    return all(read.role == "input" and trace.written.get(read, -1) < trace.written[block] for read, _ in node.reads)


def deliver(result: Traced, out: Any, casting: Any = "same_kind", broadcasts: bool = False) -> Traced:
    """Return a function's result or, if it was given an `out`, that array with the result stored in it."""
    (out,) = out if type(out) is tuple else (out,)
    if out is None:
        return result
    require_target(out)
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(f"Cannot cast the output from {result.dtype!r} to {out.dtype!r} with casting rule {casting!r}")
    if out.shape != (_broadcast_shapes(out.shape, result.shape) if broadcasts else result.shape):
        raise ValueError(f"an output of shape {out.shape} does not match the result's shape {result.shape}")
    store(out, result)
    return out  # type: ignore[no-any-return]


def require_target(array: Any) -> None:
    """Refuse to write in anything but a traced array."""
    if type(array) is not Traced:
        raise refuse(
            "traced data cannot be written into a real array",
            "make the array with np.zeros, np.empty or their like, or write a = a + b",
        )
    if array.is_scalar:
        raise TypeError(f"'numpy.{array.dtype}' object does not support item assignment")


def ensure(condition: Traced, value: Traced, message: str) -> Traced:
    """Return a value whose use raises ValueError, naming the user's line, unless a condition holds when it runs."""
    location = location_of(current_trace().here())
    return compute("ensure", [condition, value], value.element, f"{location}: {message}" if location else message)
