"""CUDA C++ to machine code, through NVRTC, which needs no driver."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tack.ir import Target, UnsupportedError
from tack_backend_cuda.bindings import INSTALL_CUDA_12, load

nvrtc = load("nvrtc")

OPTIONS = (
    # Exact arithmetic, in which only `muladd` fuses.
    *("--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"),
    # NVRTC's own cache would repeat Tack's, and start the driver.
    "--no-cache",
    "--disable-warnings",
)
#: The first version whose assembler was seen to need no `repair` but `isolate_choices`.
SOUND_ASSEMBLER = [13, 5]


def _checked(result: tuple[Any, ...]) -> Any:
    status, *values = result
    if status:
        raise RuntimeError(f"NVRTC failed with {status.name}")
    return values[0] if len(values) == 1 else values


@functools.cache
def version() -> list[int]:
    """Return NVRTC's major and minor version."""
    try:
        return list(_checked(nvrtc.nvrtcVersion()))
    except RuntimeError as error:
        raise RuntimeError(
            "NVRTC, the CUDA compiler, cannot be loaded. Install the one that has the major version of cuda-bindings, "
            "such as pip install 'cuda-toolkit[nvrtc,nvjitlink]==13.*'"
        ) from error


@functools.cache
def capabilities() -> tuple[int, ...]:
    """Return the compute capabilities that NVRTC makes machine code for."""
    version()
    return tuple(_checked(nvrtc.nvrtcGetSupportedArchs()))


def options(target: Target) -> list[str]:
    """Return NVRTC's options for a target. The driver finishes the job for a GPU that NVRTC does not know."""
    capability = target.options["capability"]
    known = [number for number in capabilities() if number <= capability]
    if not known:
        raise UnsupportedError(
            f"NVRTC {version()[0]} no longer compiles for this GPU, an {target.architecture}", hint=INSTALL_CUDA_12
        )
    kind = "sm" if capability in known else "compute"
    return [f"--gpu-architecture={kind}_{max(known)}", *OPTIONS]


@contextmanager
def _compiled(source: str, flags: Sequence[str]) -> Iterator[Any]:
    if "tex3D" not in source:
        # Leaving out the texture functions and the runtime's API saves time, and changes no code.
        flags = [*flags, "--minimal"]
    program = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"tack.cu", 0, [], []))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [flag.encode() for flag in flags])
        if status:
            log = _output(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise RuntimeError(f"NVRTC could not compile the kernel ({status.name}):\n{log}")
        yield program
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _output(program: Any, kind: str) -> bytes:
    data = bytearray(_checked(getattr(nvrtc, f"nvrtcGet{kind}Size")(program)))
    _checked(getattr(nvrtc, f"nvrtcGet{kind}")(program, data))
    return bytes(data)


def _assembly(program: Any) -> tuple[str, bool]:
    """Return a program's PTX, and whether it had to be repaired for this version's assembler."""
    from tack.emit.ptx import isolate_choices, repair

    original = _output(program, "PTX").rstrip(b"\0").decode()
    repaired = repair(original) if version() < SOUND_ASSEMBLER else isolate_choices(original)
    return repaired, repaired != original


def _assemble(target: Target, ptx: str) -> bytes:
    """Make a cubin of PTX, which NVRTC cannot take."""
    linker = load("nvjitlink")
    flags = [f"-arch={target.architecture}", "-Xptxas=--fmad=false", "-no-cache"]
    handle = linker.create(len(flags), flags)
    try:
        text = ptx.encode() + b"\0"
        linker.add_data(handle, linker.InputType.PTX, text, len(text), "tack.ptx")
        linker.complete(handle)
        cubin = bytearray(linker.get_linked_cubin_size(handle))
        linker.get_linked_cubin(handle, cubin)
        return bytes(cubin)
    finally:
        linker.destroy(handle)


def binary(target: Target, source: str) -> bytes:
    """Return what the driver loads: a cubin, or PTX with its final zero."""
    with _compiled(source, options(target)) as program:
        ptx, is_repaired = _assembly(program)
        if target.options["capability"] not in capabilities():
            return ptx.encode() + b"\0"
        return _assemble(target, ptx) if is_repaired else _output(program, "CUBIN")


def assembly(target: Target, source: str) -> str:
    """Return the optimized PTX."""
    with _compiled(source, options(target)) as program:
        return _assembly(program)[0]
