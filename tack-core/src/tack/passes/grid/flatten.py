"""A loop over whole arrays of several axes, as a loop over one axis.

That has no ragged rows and can use wide accesses. It is right only if every array's rows are as long as the loop's,
which the host decides at each launch.
"""

from __future__ import annotations

from dataclasses import replace

from tack.analysis.polynomials import ONE, Polynomial
from tack.ir import Block, Builder, Op, Rewriter, i64, is_access
from tack.passes.grid.integers import Integer
from tack.passes.grid.offsets import Offsets
from tack.passes.grid.stage import ParallelStage, SecondForm


def flatten(stage: ParallelStage) -> SecondForm | None:
    """Return the flat form of a loop that uses its indices only to walk arrays in C order."""
    offsets = Offsets(stage)
    walks = _walks(stage, offsets) if len(stage.counts) > 1 else None
    if not walks:
        return None
    builder = Builder()
    conditions = []
    total = Integer(builder, stage.counts[-1]).to(i64)
    for index, count in zip(stage.indices[-2::-1], stage.counts[-2::-1], strict=True):
        strides = dict.fromkeys(walk.slope(offsets.symbol(index)) for walk in walks)
        conditions += [builder.emit("eq", _evaluate(builder, stride, offsets), total.op) for stride in strides]
        total = Integer(builder, builder.emit("mul", total.op, builder.cast(count, i64)))
    # The last index runs over the whole loop now, and what was proved from its limit must still hold.
    applies = total <= stage.limits[-1]
    for condition in conditions:
        applies = builder.emit("and", applies, condition)
    count = total.to(stage.counts[-1].dtype).op

    rewriter = Rewriter(builder)
    rewriter.values = {index: builder.const(0, index.dtype) for index in stage.indices[:-1]}
    body = Block(stage.indices[-1:])
    with builder.into(body):
        rewriter.inline(stage.body.ops)
    before = stage.before + builder.block.freeze().ops
    flat = replace(
        stage, name=f"{stage.name}_flat", before=before, counts=(count,), limits=stage.limits[-1:], body=body.freeze()
    )
    return SecondForm(flat, applies)


def _walks(stage: ParallelStage, offsets: Offsets) -> list[Polynomial] | None:
    """Return the offsets that depend on the indices, or None if any other use does or one of them is no walk."""
    walks = []
    for op in stage.body.walk():
        for place, arg in enumerate(op.args if offsets.is_atom(op) else ()):
            if not offsets.atoms(offsets[arg]).isdisjoint(stage.indices):
                if not (is_access(op) and place == 1 and _is_walk(offsets[arg], stage, offsets)):
                    return None
                walks.append(offsets[arg])
    return walks


def _is_walk(offset: Polynomial, stage: ParallelStage, offsets: Offsets) -> bool:
    """Tell whether an offset is the sum of each index times a stride that the host knows, and of nothing else."""
    strides = [offset.slope(offsets.symbol(index)) for index in stage.indices]
    for index, stride in zip(stage.indices, strides, strict=True):
        offset -= offsets[index] * stride
    known = all(stride and offsets.atoms(stride).issubset(stage.params) for stride in strides)
    return known and strides[-1] == ONE and not offset


def _evaluate(builder: Builder, polynomial: Polynomial, offsets: Offsets) -> Op:
    total = builder.const(0, i64)
    for monomial, factor in polynomial:
        term = builder.const(factor, i64)
        for symbol in monomial:
            term = builder.emit("mul", term, builder.cast(offsets.atom(symbol), i64))
        total = builder.emit("add", total, term)
    return total
