"""The op table: the one declaration of each op, which the verifier, the passes and the interpreter read."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tack.ir.errors import VerificationError
from tack.ir.nodes import Op
from tack.ir.types import DType, Type

Attributes: TypeAlias = Mapping[str, Any]
#: Takes the operands' types, the attributes and the type asked for. Gives the op's type, or raises VerificationError.
TypeRule: TypeAlias = Callable[[Sequence[Any], Attributes, Type | None], Type | None]


class Effect(enum.Enum):
    """What an op does besides giving a value."""

    NONE = enum.auto()  #: Nothing: equal operands give an equal value.
    DECLARES = enum.auto()  #: Makes new storage.
    READS = enum.auto()  #: Gives a value that depends on when it runs. Unused, it can go.
    WRITES = enum.auto()  #: Changes something, so it always stays, and stays in order.
    JUMPS = enum.auto()  #: Leaves its region, of which it is the last op.
    NESTS = enum.auto()  #: Runs its regions, and has their effects.


@dataclass(frozen=True)
class OpSpec:
    """The declaration of one op."""

    code: str
    summary: str
    rule: TypeRule
    effect: Effect = Effect.NONE
    #: Attributes that the op must have.
    attributes: tuple[str, ...] = ()
    regions: int = 0
    #: For a memory access, whose operands are an array, its indices, and then this many others.
    after_indices: int | None = None
    #: For an op on scalars, each combination of (operand types, result type) that it accepts.
    overloads: tuple[tuple[tuple[DType, ...], DType], ...] = ()
    #: The op on NumPy scalars. Callers silence NumPy's floating-point warnings.
    meaning: Callable[..., Any] | None = None
    #: Gives the meaning of an op that depends on its own type or attributes.
    bind_meaning: Callable[[Any, Attributes], Callable[..., Any]] | None = None
    #: For an op that is undefined on some operands: given its type and operands, whether it is defined there.
    domain: Callable[..., bool] | None = None
    #: How far a float result may be from the exact one, in units in the last place.
    ulps: float = 0
    #: Whether every backend implements it. A target lists the others that it has as `native`.
    required: bool = False


OPS: dict[str, OpSpec] = {}


def declare(code: str, summary: str, rule: TypeRule, effect: Effect = Effect.NONE, **fields: Any) -> None:
    """Add an op to the table. The arguments are `OpSpec`'s fields."""
    assert code not in OPS, f"'{code}' is declared twice"
    OPS[code] = OpSpec(code, summary, rule, effect, **fields)


def declare_scalar(
    code: str, summary: str, overloads: Sequence[tuple[tuple[DType, ...], DType]], **fields: Any
) -> None:
    """Add a pure op on scalars, whose type rule is its list of overloads."""
    results: dict[tuple[DType, ...], list[DType]] = {}
    for operands, result in overloads:
        results.setdefault(operands, []).append(result)

    def rule(operands: Sequence[Any], attrs: Attributes, asked: Type | None) -> Type:
        possible = results.get(tuple(operands), [])
        if asked is None and len(possible) == 1:
            return possible[0]
        if asked is None or asked not in possible:
            raise VerificationError(
                f"no overload takes ({', '.join(map(str, operands))}) and gives {asked or 'a value'}"
            )
        return asked

    declare(code, summary, rule, overloads=tuple(overloads), **fields)


def uniform_overloads(
    dtypes: Sequence[DType], arity: int, result: DType | None = None
) -> list[tuple[tuple[DType, ...], DType]]:
    """List the overloads of an op whose operands share a type. It gives that type too, unless `result` is set."""
    return [((dtype,) * arity, result or dtype) for dtype in dtypes]


def expect(condition: bool, complaint: str) -> None:
    """Raise VerificationError, from a type rule, unless the condition holds."""
    if not condition:
        raise VerificationError(complaint)


def is_integer(type: Type | None) -> bool:
    """Tell whether a type is a scalar integer."""
    return isinstance(type, DType) and type.is_integer


def effect(op: Op) -> Effect:
    """Return an op's declared effect."""
    return OPS[op.code].effect


def is_pure(op: Op) -> bool:
    """Tell whether an op is a function of its operands alone."""
    return OPS[op.code].effect is Effect.NONE


def is_access(op: Op) -> bool:
    """Tell whether an op reads or writes elements of the array that is its first operand."""
    return OPS[op.code].after_indices is not None


def access_indices(op: Op) -> tuple[Op, ...]:
    """Return the indices of a memory access."""
    return op.args[1 : len(op.args) - (OPS[op.code].after_indices or 0)]


def access_values(op: Op) -> tuple[Op, ...]:
    """Return the operands that follow the indices of a memory access."""
    return op.args[1 + len(access_indices(op)) :]


def meaning_of(code: str, type: Type | None, attrs: Attributes) -> Callable[..., Any] | None:
    """Return the function of NumPy scalars that an op computes, or None if it is not arithmetic."""
    spec = OPS[code]
    return spec.bind_meaning(type, attrs) if spec.bind_meaning else spec.meaning


def fold(op: Op, args: Sequence[Op]) -> Any:
    """Return the Python number that an op gives on constant operands, or None if that cannot be known now."""
    if not args or any(arg.code != "const" for arg in args):
        return None
    meaning, domain = meaning_of(op.code, op.type, op.attrs), OPS[op.code].domain
    operands = [arg.dtype(arg.constant) for arg in args]
    if meaning is None or (domain and not domain(op.type, *operands)):
        return None
    with np.errstate(all="ignore"):
        return op.dtype(meaning(*operands)).item()
