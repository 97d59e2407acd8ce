"""The report of `tack.inspect`: what became of each line that matters for speed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from tack.ir import DType, Function, Location, Module, Op, walk
from tack.ir.ops.memory import ATOMIC_OPS

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_DIVISIONS = ("quot", "rem", "floordiv", "mod")
_SLOW = "slow 64-bit arithmetic"


def report(title: str, lowered: Function, module: Module, from_backend: Iterable[tuple[Location | None, str]]) -> str:
    """Return a line of text for each line of source on which the core or the backend has a remark."""
    lines: dict[tuple[str, int, str], dict[str, None]] = {}
    for location, remark in (*from_backend, *_core_remarks(lowered, module)):
        places = [place for place in location.chain() if not place.file.startswith(_PACKAGE)] if location else []
        if places:
            lines.setdefault((places[-1].file, places[-1].line, places[-1].text.strip()), {})[remark] = None
    rows = [
        f"{os.path.basename(file)}:{line}: {text}    # {', '.join(remarks)}"
        for (file, line, text), remarks in sorted(lines.items())
    ]
    return "\n".join([title, *(rows or ["no remarks"])]) + "\n"


def _core_remarks(lowered: Function, module: Module) -> Iterator[tuple[Location | None, str]]:
    # A grid's stages have no `reduce` ops left, so those are read from the frontend's function.
    yield from ((op.loc, "reduced") for op in lowered.walk() if op.code == "reduce")
    for op in (op for stage in module.stages for op in _repeated(stage)):
        if op.code in ATOMIC_OPS:
            yield op.loc, "atomic"
        elif _is_slow(op):
            yield op.loc, _SLOW


def _repeated(stage: Function) -> Iterator[Op]:
    """Yield the ops that run once per iteration or thread, rather than once per launch."""
    if stage.workgroup:
        return stage.walk()
    return (inner for op in stage.body.ops if op.regions for inner in walk(op))


def _is_slow(op: Op) -> bool:
    """Tell whether an op is one that most vector units and GPUs have for 32-bit integers only."""
    types = [value.type for value in (op, *op.args) if isinstance(value.type, DType)]
    if not any(dtype.is_integer and dtype.bits == 64 for dtype in types):
        return False
    return op.code in _DIVISIONS or (op.code in ("cast", "to_int") and any(dtype.is_float for dtype in types))
