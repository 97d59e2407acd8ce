"""A compiled variant, loaded on its device."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tack.emit.python.loading import load_host
from tack.frontend.captures import resolve
from tack.frontend.definition import Definition
from tack.frontend.host_tensors import HostTensor
from tack.ir.signature import ArrayArgument, Leaf, ScalarArgument
from tack.plugin import Device, Entry, Launcher, Parameter
from tack.plugin.current import on_behalf_of
from tack.plugin.discovery import open_backend
from tack.runtime.adapting import renumbered
from tack.runtime.arguments import Call
from tack.runtime.build import Compiled
from tack.runtime.fingerprints import is_same, loosened
from tack.runtime.reading import python_type
from tack.runtime.reporting import Journal, with_journal
from tack.runtime.workspace import Workspace

if TYPE_CHECKING:
    from tack.runtime.auto.steering import Steering

#: How each field of a `Source` is read from a view.
_OF_VIEWS = {
    "data": "pointer",
    "extent": "layout.shape[{axis}]",
    "stride": "layout.steps[{axis}]",
    "words": "word_pointer",
    "skew": "address % 4",
}


class Loads:
    """How often launchers have been made, and on which devices. A call that made some says nothing about speed."""

    def __init__(self) -> None:
        self.count = 0
        self.devices: set[Device] = set()


loads = Loads()


class Variant:
    """The functions by which the host runs one variant of a kernel.

    `check`, `overwrites` and `main` take what `values` gives. `fast`, if there is one, takes the `needed` leaves.
    """

    def __init__(self, compiled: Compiled, call: Call) -> None:
        self.manifest = manifest = compiled.manifest
        self.captures = loosened(compiled.captures)
        self.compiled = compiled._replace(captures=self.captures)
        self.signature = call.signature
        self.device = call.device
        self.leaves: Sequence[Leaf] = self.signature.leaves
        self.written = [leaf for leaf, usage in manifest.usage.items() if usage.written]
        #: The arrays of objects whose elements the kernel never touches. They may be anywhere, and overlap anything.
        self.idle = self._arrays_apart_from(call.held, manifest.usage)
        unneeded = self._arrays_apart_from(self.idle, manifest.used_leaves)
        #: The leaves of which a launch needs anything, if only a length.
        self.needed = [leaf for leaf in range(len(self.leaves)) if leaf not in unneeded]
        self.reports_errors = any(message.error for message in manifest.messages)
        #: For a variant of the CPU, what runs its calls under the device "auto", once there has been one.
        self.steering: Steering | None = None
        self._backend = open_backend(self.device.type)
        self._workspace = Workspace(self.device)
        self._unobserved: tuple[Launcher, Launcher | None] | None = None
        self.link()
        names = [f"leaf{number}" for number in range(len(self.leaves))]
        #: Takes the leaves, which are Python numbers and views.
        self.values = _function(names, _tuple(self.value_sources(names)))
        #: Takes `main`'s results, and gives the kernel's.
        self.returned = _function(["results"], self.returned_source("results"))

    @property
    def is_linked(self) -> bool:
        """Whether `main` and `fast` were made for the observers that there are now."""
        return self.observers == self._backend.observers

    def link(self) -> None:
        """Make `main` and `fast`, which observers may wrap. Those that none has wrapped are kept to return to."""
        observers = self._backend.observers
        launchers = self._unobserved if self._unobserved and not observers else self._launchers()
        if not observers:
            self._unobserved = launchers
        self.main, self.fast = launchers
        vars(self).pop("unguarded", None)
        self.observers = observers

    def _launchers(self) -> tuple[Launcher, Launcher | None]:
        manifest = self.manifest
        stages = {stage.name: self._launcher(stage) for stage in manifest.stages}
        host = load_host(manifest.host, stages, self._workspace.scratch, self._workspace.fetch)
        self.check, self.overwrites = host.check, host.overwrites
        main = self._reporting_main(host.main or self._launcher(manifest.main))
        if self._backend.observers:
            main = on_behalf_of(manifest.main.kernel)(main)
        loads.count += 1
        loads.devices.add(self.device)
        return main, self._fast_call(guards_writes=True)

    @functools.cached_property
    def unguarded(self) -> Launcher | None:
        """Like `fast`, but it leaves to its caller whether the written arrays may be written."""
        return self._fast_call(guards_writes=False)

    def _arrays_apart_from(self, candidates: set[int], used: Iterable[int]) -> set[int]:
        """Return the candidates that are arrays, and not the same view as a used leaf or one that is no candidate."""
        firsts = {
            leaf: leaf if described.same_as is None else described.same_as
            for leaf, described in enumerate(self.leaves)
            if isinstance(described, ArrayArgument)
        }
        taken = {*used, *(first for leaf, first in firsts.items() if leaf not in candidates)}
        return {leaf for leaf, first in firsts.items() if first not in taken}

    def holds(self, definition: Definition, arguments: Sequence[Any]) -> bool:
        """Tell whether all that lowering read from the Python program is still as it was."""
        return all(is_same(resolve(path, definition, arguments), before) for path, before in self.captures.items())

    def value_sources(self, leaves: Sequence[str]) -> list[str]:
        """Write each of `main`'s arguments, given an expression for each leaf."""
        return [self._value(parameter, leaves) for parameter in self.manifest.main.parameters]

    def returned_source(self, results: str) -> str:
        """Write the kernel's return value, given the name of `main`'s results."""
        return _returned(self.manifest.returns, results)

    def _value(self, parameter: Parameter, leaves: Sequence[str]) -> str:
        assert parameter.source is not None
        field, leaf, axis = parameter.source
        if field == "journal":
            return "None"
        described = self.leaves[leaf]
        if isinstance(described, ScalarArgument):
            wanted = python_type(parameter.dtype)
            return leaves[leaf] if wanted is python_type(described.dtype) else f"{wanted.__name__}({leaves[leaf]})"
        return f"{leaves[leaf]}.{_OF_VIEWS[field].format(axis=axis)}"

    def _launcher(self, entry: Entry) -> Launcher:
        launcher: Launcher = self._backend.require(
            "tack_launch", device=self.device, binary=self.compiled.binary, entry=entry
        )
        return launcher

    def _reporting_main(self, main: Launcher) -> Launcher:
        if not self.manifest.messages:
            return main
        fields = [parameter.source and parameter.source.field for parameter in self.manifest.main.parameters]
        position = fields.index("journal")

        def run(journal: Journal, values: tuple[Any, ...]) -> Any:
            return main(*values[:position], journal.view.pointer, *values[position + 1 :])

        return with_journal(run, self.device, self.manifest.messages)

    def _fast_call(self, guards_writes: bool) -> Launcher | None:
        device, manifest = self.device, self.manifest
        if not (device.target.runs_main and device.uses_host_memory and self._backend.allows_fast_calls):
            return None
        positions = {leaf: position for position, leaf in enumerate(self.needed)}
        entry = manifest.renumbered(positions).main
        if not guards_writes:
            unmarked = (dataclasses.replace(parameter, written=False) for parameter in entry.parameters)
            entry = dataclasses.replace(entry, parameters=tuple(unmarked))
        fast: Launcher | None = self._backend.hook.tack_fast_call(
            device=device,
            binary=self.compiled.binary,
            entry=entry,
            leaves=[renumbered(self.leaves[leaf], positions) for leaf in self.needed],
        )
        if fast is None or not manifest.messages:
            return fast
        return with_journal(lambda journal, leaves: fast(*leaves, journal.view.host), device, manifest.messages)


def as_tensor(components: Sequence[Any]) -> Any:
    """Make the vector or matrix that a kernel returns."""
    return np.array(components).view(HostTensor)


def _returned(returns: Any, results: str) -> str:
    if returns is None or isinstance(returns, int):
        return "None" if returns is None else f"{results}[{returns}]"
    if isinstance(returns, dict):
        return f"tensor({_returned(returns['tensor'], results)})"
    return _tuple(_returned(item, results) for item in returns)


def _tuple(items: Iterable[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def _function(parameters: Sequence[str], expression: str) -> Callable[..., Any]:
    return _evaluated(f"lambda {', '.join(parameters)}: {expression}")


@functools.lru_cache(maxsize=256)
def _evaluated(source: str) -> Callable[..., Any]:
    function: Callable[..., Any] = eval(source, {"tensor": as_tensor})
    return function
