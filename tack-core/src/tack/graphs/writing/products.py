"""Matrix products, with whatever is then done to each element of the result.

Every backend tiles the plain loop in registers. For a processor's caches, a large product first copies its second
operand into panels a cache line wide, each of which then serves all the rows of the first, a few at a time.
On a grid, that operand is copied only if neighbouring threads would not read neighbouring elements of it.
"""

from __future__ import annotations

from tack.graphs.fusion.values import Value
from tack.graphs.writing.rows import write_in_sequence
from tack.graphs.writing.writer import Writer, loops_over

_PANEL_BYTES, _TILE_ROWS = 64, 4
#: With fewer rows than this, the copy costs more than it saves.
_LEAST_ROWS = 24


def write_product(writer: Writer) -> None:
    """Write the loops that suit the device and the operands."""
    (product,) = writer.passes[0].reductions
    *_, row, column = [-1, *writer.kept]
    # The wide operand is the one that changes from column to column: the second, in `a @ b`.
    narrow, wide = sorted(product.operands, key=lambda operand: column in writer.axes[operand])
    is_regular = row >= 0 and column not in writer.axes[narrow] and row not in writer.axes[wide]
    if not (is_regular and writer.is_per_element(wide)) or (writer.grid and writer.runs_along(wide, column)):
        write_in_sequence(writer)
    elif writer.grid:
        _write_transposed(writer, wide)
    else:
        _write_both_ways(writer, wide, row, column)


def _write_transposed(writer: Writer, wide: Value) -> None:
    """Copy the wide operand so that its columns are innermost, and multiply by the copy."""
    (step,), (*batch, _, column) = writer.passes, writer.kept
    axes = [*(axis for axis in batch if axis in writer.axes[wide]), *writer.reduced, column]
    array = writer.scratch("transposed", wide.dtype, tuple(writer.shape[axis] for axis in axes))
    element = f"{array}[{', '.join(f'i{axis}' for axis in axes)}]"
    with writer.parallel(*axes):
        writer.compute([wide])
        writer.line(f"{element} = {writer.names[wide]}")
    with writer.parallel(*writer.kept):
        totals = writer.start(step.reductions)
        with writer.block(*loops_over(writer.reduced)):
            writer.names[wide] = writer.assign("v", element)
            writer.walk(step, totals)
        writer.names.update(totals)
        writer.store(writer.row_stores)


def _write_both_ways(writer: Writer, wide: Value, row: int, column: int) -> None:
    """Write the loops for a large product, and those for a small one."""
    width = min(_PANEL_BYTES // wide.dtype.itemsize, 32)
    is_large = writer.shape[row] >= _LEAST_ROWS and writer.shape[column] >= width
    with writer.block(f"if {writer.parameter('is_large', is_large)}"):
        packed = _write_packing(writer, wide, width, -(-writer.shape[column] // width) if is_large else 0)
        _write_tiles(writer, wide, width, packed)
    with writer.block("else"):
        write_in_sequence(writer)


def _write_packing(writer: Writer, wide: Value, width: int, count: int) -> str:
    """Copy the wide operand into `count` panels, and return its element there. The last column fills spare lanes."""
    *batch, _, column = writer.kept
    outer, inner = [axis for axis in batch if axis in writer.axes[wide]], writer.reduced
    shape = (*(writer.shape[axis] for axis in outer), count, *(writer.shape[axis] for axis in inner), width)
    panels = writer.scratch("panels", wide.dtype, shape if count else (1,) * len(shape))
    indices = [*(f"i{axis}" for axis in outer), "panel", *(f"i{axis}" for axis in inner), "lane"]
    packed = f"{panels}[{', '.join(indices)}]"
    with writer.parallel(*outer, ("panel", writer.parameter("count", count)), *inner, ("lane", str(width))):
        writer.line(f"i{column} = min(panel * {width} + lane, n{column} - 1)")
        writer.compute([wide])
        writer.line(f"{packed} = {writer.names[wide]}")
    return packed


def _write_tiles(writer: Writer, wide: Value, width: int, packed: str) -> None:
    """Multiply a few rows at a time by each panel. Past the last row or column, a tile computes but does not store."""
    (step,), (*batch, row, column) = writer.passes, writer.kept
    tiles = f"(n{row} + {_TILE_ROWS - 1}) // {_TILE_ROWS}"
    with writer.parallel(*batch, ("panel", "count"), ("tile", tiles), ("lane", str(width))):
        rows = [writer.assign("row", f"tile * {_TILE_ROWS} + {place}") for place in range(_TILE_ROWS)]
        clamped = [writer.assign("row", f"min({each}, n{row} - 1)") for each in rows]
        totals = [writer.start(step.reductions) for _ in rows]
        with writer.block(*loops_over(writer.reduced)):
            writer.names[wide] = writer.assign("v", packed)
            for index, own in zip(clamped, totals, strict=True):
                with writer.block():
                    writer.line(f"i{row} = {index}")
                    writer.walk(step, own)
        writer.line(f"i{column} = panel * {width} + lane")
        for index, own in zip(rows, totals, strict=True):
            with writer.block(f"if {index} < n{row}", f"if i{column} < n{column}"):
                writer.line(f"i{row} = {index}")
                writer.names.update(own)
                writer.store(writer.row_stores)
