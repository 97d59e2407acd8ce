"""Writing LLVM IR as text, which is many times faster than building it with `llvmlite.ir`.

Types are their spellings. There are no phis: a variable is a stack slot, which LLVM then keeps in registers.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TypeAlias

BIT, I8, I32, I64, F32, F64, POINTER, VOID = "i1", "i8", "i32", "i64", "float", "double", "ptr", "void"

#: Lines of text. A list among them is a spot that is filled later.
Lines: TypeAlias = list["str | Lines"]

_ON_FLOATS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "sdiv": "fdiv"}
_FLOAT_PREDICATES = {"eq": "oeq", "ne": "une", "slt": "olt", "sle": "ole", "sgt": "ogt", "sge": "oge", "uno": "uno"}
_LIKELY = ', !prof !{!"branch_weights", i32 20, i32 1}'
_UNLIKELY = ', !prof !{!"branch_weights", i32 1, i32 100000}'


def vector_of(element: str, lanes: int) -> str:
    """Spell a vector type. One lane is a plain scalar."""
    return element if lanes == 1 else f"<{lanes} x {element}>"


@cache
def split_type(type: str) -> tuple[str, int]:
    """Return a type's element and its number of lanes."""
    if not type.startswith("<"):
        return type, 1
    lanes, _, element = type[1:-1].split()
    return element, int(lanes)


def bits_of(element: str) -> int:
    """Return the width of a scalar type."""
    return {F32: 32, F64: 64, POINTER: 64}.get(element) or int(element[1:])


def literal(number: float, element: str) -> str:
    """Spell a scalar constant. Integers wrap, and floats keep every bit."""
    if element in (F32, F64):
        return "0x" + struct.pack(">d", number).hex()
    if element == POINTER:
        return "null"
    half = 1 << (bits_of(element) - 1)
    return str((int(number) + half) % (2 * half) - half)


class Value:
    """A typed LLVM value. Its operators write instructions, treat integers as signed, and accept Python numbers."""

    __slots__ = ("code", "name", "type")

    def __init__(self, code: Code, type: str, name: str) -> None:
        self.code = code
        self.type = type
        self.name = name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def element(self) -> str:
        """The type of one lane."""
        return split_type(self.type)[0]

    @property
    def lanes(self) -> int:
        """The number of lanes, which is 1 for a scalar."""
        return split_type(self.type)[1]

    @property
    def is_constant(self) -> bool:
        """Whether it is spelt out, not computed."""
        return not self.name.startswith("%")

    def like(self, other: Operand) -> Value:
        """Turn a Python number into a constant of this value's type."""
        return other if isinstance(other, Value) else self.code.constant(other, self.type)

    def apply(self, instruction: str, other: Operand) -> Value:
        """Write a binary instruction, in its float form if this is a float."""
        if self.element in (F32, F64):
            instruction = _ON_FLOATS[instruction]
        return self.code.value(self.type, f"{instruction} {self}, {self.like(other).name}")

    def compare(self, predicate: str, other: Operand) -> Value:
        """Write a comparison, given an integer predicate. On floats all but `ne` are false for NaN."""
        test = f"fcmp {_FLOAT_PREDICATES[predicate]}" if self.element in (F32, F64) else f"icmp {predicate}"
        return self.code.value(vector_of(BIT, self.lanes), f"{test} {self}, {self.like(other).name}")

    def equals(self, other: Operand) -> Value:
        """Test for equality."""
        return self.compare("eq", other)

    def differs(self, other: Operand) -> Value:
        """Test for inequality."""
        return self.compare("ne", other)

    def select(self, chosen: Value, otherwise: Operand) -> Value:
        """Choose between two values by this condition."""
        return self.code.value(chosen.type, f"select {self}, {chosen}, {chosen.like(otherwise)}")

    def convert(self, instruction: str, element: str) -> Value:
        """Convert each lane to another type."""
        type = vector_of(element, self.lanes)
        return self if type == self.type else self.code.value(type, f"{instruction} {self} to {type}")

    def resize(self, element: str, signed: bool = True) -> Value:
        """Truncate or extend an integer."""
        narrower = bits_of(element) < bits_of(self.element)
        return self.convert("trunc" if narrower else "sext" if signed else "zext", element)

    def intrinsic(self, name: str, *others: Operand) -> Value:
        """Call an LLVM intrinsic that gives this value's type."""
        return self.code.call(self.type, f"llvm.{name}", self, *map(self.like, others))

    def freeze(self) -> Value:
        """Turn poison into some ordinary value."""
        return self.code.value(self.type, f"freeze {self}")

    def extract(self, lane: int | Value) -> Value:
        """Return one lane."""
        return self.code.value(self.element, f"extractelement {self}, {_index(lane)}")

    def insert(self, scalar: Value, lane: int) -> Value:
        """Return this vector with one lane replaced."""
        return self.code.value(self.type, f"insertelement {self}, {scalar}, i64 {lane}")

    def shuffle(self, order: Sequence[int], other: Value | None = None) -> Value:
        """Pick lanes of this vector, and of another whose lanes are numbered after them."""
        if len(order) == 1 and other is None:
            return self.extract(order[0])
        second = other or f"{self.type} poison"
        indices = self.code.constants(order, I32)
        return self.code.value(vector_of(self.element, len(order)), f"shufflevector {self}, {second}, {indices}")

    def splat(self, lanes: int) -> Value:
        """Repeat this scalar in every lane."""
        if lanes == 1:
            return self
        type = vector_of(self.type, lanes)
        if self.is_constant:
            return Value(self.code, type, f"splat ({self})")
        first = Value(self.code, type, "poison").insert(self, 0)
        return self.code.value(type, f"shufflevector {first}, {type} poison, <{lanes} x i32> zeroinitializer")

    def offset(self, type: str, index: int | Value) -> Value:
        """Move this pointer by a number of elements of a type, or by a vector of them."""
        result = vector_of(POINTER, index.lanes if isinstance(index, Value) else 1)
        return self.code.value(result, f"getelementptr {type}, {self}, {_index(index)}")

    def word(self, index: int | Value) -> Value:
        """Return the address of a 64-bit word of the record that this points to."""
        return self.offset(I64, index)

    def load(self, type: str, ordering: str | None = None) -> Value:
        """Read through this pointer, atomically if an ordering is given."""
        access = f"atomic {type}, {self} {ordering}" if ordering else f"{type}, {self}"
        return self.code.value(type, f"load {access}, align {_alignment(type)}")

    def store(self, value: Value, ordering: str | None = None) -> None:
        """Write through this pointer, atomically if an ordering is given."""
        access = f"atomic {value}, {self} {ordering}" if ordering else f"{value}, {self}"
        self.code.write(f"store {access}, align {_alignment(value.type)}")

    def update(self, operation: str, value: Value, ordering: str = "seq_cst") -> Value:
        """Change what this pointer points to in one step, and return what was there."""
        return self.code.value(value.type, f"atomicrmw {operation} {self}, {value} {ordering}")

    def __add__(self, other: Operand) -> Value:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.apply("sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.apply("sdiv", other)

    def __and__(self, other: Operand) -> Value:
        return self.apply("and", other)

    def __or__(self, other: Operand) -> Value:
        return self.apply("or", other)

    def __invert__(self) -> Value:
        return self.apply("xor", -1)

    def __lt__(self, other: Operand) -> Value:
        return self.compare("slt", other)

    def __le__(self, other: Operand) -> Value:
        return self.compare("sle", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare("sgt", other)

    def __ge__(self, other: Operand) -> Value:
        return self.compare("sge", other)


Operand: TypeAlias = Value | float


def _index(index: int | Value) -> str:
    return f"i64 {index}" if isinstance(index, int) else str(index)


def _alignment(type: str) -> int:
    return max(bits_of(split_type(type)[0]) // 8, 1)


class Variable:
    """A value that can be reassigned."""

    def __init__(self, code: Code, type: str) -> None:
        self.type = type
        self.address = code.reserve(type)

    def get(self) -> Value:
        """Return what it holds."""
        return self.address.load(self.type)

    def set(self, value: Operand) -> None:
        """Replace what it holds."""
        self.address.store(value if isinstance(value, Value) else self.address.code.constant(value, self.type))


class Code:
    """One function under construction."""

    def __init__(self, unit: Unit, name: str, result: str, parameters: Sequence[str], exported: bool) -> None:
        self.unit = unit
        self.name = name
        self.result = result
        self.parameters = [Value(self, type, f"%p{number}") for number, type in enumerate(parameters)]
        self._linkage = "" if exported else "internal "
        self._slots: Lines = []
        self._body: Lines = [self._slots]
        self._lines = self._body
        self._count = 0

    def write(self, line: str) -> None:
        """Add an instruction that gives no value."""
        self._lines.append(line)

    def value(self, type: str, instruction: str) -> Value:
        """Add an instruction, and return its value."""
        self._count += 1
        name = f"%v{self._count}"
        self._lines.append(f"{name} = {instruction}")
        return Value(self, type, name)

    def constant(self, number: float, type: str = I64) -> Value:
        """Return a constant, the same in every lane."""
        element, lanes = split_type(type)
        return Value(self, element, literal(number, element)).splat(lanes)

    def constants(self, numbers: Sequence[float], element: str) -> Value:
        """Return a constant vector."""
        lanes = ", ".join(f"{element} {literal(number, element)}" for number in numbers)
        return Value(self, vector_of(element, len(numbers)), f"<{lanes}>")

    def symbol(self, name: str) -> Value:
        """Return the address of a function or a global."""
        return Value(self, POINTER, f"@{name}")

    def call(self, result: str, function: str | Value, *arguments: Value | str) -> Value:
        """Call a function of this unit, an intrinsic, or a pointer."""
        callee = function.name if isinstance(function, Value) else f"@{function}"
        instruction = f"call {result} {callee}({', '.join(map(str, arguments))})"
        if result != VOID:
            return self.value(result, instruction)
        self.write(instruction)
        return Value(self, VOID, "")

    def call_external(self, result: str, name: str, *arguments: Value) -> Value:
        """Call a function that the loader will supply."""
        self.unit.globals[name] = f"declare {result} @{name}({', '.join(argument.type for argument in arguments)})"
        return self.call(result, name, *arguments)

    def reserve(self, type: str, count: int = 1) -> Value:
        """Return the address of stack memory that lasts for the whole call."""
        with self.at(self._slots):
            array = type if count == 1 else f"[{count} x {type}]"
            return self.value(POINTER, f"alloca {array}")

    def variable(self, initial: Value) -> Variable:
        """Declare a variable, and assign it here."""
        variable = Variable(self, initial.type)
        variable.set(initial)
        return variable

    def spot(self) -> Lines:
        """Keep this place for instructions that are added later, through `at`."""
        lines: Lines = []
        self._lines.append(lines)
        return lines

    @contextmanager
    def at(self, spot: Lines) -> Iterator[None]:
        """Write to an earlier spot for a while."""
        current, self._lines = self._lines, spot
        try:
            yield
        finally:
            self._lines = current

    def label(self) -> str:
        """Name a block that `enter` starts later."""
        self._count += 1
        return f"b{self._count}"

    def enter(self, label: str) -> None:
        """Fall through into a block."""
        self.write(f"br label %{label}\n{label}:")

    def jump(self, label: str) -> None:
        """Go to a block. What follows is unreachable, until the next `enter`."""
        self.write(f"br label %{label}\n{self.label()}:")

    def jump_if(self, condition: Value, label: str) -> None:
        """Go to a block if a condition holds, and else go on."""
        onward = self.label()
        self.write(f"br {condition}, label %{label}, label %{onward}\n{onward}:")

    def leave(self, result: Operand | None = None) -> None:
        """Return from the function."""
        if result is not None and not isinstance(result, Value):
            result = self.constant(result, self.result)
        self.write(f"ret {result or VOID}\n{self.label()}:")

    @contextmanager
    def when(self, condition: Value, rarely: bool = False) -> Iterator[None]:
        """Write code that runs only if a condition holds."""
        then, after = self.label(), self.label()
        self.write(f"br {condition}, label %{then}, label %{after}{_UNLIKELY if rarely else ''}\n{then}:")
        yield
        self.enter(after)

    def branches(self, condition: Value, usually: bool = False) -> Iterator[bool]:
        """Yield True while the caller writes the code for a true condition, and then False for the other branch."""
        then, otherwise, after = self.label(), self.label(), self.label()
        self.write(f"br {condition}, label %{then}, label %{otherwise}{_LIKELY if usually else ''}\n{then}:")
        yield True
        self.write(f"br label %{after}\n{otherwise}:")
        yield False
        self.enter(after)

    @contextmanager
    def loop(self) -> Iterator[str]:
        """Write code that repeats until it jumps to the label that this gives."""
        start, after = self.label(), self.label()
        self.enter(start)
        yield after
        self.write(f"br label %{start}\n{after}:")

    @contextmanager
    def counted(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """Write code that runs for each i64 of a range, which this gives."""
        counter = self.variable(start if isinstance(start, Value) else self.constant(start))
        with self.when(counter.get() < stop), self.loop() as after:
            index = counter.get()
            yield index
            counter.set(index + step)
            self.jump_if(counter.get() >= stop, after)

    def text(self) -> str:
        """Return the finished function. Every path through it must have left."""
        header = f"define {self._linkage}{self.result} @{self.name}({', '.join(map(str, self.parameters))}) #0 {{"
        return "\n  ".join([header, *_flatten(self._body), "unreachable"]) + "\n}"


def _flatten(lines: Lines) -> Iterable[str]:
    for line in lines:
        if isinstance(line, str):
            yield line
        elif line:
            yield from _flatten(line)


class Unit:
    """An LLVM module under construction."""

    def __init__(self, attributes: str) -> None:
        #: Declarations and constants, by name.
        self.globals: dict[str, str] = {}
        self._attributes = attributes
        self._functions: list[Code] = []

    def function(self, name: str, result: str, parameters: Sequence[str], exported: bool = False) -> Code:
        """Start a function."""
        self._functions.append(Code(self, name, result, parameters, exported))
        return self._functions[-1]

    def text(self) -> str:
        """Return the finished module."""
        functions = [function.text() for function in self._functions]
        return "\n\n".join(
            ["\n".join(self.globals.values()), *functions, f"attributes #0 = {{ {self._attributes} }}\n"]
        )
