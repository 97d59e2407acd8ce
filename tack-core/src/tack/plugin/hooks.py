"""The plugin contract: every hook that a backend implements, in the order in which the core calls them.

A backend is a module named by an entry point in the group `tack.backends`; the entry point's name is its device type.
The module sets `TACK_API_VERSION` to the `API_VERSION` that it was written for, and marks its hooks with `hookimpl`.
An observer, in the group `tack.observers`, wraps the same hooks to time, log or decorate them.

    opening a device:  tack_devices
    no device at hand: tack_target
    a new variant:     tack_cache_target -> (on a cache miss: tack_codegen -> tack_compile) -> tack_launch
                       -> tack_fast_call -> tack_built
    a warm call:       no hook
    a copy:            tack_copied

`tack.plugin.observing` adds an observer for the length of a block. Variants that are already loaded then pass through
`tack_launch` and `tack_fast_call` again, so that it can wrap their launchers too.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pluggy

from tack.ir import DType, Module, Target
from tack.ir.signature import Leaf, Source

if TYPE_CHECKING:
    from tack.plugin.device import Device

API_VERSION = 1

hookspec = pluggy.HookspecMarker("tack")
hookimpl = pluggy.HookimplMarker("tack")

Launcher: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class Parameter:
    """One parameter of an entry: a scalar, or a pointer to elements of `dtype`."""

    dtype: DType
    is_array: bool = False
    written: bool = False
    #: For a parameter of `main`, where it comes from.
    source: Source | None = None


@dataclass(frozen=True)
class Entry:
    """A function of a compiled module, described without its IR, which a disk-cache hit does not have."""

    #: The kernel's name, for people.
    kernel: str
    #: The IR function's name. `tack.emit.entry_symbol` spells it for a compiler.
    name: str
    parameters: tuple[Parameter, ...]
    workgroup: tuple[int, int, int] | None = None
    results: tuple[DType, ...] = ()


class Hooks:
    """The hook specifications. The first four, `tack_compile` and `tack_launch` are required."""

    @hookspec(firstresult=True)
    def tack_devices(self, options: Mapping[str, Any]) -> Sequence[Device] | None:
        """Return the devices present, in order of index. `options` are the keywords of `tack.device`.

        Raise `DriverMissing` if there is no driver, and TypeError for an unknown option. Keep it cheap: set a device
        up on its first use.
        """

    @hookspec(firstresult=True)
    def tack_target(self, architecture: str | None, options: Mapping[str, Any]) -> Target | None:
        """Return the target for hardware that may be absent. Raise ValueError for an unknown architecture."""

    @hookspec(firstresult=True)
    def tack_cache_target(self, target: Target) -> Any:
        """Return JSON data that changes whenever the same IR would compile differently.

        The core already keys its cache on the target's fields and on the backend's own source files. Add the rest:
        the compiler's version and options.
        """

    @hookspec(firstresult=True)
    def tack_codegen(self, target: Target, module: Module) -> str | None:
        """Return the source of a verified, legalized module, with an entry for each stage."""

    @hookspec(firstresult=True)
    def tack_compile(self, target: Target, source: str) -> bytes | None:
        """Return the compiled form of the source, which the disk cache may keep for another process."""

    @hookspec(firstresult=True)
    def tack_launch(self, device: Device, binary: bytes, entry: Entry) -> Launcher | None:
        """Return a callable that launches an entry. It is asked for each entry of a variant, when that loads.

        The callable takes the counts of groups in x, y and z if the entry has a workgroup, and then the parameters: a
        Python bool, int or float for a scalar, and what `Buffer.pointer` gave for an array. A float for an f32 may
        still need rounding, to infinity if it is too large. It may return before the work is done, and may be called
        from any thread. It keeps the loaded code alive, and frees it when it is dropped.

        For a target that `runs_main`, the only entry asked for is `main`. Its callable does not run `check`, and
        returns a tuple of the entry's results as Python numbers.
        """

    @hookspec(firstresult=True)
    def tack_fast_call(self, device: Device, binary: bytes, entry: Entry, leaves: Sequence[Leaf]) -> Launcher | None:
        """Optionally, for a target that `runs_main`, return a callable that does a whole warm call in native code.

        It takes an argument for each of `leaves`: a NumPy array, or a scalar whose type the core has checked. One that
        is not `python` comes as a NumPy scalar or as a Python number that the type holds.

        It returns NotImplemented, having done nothing, unless each array and Python int is just as `leaves` describes
        it, each array that `entry` marks as written is writable and its bytes lie apart from every other's (other than
        the same view's), and `check` passes. Otherwise it runs `main` and returns what `tack_launch`'s callable would.
        If `main` takes a journal, that follows the leaves, as a NumPy array.

        For arrays that interleave, the core asks again with none marked as written, and tests them itself.
        """

    @hookspec(firstresult=True)
    def tack_optimized(self, target: Target, source: str) -> str | None:
        """Optionally, return what the compiler makes of the source, as text, for `tack.inspect`."""

    @hookspec(firstresult=True)
    def tack_remarks(self, target: Target, module: Module) -> Sequence[tuple[Any, str]] | None:
        """Optionally, return pairs of a `Location` and a remark, such as "vectorized", for `tack.inspect`'s report."""

    @hookspec
    def tack_built(self, device: Device, kernel: str, origin: Literal["compiler", "cache"], seconds: float) -> None:
        """For observers: a variant is now loaded. The seconds include the frontend, the passes and the driver."""

    @hookspec
    def tack_copied(
        self, device: Device, direction: Literal["upload", "download"], size: int, seconds: float, kernel: str | None
    ) -> None:
        """For observers: `size` bytes were copied to or from a device, for a call of a kernel or graph or for none."""
