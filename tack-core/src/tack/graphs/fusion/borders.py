"""Spares the first writing of elements that are overwritten before anything reads them.

After `out = np.zeros_like(u)` or `out = u.copy()`, and `out[1:-1, 1:-1] = ...`, only the border needs the first value.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tack.graphs.nodes import Access, Block, Node
from tack.graphs.patterns import Pattern, coordinates, pattern_of

#: The widest border that is filled apart.
_WIDEST = 4

#: For each axis, how many elements come before and after the part that is meant.
Margins = list[tuple[int, int]]


def fill_only_borders(nodes: Sequence[Node]) -> list[Node]:
    """Replace each copy into a new array, whose next use overwrites all but a thin border, by copies to that."""
    untouched: dict[Block, Node] = {}
    margins: dict[Node, Margins] = {}
    for node in nodes:
        for read in node.reads:
            untouched.pop(read.block, None)
        block, pattern = node.target
        if (first := untouched.pop(block, None)) and (found := _margins(block.pattern, pattern)):
            margins[first] = found
        elif node.op == "copy" and block.role == "temporary" and pattern == block.pattern:
            untouched[block] = node
    return [part for node in nodes for part in (_borders(node, margins[node]) if node in margins else [node])]


def _margins(whole: Pattern, part: Pattern) -> Margins | None:
    corner = coordinates(whole, part.offset)
    if corner is None or part.strides != whole.strides:
        return None
    margins = [
        (start, length - start - extent) for start, length, extent in zip(corner, whole.shape, part.shape, strict=True)
    ]
    return margins if all(0 <= width <= _WIDEST for pair in margins for width in pair) else None


def _borders(node: Node, margins: Margins) -> Iterator[Node]:
    """Yield the faces along each axis in turn, less what earlier ones have covered."""
    box = [range(extent) for extent in node.target.pattern.shape]
    for axis, (before, after) in enumerate(margins):
        length = len(box[axis])
        for face, distance in _faces(length, before, after):
            cut = [*box[:axis], face, *box[axis + 1 :]]
            operands = [_cut(each, cut, axis, distance) if type(each) is Access else each for each in node.operands]
            yield replace(node, target=_cut(node.target, cut, axis, distance), operands=tuple(operands))
        box[axis] = range(before, length - after)


def _faces(length: int, before: int, after: int) -> list[tuple[range, int]]:
    """Return the ends of an axis. Two of one width go together: as the first, and the distance to the second."""
    first, last = range(before), range(length - after, length)
    faces = [(first, last.start)] if before == after else [(first, 0), (last, 0)]
    return [(face, distance) for face, distance in faces if face]


def _cut(access: Access, box: Sequence[range], axis: int, distance: int) -> Access:
    """Return a box of an access and, if the distance is not 0, the same box that much further along an axis."""
    offset, _, strides = access.pattern
    offset += sum(span.start * stride for span, stride in zip(box, strides, strict=True))
    shape = [2 if distance else 1, *map(len, box)]
    return Access(access.block, pattern_of(offset, shape, [distance * strides[axis], *strides]))
