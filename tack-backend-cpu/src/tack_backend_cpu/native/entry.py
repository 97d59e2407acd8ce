"""The C function behind every kernel's Python callable. It reads a `Plan`, so one copy serves all kernels."""

from __future__ import annotations

from tack_backend_cpu.layout import ARRAY_DATA, ARRAY_SHAPE, ENTRY, Call, Field, Guard, Kind, Origin, Plan
from tack_backend_cpu.llvm_text import BIT, F64, I32, I64, POINTER, VOID, Code, Unit, Value
from tack_backend_cpu.native.guards import (
    ACCEPT_ARGUMENTS,
    SEEN_WORDS,
    axis_stride,
    define_guards,
    object_field,
)
from tack_backend_cpu.native.signals import HOLD_GIL


def define_entry(unit: Unit) -> None:
    """Define the `METH_FASTCALL` function, whose `self` is a tuple that starts with the plan as a NumPy array."""
    define_guards(unit)
    code = unit.function(ENTRY, POINTER, [POINTER, POINTER, I64], exported=True)
    bound, arguments, count = code.parameters
    holder = code.call_external(POINTER, "PyTuple_GetItem", bound, code.constant(0))
    plan = object_field(holder, ARRAY_DATA, POINTER)
    declined = code.label()
    code.jump_if(count.differs(plan.word(Plan.LEAF_COUNT).load(I64)), declined)
    seen = _words(count * SEEN_WORDS)
    accepted = code.call(BIT, ACCEPT_ARGUMENTS, plan.word(Plan.LEAVES).load(POINTER), arguments, count, seen)
    with code.when(code.call_external(POINTER, "PyErr_Occurred").differs(0)):
        code.leave(0)
    code.jump_if(~accepted, declined)
    parameters = _parameters(plan, arguments, seen)
    check = plan.word(Plan.CHECK).load(POINTER)
    with code.when(check.differs(0)):
        code.jump_if(code.call(I32, check, parameters).differs(0), declined)
    _run(plan, parameters)
    code.enter(declined)
    answer = plan.word(Plan.NOT_IMPLEMENTED).load(POINTER)
    code.call_external(VOID, "Py_IncRef", answer)
    code.leave(answer)


def _words(count: Value) -> Value:
    return count.code.value(POINTER, f"alloca i64, {count}")


def _parameters(plan: Value, arguments: Value, seen: Value) -> Value:
    code = plan.code
    count = plan.word(Plan.PARAMETER_COUNT).load(I64)
    parameters = _words(count)
    with code.counted(0, count) as number:
        origin = plan.word(Plan.PARAMETERS).load(POINTER).word(number * len(Origin))
        leaf, field, axis = (origin.word(part).load(I64) for part in Origin)
        parameter = parameters.word(number)
        parameter.store(seen.word(leaf * SEEN_WORDS).load(I64))
        array = arguments.word(leaf).load(POINTER)
        with code.when(field.equals(Field.EXTENT)):
            parameter.store(object_field(array, ARRAY_SHAPE, POINTER).word(axis).load(I64))
        with code.when(field.equals(Field.STRIDE)):
            guard = plan.word(Plan.LEAVES).load(POINTER).word(leaf * len(Guard))
            parameter.store(axis_stride(array, axis).apply("ashr", guard.word(Guard.ITEM_SHIFT).load(I64)))
    return parameters


def _run(plan: Value, parameters: Value) -> None:
    code = plan.code
    count = plan.word(Plan.RESULT_COUNT).load(I64)
    results, call = _words(count), code.reserve(I64, len(Call))
    for field in Call:
        call.word(field).store(code.constant(0))
    stopped = code.call(I32, plan.word(Plan.MAIN).load(POINTER), parameters, results, call)
    code.call(VOID, HOLD_GIL, call)
    with code.when(stopped.differs(0)):
        code.leave(0)
    answer = code.call_external(POINTER, "PyTuple_New", count)
    with code.when(answer.equals(0)):
        code.leave(0)
    with code.counted(0, count) as number:
        item = _box(code, results.word(number), plan.word(Plan.RESULTS).load(POINTER).word(number).load(I64))
        with code.when(item.equals(0)):
            code.call_external(VOID, "Py_DecRef", answer)
            code.leave(0)
        code.call_external(I32, "PyTuple_SetItem", answer, number, item)
    code.leave(answer)


def _box(code: Code, word: Value, kind: Value) -> Value:
    item = code.variable(code.constant(0, POINTER))
    for wanted, function, type in (
        (Kind.FLOAT, "PyFloat_FromDouble", F64),
        (Kind.BOOL, "PyBool_FromLong", I64),
        (Kind.SIGNED, "PyLong_FromLongLong", I64),
        (Kind.UNSIGNED, "PyLong_FromUnsignedLongLong", I64),
    ):
        with code.when(kind.equals(wanted)):
            item.set(code.call_external(POINTER, function, word.load(type)))
    return item.get()
