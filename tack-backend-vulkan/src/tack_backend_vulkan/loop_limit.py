"""Catches a driver that stops loops early, as old releases of lavapipe do with no word of it.

Such a driver gives each few threads one budget of iterations for all their loops. Once that is spent, every loop ends
after one pass. No thread can count for its neighbours, so each instead ends with a loop of two passes, and reports if
that one was cut short too.
"""

from __future__ import annotations

from dataclasses import replace

from tack.ir import ArrayType, Builder, Function, Region, i32, parameter

LIMIT = 65_535
#: The words of a watch, as the host sets them. The passes are read from memory so that no compiler can count them.
CLEAR_WATCH = (0, 2)
CUT_SHORT, PASSES = range(2)


def with_loop_watch(stage: Function) -> Function:
    """Return a stage that takes a watch as one more array, or the same stage if it has no loop."""
    if not any(op.code in ("for", "loop") for op in stage.walk()):
        return stage
    watch = parameter("loop_watch", ArrayType(i32), written=True)
    builder = Builder()
    passes = builder.emit("load", watch, builder.const(PASSES, i32))
    trail = builder.emit("var", builder.const(1, i32))
    with builder.counted(passes):
        builder.emit("set", trail, builder.binary("mul", builder.emit("get", trail), 3))
    with builder.when(builder.binary("ne", builder.emit("get", trail), 3 ** CLEAR_WATCH[PASSES])):
        builder.emit("store", watch, builder.const(CUT_SHORT, i32), builder.const(1, i32))
    return replace(stage, body=Region((*stage.body.ops, *builder.block.freeze().ops), (*stage.params, watch)))


def loop_limit_error(kernel: str, driver: str) -> RuntimeError:
    """Return the error for a launch whose loops were cut short."""
    return RuntimeError(
        f"the kernel '{kernel}' did not finish, and the arrays that it writes are now invalid: this driver ({driver}) "
        f"stops a thread's loops after {LIMIT:,} iterations in all. Use a later Mesa or another device, or give each "
        f"iteration of the parallel loop less to do."
    )
