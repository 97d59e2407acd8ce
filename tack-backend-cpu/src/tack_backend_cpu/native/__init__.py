"""The support library that all kernels share: the thread pool, and the entry through which Python calls a kernel.

It is generated as LLVM IR like a kernel, so that installing the backend needs no C compiler.
"""

from __future__ import annotations

from functools import cache

from tack_backend_cpu.compiler import FOR_SUPPORT, compile_object
from tack_backend_cpu.llvm_text import Unit
from tack_backend_cpu.machine import Machine
from tack_backend_cpu.native.entry import define_entry
from tack_backend_cpu.native.pool import define_pool
from tack_backend_cpu.native.signals import define_signals


@cache
def support_object(machine: Machine) -> bytes:
    """Compile the library, once in a process."""
    unit = Unit(machine.function_attributes)
    define_signals(unit)
    define_pool(unit, machine)
    define_entry(unit)
    return compile_object(machine, unit.text(), FOR_SUPPORT)
