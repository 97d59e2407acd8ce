"""What `tack.inspect` reports about a kernel's speed on the CPU."""

from __future__ import annotations

from collections.abc import Iterator

from tack.ir import Location, Module, Op
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.planning import plan_stage
from tack_backend_cpu.planning.accesses import Lanes
from tack_backend_cpu.planning.structure import LANES

_SLOW_IN_64_BITS = ("mul", "mul_hi", "quot", "rem", "to_int", "to_int_unchecked")


def remarks(machine: Machine, module: Module) -> list[tuple[Location, str]]:
    """Return each remark once, with the place that it is about."""
    loops = [
        op for stage in module.stages for op in plan_stage(machine, stage).walk() if op.code in ("parallel", LANES)
    ]
    found = (pair for loop in loops for pair in _about_loop(machine, loop))
    return list(dict.fromkeys((op.loc, text) for op, text in found if op.loc))


def _about_loop(machine: Machine, loop: Op) -> Iterator[tuple[Op, str]]:
    (body,), width = loop.regions, loop.attrs["schedule"].width
    if width > 1:
        yield loop, f"vectorized, {width} lanes"
        lanes = Lanes.of(body, width)
        yield from ((op, text) for op in body.walk() if not op.regions and (text := _about_op(machine, op, lanes)))
    elif not any(op.code == LANES for op in body.walk()):
        yield loop, "scalar: lanes would be no faster" if machine.vectors else "scalar: vectors are off"


def _about_op(machine: Machine, op: Op, lanes: Lanes) -> str | None:
    if op.code in ("load", "store") and not lanes.is_vector_wise(op):
        return "gathered" if op.code == "load" else "scattered"
    if lanes.uniformity.of(op).kind == "varying" and op.code in _SLOW_IN_64_BITS:
        wide = op.dtype.is_integer and op.dtype.bits == 64
        return "slow 64-bit arithmetic" if wide and not machine.has_mask_registers else None
    return None
