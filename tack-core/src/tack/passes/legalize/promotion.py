"""8- and 16-bit integers in 32 bits. Each is held as the i32 or u32 of the same value."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tack.ir import DType, Function, Op, Rewriter, integer_type, parameter

#: The required ops whose result can leave a type that holds their operands.
_WRAPPING = frozenset(("add", "sub", "mul", "neg", "not", "shl_unchecked", "cast", "bitcast"))


def promote(stage: Function, dtypes: Collection[DType]) -> Function:
    """Remove some small types from a stage that has only required ops on them, and none of them in memory."""
    return _Promoter(stage, dtypes).run(stage)


class _Promoter(Rewriter):
    def __init__(self, stage: Function, dtypes: Collection[DType]) -> None:
        super().__init__()
        self._dtypes = dtypes
        self._reduced = {op.args[0] for op in stage.walk() if op.code == "reduce"}

    def rewrite_parameter(self, param: Op) -> Op:
        if param.type not in self._dtypes:
            return super().rewrite_parameter(param)
        return parameter(param.attrs["name"], self._carrier(param.dtype), param.loc)

    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.type is None or not any(value.dtype in self._dtypes for value in (op, *op.args)):
            return self.copy(op, args)
        builder, carrier = self.builder, self._carrier(op.dtype)
        if op.code == "const":
            return builder.const(op.constant, carrier)
        if op.code in ("cast", "bitcast"):
            value = builder.cast(args[0], carrier)
        else:
            value = builder.emit(op.code, *args, type=carrier, **op.attrs)
        may_wrap = (op.code in _WRAPPING and not op.attrs.get("exact")) or not self._reduced.isdisjoint(op.args)
        return self._wrapped(value, op.dtype) if may_wrap and op.type in self._dtypes else value

    def _carrier(self, dtype: DType) -> DType:
        return integer_type(32, dtype.is_signed) if dtype in self._dtypes else dtype

    def _wrapped(self, value: Op, dtype: DType) -> Op:
        binary, spare = self.builder.binary, 32 - dtype.bits
        if dtype.is_signed:
            return binary("shr_unchecked", binary("shl_unchecked", value, spare), spare)
        return binary("and", value, dtype.max)
