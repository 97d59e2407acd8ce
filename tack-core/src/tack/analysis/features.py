"""Which of the optional features (`tack.ir.target.FEATURES`) a module's stages use."""

from __future__ import annotations

from collections.abc import Iterator

from tack.ir import Function, Module, Op, access_indices, is_access, is_pure
from tack.ir.nodes import space_of
from tack.ir.types import Space

_BY_CODE = {
    "reduce": "reductions",
    "if": "branches",
    "for": "loops",
    "loop": "loops",
    "threads": "workgroups",
    "barrier": "workgroups",
}
_BY_SPACE: dict[Space | None, str] = {"local": "local_arrays", "shared": "workgroups"}
#: How a value depends on the indices of the parallel loop. The degree of a product is the sum of its factors'.
_CONSTANT, _LINEAR, _OTHER = 0, 1, 2


def features_used(module: Module) -> dict[str, Op]:
    """Return the first op that uses each feature, in stages that are not on a grid."""
    first: dict[str, Op] = {}
    reports = any(param.attrs["source"].field == "journal" for param in module.main.params)
    for stage in module.stages:
        for feature, op in _uses(stage, reports):
            first.setdefault(feature, op)
    return first


def _uses(stage: Function, reports: bool) -> Iterator[tuple[str, Op]]:
    degrees = dict.fromkeys(stage.params, _CONSTANT)
    for op in stage.walk():
        degrees[op] = _degree(op, [degrees.get(arg, _OTHER) for arg in op.args])
        if op.code == "parallel":
            degrees |= dict.fromkeys(op.regions[0].params, _LINEAR)
        if op.code in _BY_CODE:
            yield _BY_CODE[op.code], op
        elif op.code == "allocate":
            yield _BY_SPACE[space_of(op)], op
        elif is_access(op) and space_of(op.args[0]) == "global":
            if reports and op.args[0].attrs.get("name") == "journal":
                yield "reports", op
            if any(degrees.get(index, _OTHER) == _OTHER for index in access_indices(op)):
                yield "gathers", op


def _degree(op: Op, operands: list[int]) -> int:
    if not is_pure(op):
        return _OTHER
    highest = max(operands, default=_CONSTANT)
    if highest == _CONSTANT or op.code in ("add", "sub", "neg") or _keeps_integer(op):
        return highest
    if op.code == "mul" or (op.code == "shl_unchecked" and operands[1] == _CONSTANT):
        return min(sum(operands), _OTHER)
    return _OTHER


def _keeps_integer(op: Op) -> bool:
    if op.code != "cast" or not (op.dtype.is_integer and op.args[0].dtype.is_integer):
        return False
    return op.dtype.bits >= op.args[0].dtype.bits or bool(op.attrs.get("exact"))
