"""What code costs on a GPU, and how much of it the optimizations may make."""

from __future__ import annotations

from collections.abc import Iterable

from tack.ir import OPS, DType, Op, Target
from tack.ir.signature import ALIGNMENT

#: The most `weight` that the copies of a body may have in all. It bounds the time to compile, and the registers.
CODE_BUDGET = 640
#: An inner loop of constant count up to this is as good as straight code, because compilers unroll it.
SHORT_LOOP = 16
MOST_LANES = 4

_WIDE_OPS = ("load_wide", "store_wide", "pack", "lane")
_FREE_OPS = frozenset({"const", "var", "get", "set"})
_SLOW_OPS = frozenset({"div", "sqrt", "quot", "rem", "floordiv", "mod", "fmod", "remainder", "atomic_cas"})


def weight(ops: Iterable[Op], target: Target) -> int:
    """Estimate the machine instructions that ops become."""
    return sum(_weight(op, target) for op in ops)


def is_long_loop(op: Op) -> bool:
    """Tell whether an op is a loop that will stay one."""
    return op.code == "loop" or (op.code == "for" and _short_trips(op) is None)


def is_index_arithmetic(op: Op) -> bool:
    """Tell whether an op is of the kind that compilers fold into addresses."""
    return op.code in ("cast", "add", "sub", "mul") and op.dtype.is_integer


def wide_lanes(dtype: DType, target: Target) -> int:
    """Return the most elements that one access can move."""
    if dtype.is_bool or not all(target.has(code, dtype) for code in _WIDE_OPS):
        return 1
    return min(MOST_LANES, ALIGNMENT // dtype.itemsize)


def shared_bytes(dtype: DType, length: int) -> int:
    """Return the shared memory that an array takes, since each one is aligned."""
    return -(-length * dtype.itemsize // ALIGNMENT) * ALIGNMENT


def _short_trips(op: Op) -> int | None:
    trips: int | None = op.args[0].constant if op.code == "for" else None
    return trips if trips is not None and trips <= SHORT_LOOP else None


def _weight(op: Op, target: Target) -> int:
    if op.regions:
        return 1 + sum(weight(region.ops, target) for region in op.regions) * max(_short_trips(op) or 1, 1)
    if OPS[op.code].ulps or op.code in _SLOW_OPS:
        steps = 16 if OPS[op.code].ulps else 8
        return steps * (1 if target.implements(op) else 4) * (2 if op.dtype.bits == 64 else 1)
    return 0 if op.code in _FREE_OPS else 1
