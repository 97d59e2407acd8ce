"""From LLVM IR to machine code, and from machine code to addresses in this process."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm  # type: ignore[import-untyped]

from tack_backend_cpu.machine import Machine, host_machine


class Effort(NamedTuple):
    """How hard LLVM works: the passes over its IR, and the optimization level of its code generator."""

    passes: tuple[str, ...]
    level: int


#: The backend vectorizes and hoists by itself, so these few passes match -O2 in a fraction of its time.
FOR_KERNELS = Effort(("sroa", "sccp", "simplify_cfg", "sroa", "aggressive_dce"), 2)
#: Each process that compiles anything also compiles the support library, in which no loop is hot.
FOR_SUPPORT = Effort(("sroa", "simplify_cfg"), 0)

# JITLink lays an object out in one piece, so code reaches its constants by short offsets. Windows needs the old linker.
_CONTIGUOUS = os.name != "nt"

# LLVM's objects are not thread-safe. Holding the lock across a fork keeps the child from inheriting one in use.
LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)


def compile_object(machine: Machine, source: str, effort: Effort) -> bytes:
    """Compile a module to a relocatable object."""
    with _optimized(machine, source, effort) as module:
        return bytes(_target_machine(machine, effort.level).emit_object(module))


def compile_assembly(machine: Machine, source: str) -> str:
    """Compile a module to assembly, for people."""
    with _optimized(machine, source, FOR_KERNELS) as module:
        return str(_target_machine(machine, FOR_KERNELS.level).emit_assembly(module))


@cache
def _target_machine(machine: Machine, level: int) -> llvm.TargetMachine:
    if machine.triple == host_machine().triple:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
    else:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    try:
        target = llvm.Target.from_triple(machine.triple)
    except RuntimeError:
        raise ValueError(f"this build of llvmlite cannot make code for {machine.triple}") from None
    relocation, code_model = ("pic", "small") if _CONTIGUOUS else ("default", "jitdefault")
    return target.create_target_machine(machine.cpu, machine.features, level, relocation, code_model)


@contextmanager
def _optimized(machine: Machine, source: str, effort: Effort) -> Iterator[llvm.ModuleRef]:
    # A context of its own takes the module's constants and types with it. The global one would keep them for ever.
    with LOCK, llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        target_machine = _target_machine(machine, effort.level)
        module.triple = machine.triple
        module.data_layout = str(target_machine.target_data)
        module.verify()
        _run_passes(module, target_machine, effort)
        yield module


def _run_passes(module: llvm.ModuleRef, target_machine: llvm.TargetMachine, effort: Effort) -> None:
    manager = llvm.create_new_module_pass_manager()
    try:
        for name in effort.passes:
            getattr(manager, f"add_{name}_pass")()
        options = llvm.create_pipeline_tuning_options(effort.level)
        with options, llvm.create_pass_builder(target_machine, options) as builder:
            manager.run(module, builder)
    finally:
        # llvmlite's own `close` resolves to a method that frees nothing.
        llvm.ffi.lib.LLVMPY_DisposeNewModulePassManger(manager)
        manager.detach()


class Library:
    """An object that is loaded into this process, until the library is dropped."""

    def __init__(self, code: bytes, exports: Sequence[str], imports: Mapping[str, int]) -> None:
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name, address in imports.items():
            builder.import_symbol(name, address)
        for name in exports:
            builder.export_symbol(name)
        with LOCK:
            # An engine never forgets a library that it has linked, so each gets one of its own.
            self._engine = llvm.create_lljit_compiler(
                _target_machine(host_machine(), FOR_KERNELS.level), use_jit_link=_CONTIGUOUS
            )
            self._tracker = builder.link(self._engine, "tack")
        self.addresses: dict[str, int] = {name: self._tracker[name] for name in exports}

    def keep_for_ever(self) -> None:
        """Never unload the code, even at exit: threads may still be running it."""
        self._tracker.detach()
        self._engine.detach()

    def __del__(self) -> None:
        # The tracker refers to the engine, so it must go first.
        for name in ("_tracker", "_engine"):
            if hasattr(self, name):
                getattr(self, name).__del__()
