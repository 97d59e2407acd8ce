"""The LLVM values that stand for each op.

An op may be needed in several forms: as one scalar, as a vector, or as a 64-bit base and stride for an address. Each
form is written when it is first asked for, but at the place where the op stands, so that it serves every later use.
A strided op thus costs no vector instruction unless something really needs its lanes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from tack.ir import Op
from tack_backend_cpu.codegen.types import register_type
from tack_backend_cpu.llvm_text import I64, Code, Lines, Value

_LINEAR = frozenset({"add", "sub", "mul", "neg", "cast"})


@dataclass(slots=True)
class _Forms:
    home: Lines
    strided: bool = False
    #: Whether the op's operands have values in this function too.
    computed_here: bool = False
    known: dict[Hashable, Value] = field(default_factory=dict)


class Values:
    """Maps ops to their forms within one function. Writing a region again replaces what its ops had."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._forms: dict[Op, _Forms] = {}

    def define(self, op: Op, value: Value, computed_here: bool = False) -> None:
        """Give a uniform op its scalar, or a varying op its vector."""
        self._forms[op] = _Forms(self._code.spot(), False, computed_here, {value.lanes: value})

    def define_index(self, index: Op, base: Value, strided: bool) -> None:
        """Give a loop's index its i64 value, which if it is strided is the first lane's."""
        known: dict[Hashable, Value] = {"base": base, "stride": self._code.constant(int(strided))}
        if not strided:
            known[1] = base.resize(register_type(index.dtype))
        self._forms[index] = _Forms(self._code.spot(), strided, False, known)

    def define_strided(self, op: Op) -> None:
        """Note the place of a strided op."""
        self._forms[op] = _Forms(self._code.spot(), strided=True, computed_here=True)

    def __contains__(self, op: Op) -> bool:
        return op.code == "const" or op in self._forms

    def derive(self, op: Op, key: Hashable, write: Callable[[], Value]) -> Value:
        """Return a value that depends on one op alone. It is written once, where that op stands."""
        if op.code == "const":
            return write()
        forms = self._forms[op]
        if key not in forms.known:
            with self._code.at(forms.home):
                forms.known[key] = write()
        return forms.known[key]

    def scalar(self, op: Op) -> Value:
        """Return a uniform op's value."""
        if op.code == "const":
            return self._code.constant(op.constant, register_type(op.dtype))
        return self._forms[op].known[1]

    def vector(self, op: Op, lanes: int) -> Value:
        """Return any op's value in every lane."""
        if op.code != "const" and self._forms[op].strided:
            return self.derive(op, lanes, lambda: self._spread(op, lanes))
        return self.derive(op, lanes, lambda: self.scalar(op).splat(lanes))

    def base(self, op: Op) -> Value:
        """Return the i64 value of a uniform integer, or of a strided one in lane 0, which need not be active."""
        if op.code == "const":
            return self._code.constant(op.constant)
        self._prepare(op, "base", self._write_base)
        return self._forms[op].known["base"]

    def stride(self, op: Op) -> Value:
        """Return the i64 stride of a strided integer."""
        if not self._is_strided(op):
            return self._code.constant(0)
        self._prepare(op, "stride", self._write_stride)
        return self._forms[op].known["stride"]

    def _is_strided(self, op: Op) -> bool:
        return op.code != "const" and self._forms[op].strided

    def _is_widened(self, op: Op) -> bool:
        """Tell whether an op is redone in 64 bits, which lets LLVM turn the addresses in a loop into running sums."""
        forms = self._forms[op]
        if forms.strided or not forms.computed_here or op.code not in _LINEAR or not op.args[0].dtype.is_integer:
            return forms.strided
        return bool(op.attrs.get("exact")) or op.dtype.bits == 64

    def _prepare(self, op: Op, key: str, write: Callable[[Op], Value]) -> None:
        """Derive a form, operands first. A stack of our own keeps a long chain of ops within Python's."""
        pending = [op]
        while pending:
            top = pending[-1]
            forms = self._forms[top]
            if key not in forms.known:
                needed = top.args if self._is_widened(top) else ()
                missing = [
                    arg
                    for arg in needed
                    if arg.code != "const"
                    and key not in self._forms[arg].known
                    and (key == "base" or self._is_strided(arg))
                ]
                if missing:
                    pending += missing
                    continue
                with self._code.at(forms.home):
                    forms.known[key] = write(top)
            pending.pop()

    def _write_base(self, op: Op) -> Value:
        if not self._is_widened(op):
            return self.scalar(op).resize(I64, op.dtype.is_signed)
        return _linear(op, [self.base(arg) for arg in op.args])

    def _write_stride(self, op: Op) -> Value:
        scales = op.code in ("mul", "shl", "shl_unchecked")
        return _linear(
            op, [self.base(arg) if scales and not self._is_strided(arg) else self.stride(arg) for arg in op.args]
        )

    def _spread(self, op: Op, lanes: int) -> Value:
        element = register_type(op.dtype)
        steps = self.stride(op).resize(element).splat(lanes) * self._code.constants(range(lanes), element)
        return self.base(op).resize(element).splat(lanes) + steps


def _linear(op: Op, operands: list[Value]) -> Value:
    if op.code in ("cast", "bitcast"):
        return operands[0]
    if op.code == "neg":
        return operands[0].like(0) - operands[0]
    return operands[0].apply(op.code.removesuffix("_unchecked"), operands[1])
