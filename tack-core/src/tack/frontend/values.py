"""What an expression stands for while it is lowered. Only scalars and memory reach the IR.

Each kind of value says what Python's syntax does to it. The methods of `Value` itself refuse.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from tack.ir import DType, Op
from tack.ir.journal import escaped

if TYPE_CHECKING:
    from tack.frontend.context import Context


class Value:
    """Something that a name can hold."""

    #: What to suggest when it stands where a number should.
    arithmetic_hint: ClassVar[str | None] = None
    #: Whether a number that meets it stands for each of its parts.
    broadcasts: ClassVar[bool] = False
    #: Whether it holds ops other than through its parts, which no merge could carry.
    stays_in_region: ClassVar[bool] = False
    #: Whether it must be consumed where it is written, and so cannot be given a name.
    is_single_use: ClassVar[bool] = False

    def describe(self) -> str:
        """Name this value's type for an error message, with its article."""
        raise NotImplementedError

    def attribute(self, cx: Context, name: str) -> Value:
        """Lower `self.name`."""
        raise cx.error(f"{self.describe()} has no attribute '{name}' in a kernel")

    def item(self, cx: Context, index: Value) -> Value:
        """Lower `self[index]`."""
        raise cx.error(f"{self.describe()} cannot be indexed")

    def with_attribute(self, cx: Context, name: str, value: Value) -> Value | None:
        """Lower `self.name = value`. Give what replaces this value, or None if the change went to memory."""
        raise cx.error(f"a kernel cannot assign to an attribute of {self.describe()}", "keep what changes in an array")

    def with_item(self, cx: Context, index: Value, value: Value) -> Value | None:
        """Lower `self[index] = value`. Give what replaces this value, or None if the change went to memory."""
        raise cx.error(f"a kernel cannot assign to an item of {self.describe()}")

    def length(self, cx: Context) -> Value:
        """Lower `len(self)`."""
        raise cx.error(f"{self.describe()} has no length, and cannot be iterated or unpacked")

    def elements(self, cx: Context) -> Sequence[Value] | None:
        """Return what iterating gives, if the number of items is known now."""
        return None

    def call(self, cx: Context, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        """Lower a call."""
        raise cx.error(f"{self.describe()} cannot be called")

    def loaded(self, cx: Context) -> Value:
        """Read this value from memory, if it is an element of an array."""
        return self

    @property
    def parts(self) -> tuple[Value, ...]:
        """The values inside this one, which may differ between the paths that reach a merge."""
        return ()

    @property
    def form(self) -> object:
        """All but the parts. It must be the same on every path that reaches a merge."""
        return self

    @property
    def subject(self) -> object:
        """For a function, an object or a generator, what tells it from others. Numbers and arrays have None."""
        return None

    def with_parts(self, parts: Sequence[Value]) -> Value:
        """Return a value of the same form."""
        return self

    def map(self, function: Callable[[Value], Value]) -> Value:
        """Replace each innermost part."""
        parts = self.parts
        return self.with_parts([part.map(function) for part in parts]) if parts else function(self)


@dataclass(frozen=True, eq=False)
class Literal(Value):
    """A Python bool, int or float that is known now. It is weak: it takes the type of what it meets."""

    value: bool | int | float

    def describe(self) -> str:
        """Name the Python type."""
        return with_article(type(self.value).__name__)

    @property
    def form(self) -> object:
        """The spelling, which tells 1 from 1.0 and 0.0 from -0.0."""
        return repr(self.value) if isinstance(self.value, float) else (type(self.value), self.value)


@dataclass(frozen=True)
class Kind(Value):
    """The type of a run-time number. In a layout it marks a part that differs between paths.

    A weak i64 is a Python int, which becomes u64 where it meets one. A weak f64 is a choice among float literals.
    """

    dtype: DType
    weak: bool = False

    def describe(self) -> str:
        """Name the type."""
        return "a bool" if self.dtype.is_bool else f"{'a' if self.dtype.name[0] == 'u' else 'an'} {self.dtype}"


@dataclass(frozen=True)
class Scalar(Value):
    """A number of a definite type."""

    op: Op
    weak: bool = False
    #: Whether it is a product that has no name yet, so that an addition may fuse with it.
    fusable: bool = False

    @property
    def kind(self) -> Kind:
        """Its type."""
        return Kind(self.op.dtype, self.weak)

    def describe(self) -> str:
        """Name the type."""
        return self.kind.describe()


@dataclass(frozen=True)
class Unusable(Value):
    """What a name holds when reading it is an error. `reason` follows the name in the message."""

    reason: str
    hint: str

    def describe(self) -> str:
        """Say that there is no value."""
        return "nothing"


@dataclass(frozen=True)
class Guarded(Value):
    """What a name holds after a loop that assigns it but may not have run: a value, if `bound` is true."""

    value: Value
    bound: Value

    def describe(self) -> str:
        """Describe the value."""
        return self.value.describe()

    @property
    def parts(self) -> tuple[Value, ...]:
        """The value, and whether there is one."""
        return self.value, self.bound

    @property
    def form(self) -> object:
        """Nothing but its being guarded."""
        return None

    def with_parts(self, parts: Sequence[Value]) -> Value:
        """Replace the value, and whether there is one."""
        return Guarded(*parts)


@dataclass(frozen=True)
class Text(Value):
    """A string, as a template for `str.format` and the numbers that go into it."""

    template: str
    values: tuple[Op, ...] = ()
    stays_in_region = True

    @classmethod
    def plain(cls, text: str) -> Text:
        """Make the text that has no numbers in it."""
        return cls(escaped(text))

    def __add__(self, other: Text) -> Text:
        return replace(self, template=self.template + other.template, values=self.values + other.values)

    def describe(self) -> str:
        """Say that it is a string."""
        return "a string"


@dataclass(frozen=True)
class Slice(Value):
    """`start:stop:step`, with None for what is left out."""

    start: Value | None
    stop: Value | None
    step: Value | None
    stays_in_region = True

    def describe(self) -> str:
        """Say that it is a slice."""
        return "a slice"


class _Nothing(Value):
    def describe(self) -> str:
        return "None"


NONE: Value = _Nothing()


def known(value: Value | None) -> Any:
    """Return the Python number that a value is known to be, or None."""
    if isinstance(value, Literal):
        return value.value
    return value.op.constant if isinstance(value, Scalar) else None


def same(first: Value, second: Value) -> bool:
    """Tell whether two values are sure to be equal and of one type."""
    if first is second:
        return True
    alike = type(first) is type(second) and first.form == second.form
    return alike and all(same(*pair) for pair in zip(first.parts, second.parts, strict=True))


def with_article(noun: str) -> str:
    """Put "a" or "an" before a noun."""
    return f"{'an' if noun.startswith((*'aeioAEIO', 'nd')) else 'a'} {noun}"
