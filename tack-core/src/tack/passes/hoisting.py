"""Moving costly functions of invariant values out of loops, before their expansions hide them among branches."""

from __future__ import annotations

from collections.abc import Sequence

from tack.ir import OPS, Function, Op, Region, Rewriter, is_pure


def hoist(function: Function) -> Function:
    """Compute `sin(angle)` and its like before any loop that would only repeat it."""
    return _Hoister().run(function) if any(map(_is_costly, function.walk())) else function


def _is_costly(op: Op) -> bool:
    return OPS[op.code].ulps > 0 or (op.code in ("fmod", "remainder", "floordiv", "mod") and op.dtype.is_float)


def _invariants(body: Region) -> list[Op]:
    """Return the costly ops of a body that do not depend on its loop, with the ops of the body that they need."""
    changing = set(body.params)
    for op in body.ops:
        if not is_pure(op) or OPS[op.code].domain or not op.args or not changing.isdisjoint(op.args):
            changing.add(op)
    wanted: set[Op] = set()
    for op in reversed(body.ops):
        if op not in changing and (op in wanted or _is_costly(op)):
            wanted.update((op, *op.args))
    return [op for op in body.ops if op in wanted]


class _Hoister(Rewriter):
    def rewrite(self, op: Op, args: Sequence[Op]) -> Op | None:
        if op.code not in ("for", "loop", "parallel", "threads"):
            return self.copy(op, args)
        body = self.region(op.regions[0]).freeze()
        early = Rewriter(self.builder)
        for inner in _invariants(body):
            # The loop may run no times, and `exact` was proved only for where the op really ran.
            attrs = {key: value for key, value in inner.attrs.items() if key != "exact"}
            operands = tuple(early.values.get(arg, arg) for arg in inner.args)
            early.values[inner] = self.builder.append(Op(inner.code, operands, attrs, (), inner.type, inner.loc))
        rest = Region(tuple(inner for inner in body.ops if inner not in early.values), body.params)
        early.inline([Op(op.code, tuple(args), op.attrs, (rest,), None, op.loc)])
        return None
