"""Apple's Metal framework, through PyObjC, and the rules for the lifetime of its objects.

Importing this raises DriverMissing where there is no Metal.
"""

from __future__ import annotations

import ctypes
import importlib
import platform
import sys
from collections.abc import Callable
from typing import Any

from tack.plugin import DriverMissing, ForkGuard

GUARD = ForkGuard("metal")
#: By version of macOS, the version of its kernel.
_DARWIN = {13: 22, 15: 24}


def has_macos(version: int) -> bool:
    """Tell whether this is at least that macOS.

    It asks the kernel, because macOS calls itself 10.16 to a Python built with an old SDK, as conda's for x86-64 are.
    """
    return int(platform.release().partition(".")[0]) >= _DARWIN[version]


def _import_bindings() -> tuple[Any, Any]:
    try:
        bridge, framework = importlib.import_module("objc"), importlib.import_module("Metal")
    except ImportError as error:
        if sys.platform == "darwin":
            advice = f"PyObjC's bindings cannot be imported ({error}). Run: pip install pyobjc-framework-Metal"
        else:
            advice = "Metal exists only on macOS. tack.inspect(..., target='metal') gives a kernel's source anywhere."
        raise DriverMissing(advice) from None
    if not has_macos(13):
        raise DriverMissing("Tack's kernels need version 3.0 of Metal's language. Update macOS to 13 or later.")
    return bridge, framework


objc, Metal = _import_bindings()

_ERROR = {"type": b"^@", "type_modifier": b"o"}
#: The selectors whose results the caller owns. A registration replaces PyObjC's, so it repeats how pointers are passed.
OWNING_SELECTORS: dict[bytes, dict[int, Any]] = {
    b"newBufferWithLength:options:": {},
    b"newCommandQueue": {},
    b"newComputePipelineStateWithFunction:error:": {3: _ERROR},
    b"newFence": {},
    b"newFunctionWithName:": {},
    b"newLibraryWithSource:options:error:": {4: _ERROR},
    b"newTextureWithDescriptor:": {},
}

# Older releases of PyObjC retain these results once more, and so never free them. It reads this at the first call.
for _selector, _arguments in OWNING_SELECTORS.items():
    objc.registerMetaDataForSelector(
        b"NSObject", _selector, {"retval": {"type": b"@", "already_retained": True}, "arguments": _arguments}
    )

#: A `with` block that frees the temporary objects of its calls. Outside one they stay until the thread ends.
autorelease_pool: Callable[[], Any] = objc.autorelease_pool


def abandon(value: object) -> None:
    """Keep an object from ever being freed, even at exit. In a forked child, freeing would call into the driver."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


class Holder:
    """Holds one of Metal's objects, its `handle`. Queued work that uses it has a reference of its own."""

    handle: Any = None

    def __init__(self, handle: Any) -> None:
        self.handle = handle

    def release(self) -> None:
        """Let go of the object."""
        if GUARD.inherited:
            abandon(self.handle)
        elif self.handle is not None:
            with autorelease_pool():
                self.handle = None

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing, guard: ForkGuard = GUARD) -> None:
        # At exit this module may be gone already.
        if guard.inherited or not is_finalizing():
            self.release()


class Resource(Holder):
    """A buffer or a texture."""

    is_texture = False
    #: The number of the latest batch of commands that uses it.
    last_batch = 0
