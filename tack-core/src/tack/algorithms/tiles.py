"""What the algorithms share on a GPU, where a workgroup takes a *tile* of consecutive elements."""

from __future__ import annotations

from typing import Any

from tack.frontend.definition import func
from tack.frontend.kernel_only import barrier, shared_like, thread_id
from tack.ir.ops.workgroups import DEFAULT_WORKGROUP

THREADS = DEFAULT_WORKGROUP
PER_THREAD = 16
TILE = THREADS * PER_THREAD
#: The length of a shared array that holds a tile by `padded` positions.
PADDED_TILE = TILE + THREADS


@func
def padded(position: Any) -> Any:
    """Leave a gap after each thread's run, so that threads that walk their own runs use different memory banks."""
    return position + position // PER_THREAD


@func
def _add_up_run(values: Any, run: Any, start: Any, inclusive: bool) -> Any:
    total = start
    for k in range(PER_THREAD):
        place = run * (PER_THREAD + 1) + k
        before, total = total, total + values[place]
        values[place] = total if inclusive else before
    return total


@func
def scan_tile(tile: Any, inclusive: bool) -> Any:
    """Scan each thread's run of a padded tile, and give the sum of all the runs before this thread's."""
    thread, zero = thread_id(), tile.dtype(0)
    totals = shared_like(tile, THREADS + THREADS // PER_THREAD)
    row_totals = shared_like(tile, THREADS // PER_THREAD)
    totals[padded(thread)] = _add_up_run(tile, thread, zero, inclusive)
    barrier()
    if thread < len(row_totals):
        row_totals[thread] = _add_up_run(totals, thread, zero, False)
    barrier()
    before = zero
    for row in range(len(row_totals) - 1):
        before += row_totals[row] if row < thread // PER_THREAD else zero
    return before + totals[padded(thread)]
