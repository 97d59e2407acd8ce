"""Atomic updates. Lanes take their turns, so lanes that collide need nothing special."""

from __future__ import annotations

from collections.abc import Iterator

from tack.ir import DType, Op
from tack_backend_cpu.codegen.arithmetic import compute, fold_lanes
from tack_backend_cpu.codegen.gang import Gang
from tack_backend_cpu.codegen.places import Place
from tack_backend_cpu.codegen.reductions import identity
from tack_backend_cpu.codegen.types import from_memory, memory_type, to_memory
from tack_backend_cpu.codegen.values import Values
from tack_backend_cpu.llvm_text import BIT, Value

_RELAXED = "monotonic"


def atomic(op: Op, values: Values, gang: Gang) -> Value:
    """Write an `atomic` or an `atomic_cas`, and return the old elements."""
    place = Place(op, values, gang)
    operands = [to_memory(values.vector(arg, gang.width)) for arg in op.args[2:]]
    olds = gang.code.variable(gang.code.constant(0, place.type))
    for lane, address, scalars in _turns(place, gang, operands):
        if op.code == "atomic_cas":
            old, _ = _compare_and_swap(address, op.dtype, *scalars)
        else:
            old = (combine_into if place.is_on_stack else _update)(op.attrs["operator"], op.dtype, address, scalars[0])
        olds.address.offset(place.element, lane).store(old)
    return from_memory(olds.get(), op.dtype)


def accumulate(op: Op, values: Values, gang: Gang, private: Value) -> None:
    """Write an `accumulate`. If the condition `private` holds, no other thread is using the array."""
    operator, dtype = op.attrs["operator"], op.args[0].dtype
    place = Place(op, values, gang)
    value = gang.blend(values.vector(op.args[2], gang.width), identity(gang.code, operator, dtype, gang.width))
    value = to_memory(fold_lanes(operator, dtype, value) if place.pattern.kind == "uniform" else value)
    for alone in gang.code.branches(private, usually=True):
        if value.lanes == 1 or (alone and gang.full and place.pattern == ("strided", 1)):
            (combine_into if alone else _update)(operator, dtype, place.first(), value)
        elif alone:
            # An inactive lane combines the identity into the first element.
            offsets = gang.blend(place.offsets(), 0)
            for lane in range(gang.width):
                combine_into(operator, dtype, place.at(offsets.extract(lane)), value.extract(lane))
        else:
            for _, address, (scalar,) in _turns(place, gang, [value]):
                _update(operator, dtype, address, scalar)


def combine_into(operator: str, dtype: DType, address: Value, operand: Value) -> Value:
    """Update elements that no other thread is using, and return the old ones. Both are in their memory type."""
    old = address.load(operand.type)
    address.store(operand if operator == "exchange" else _combined(operator, dtype, old, operand))
    return old


def _turns(place: Place, gang: Gang, operands: list[Value]) -> Iterator[tuple[Value | int, Value, list[Value]]]:
    if place.pattern.kind == "uniform":
        for lane, scalars in gang.each_active_lane(operands):
            yield lane, place.first(), scalars
    else:
        for lane, (offset, *scalars) in gang.each_active_lane([place.offsets(), *operands]):
            yield lane, place.at(offset), scalars


def _combined(operator: str, dtype: DType, old: Value, operand: Value) -> Value:
    return to_memory(compute(operator, dtype, from_memory(old, dtype), from_memory(operand, dtype)))


def _update(operator: str, dtype: DType, address: Value, operand: Value) -> Value:
    if operator == "exchange":
        return address.update("xchg", operand, _RELAXED)
    if dtype.is_integer and operator in ("add", "and", "or", "xor"):
        return address.update(operator, operand, _RELAXED)
    code = address.code
    seen = code.variable(address.load(memory_type(dtype), _RELAXED))
    with code.loop() as done:
        old = seen.get()
        new = _combined(operator, dtype, old, operand)
        # Most updates of a minimum change nothing, and then need not take the cache line from the other threads.
        code.jump_if(_bits(old, dtype).equals(_bits(new, dtype)), done)
        found, swapped = _compare_and_swap(address, dtype, old, new)
        seen.set(found)
        code.jump_if(swapped, done)
    return seen.get()


def _bits(value: Value, dtype: DType) -> Value:
    return value.convert("bitcast", f"i{dtype.bits}")


def _compare_and_swap(address: Value, dtype: DType, expected: Value, new: Value) -> tuple[Value, Value]:
    code, whole = address.code, f"i{dtype.bits}"
    instruction = f"cmpxchg {address}, {_bits(expected, dtype)}, {_bits(new, dtype)} {_RELAXED} {_RELAXED}"
    pair = code.value(f"{{{whole}, {BIT}}}", instruction)
    found = code.value(whole, f"extractvalue {pair}, 0")
    return found.convert("bitcast", memory_type(dtype)), code.value(BIT, f"extractvalue {pair}, 1")
