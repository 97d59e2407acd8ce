"""`tack.inspect`: what a kernel becomes, at each step of its compilation."""

from __future__ import annotations

import types
from typing import Any

from tack.ir import Target, to_text
from tack.plugin.discovery import open_backend, setup_lock
from tack.runtime import devices
from tack.runtime.entrance import Entrance
from tack.runtime.kernel import Kernel, describe

MODES = ("ir", "source", "optimized", "binary", "report")


def inspect(
    kernel: Any, /, *args: Any, mode: str = "source", target: Target | devices.DeviceLike | None = None, **kwargs: Any
) -> Any:
    """Compile a kernel for these arguments without running it, and return text, or bytes for "binary".

    - "ir": the module that the backend is given.
    - "source": what the backend generates.
    - "optimized": what its compiler makes of that, or the source again if the backend cannot show it.
    - "binary": what the disk cache would keep.
    - "report": the kernel's lines that are vectorized, gathered, atomic, reduced, or slow for being 64 bits wide.

    A `target` such as "cuda/sm_90" needs its backend, but no device. Without one, it is the call's device.
    """
    if isinstance(kernel, types.MethodType):
        kernel, args = kernel.__func__, (kernel.__self__, *args)
    if not isinstance(kernel, Kernel):
        raise TypeError(f"inspect() takes a function decorated with @tack.kernel, not {kernel!r}")
    if mode not in MODES:
        raise ValueError(f"the mode must be one of {', '.join(map(repr, MODES))}, not {mode!r}")
    chosen = None if target is None else devices.target(target)

    def show(*arguments: Any) -> Any:
        with setup_lock:
            return _show(kernel, arguments, mode, chosen)

    return Entrance(kernel).public(show)(*args, **kwargs)


def _show(kernel: Kernel, arguments: tuple[Any, ...], mode: str, target: Target | None) -> Any:
    from tack.runtime.compiler import translate
    from tack.runtime.remarks import report

    call = describe(kernel, arguments, target)
    target = call.target
    lowered, program, _ = translate(kernel, call)
    backend, module = open_backend(target.backend), program.module
    if mode == "ir":
        return to_text(module)
    if mode == "report":
        remarks = backend.hook.tack_remarks(target=target, module=module) or ()
        return report(f"{kernel.__name__} on {target}", lowered.function, module, remarks)
    source = backend.require("tack_codegen", target=target, module=module)
    if mode == "binary":
        return backend.require("tack_compile", target=target, source=source)
    return (mode == "optimized" and backend.hook.tack_optimized(target=target, source=source)) or source
