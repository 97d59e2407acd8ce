"""Tack's CPU backend: vectorized, threaded code through LLVM.

The hooks import the code generator only when they need it, so a process that hits the disk cache never does.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import llvmlite  # type: ignore[import-untyped]

from tack.ir import Location, Module, Target
from tack.ir.signature import Leaf
from tack.plugin.device import Device, DriverMissing
from tack.plugin.hooks import Entry, Launcher, hookimpl
from tack_backend_cpu import binary as binaries
from tack_backend_cpu import calls, compiler
from tack_backend_cpu.device import CpuDevice
from tack_backend_cpu.layout import HEADER_BYTES
from tack_backend_cpu.machine import Machine, host_machine, make_target

TACK_API_VERSION = 1

__all__ = ["TACK_API_VERSION"]


def _target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    unknown = sorted(set(options) - {"architecture", "without"})
    if unknown:
        raise TypeError(f"the cpu device has no option {unknown[0]!r}; its options are 'architecture' and 'without'")
    name = architecture or options.get("architecture") or os.environ.get("TACK_CPU_ARCHITECTURE") or "host"
    return make_target(name, options.get("without", ()))


@hookimpl
def tack_devices(options: Mapping[str, Any]) -> Sequence[Device]:
    """Return the one CPU device.

    The option `architecture` holds it to fewer instructions than the host has. `without` lists ops that the core
    should expand, although they are native.
    """
    if not (host_machine().is_x86 or host_machine().is_arm) or sys.byteorder != "little":
        raise DriverMissing(f"tack-backend-cpu runs on x86-64 and AArch64, but this is {host_machine().triple}")
    if host_machine().is_arm and "windows" in host_machine().triple:
        # LLVM aborts the process there, on the kind of object that llvmlite can load.
        raise DriverMissing("tack-backend-cpu does not run on Windows on ARM; an x86-64 Python may run it in emulation")
    target = _target(None, options)
    if not host_machine().runs(Machine.of(target)):
        raise ValueError(f"this processor ({host_machine().cpu}) cannot run code for {target}")
    return [CpuDevice(0, host_machine().cpu, target)]


@hookimpl
def tack_target(architecture: str | None, options: Mapping[str, Any]) -> Target:
    """Return the target of the host, or of a processor that need not be here."""
    return _target(architecture, options)


@hookimpl
def tack_cache_target(target: Target) -> Any:
    """Name the compiler, its options, and the one fact about Python that the support library compiles in."""
    return [llvmlite.__version__, repr(compiler.FOR_KERNELS), repr(compiler.FOR_SUPPORT), HEADER_BYTES]


@hookimpl
def tack_codegen(target: Target, module: Module) -> str:
    """Return LLVM IR."""
    from tack_backend_cpu.codegen import generate

    return generate(Machine.of(target), module)


@hookimpl
def tack_compile(target: Target, source: str) -> bytes:
    """Return the objects of the kernel and of the support library."""
    from tack_backend_cpu.native import support_object

    machine = Machine.of(target)
    return binaries.pack(support_object(machine), compiler.compile_object(machine, source, compiler.FOR_KERNELS))


@hookimpl
def tack_launch(device: Device, binary: bytes, entry: Entry) -> Launcher:
    """Return the callable of `main`."""
    return calls.launcher(binary, entry)


@hookimpl
def tack_fast_call(device: Device, binary: bytes, entry: Entry, leaves: Sequence[Leaf]) -> Launcher:
    """Return the callable that does a whole warm call natively."""
    return calls.fast_call(binary, entry, leaves)


@hookimpl
def tack_optimized(target: Target, source: str) -> str:
    """Return the assembly."""
    return compiler.compile_assembly(Machine.of(target), source)


@hookimpl
def tack_remarks(target: Target, module: Module) -> Sequence[tuple[Location, str]]:
    """Say which loops run in vector lanes, and what is slow in them."""
    from tack_backend_cpu.planning.remarks import remarks

    return remarks(Machine.of(target), module)
