"""The most that a capability promises."""

import tack
from tack.conformance.case import PLAIN_MODE
from tack.conformance.trials import agrees, case
from tack.ir import i32
from tack.ir.target import LARGE_GROUP_SIZE, LARGE_SHARED_BYTES

ROWS = LARGE_SHARED_BYTES // i32.itemsize // LARGE_GROUP_SIZE


def _from_the_far_end(x, out):
    for start in range(0, len(x), LARGE_GROUP_SIZE):
        group = slice(start, start + LARGE_GROUP_SIZE)
        out[group] = x[group][::-1] + x[group] % ROWS


@case(
    agrees(lambda d: (d.permutation(), d.out()), (LARGE_GROUP_SIZE + 67,), _from_the_far_end, modes=PLAIN_MODE),
    needs=("large_workgroups",),
    workgroup=LARGE_GROUP_SIZE,
)
def a_large_group_fills_its_shared_memory(x, out):
    for i in range(len(x)):
        tile = tack.shared(i32, (ROWS, LARGE_GROUP_SIZE))
        for row in range(ROWS):
            tile[row, tack.thread_id()] = x[i] + row
        tack.barrier()
        out[i] = tile[x[i] % ROWS, tack.group_size() - 1 - tack.thread_id()]
