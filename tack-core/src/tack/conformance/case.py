"""What a case is: a kernel, and trials that call it and judge what happens."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import tack
from tack.conformance.stand_ins import realized
from tack.frontend.host_tensors import HostTensor
from tack.frontend.marks import is_device_object
from tack.ir import Target, as_dtype

Arguments: TypeAlias = tuple[Any, ...]

#: For `Trial.modes`.
BOTH_MODES, PLAIN_MODE, DEBUG_MODE = (False, True), (False,), (True,)


class Outcome(NamedTuple):
    """All that a call did. `arguments` are as it left them."""

    arguments: Arguments
    returned: Any
    printed: str
    error: Exception | None


class Subject(NamedTuple):
    """What a trial tries: a plain function, and a way to call its kernel on some target in some mode."""

    function: Callable[..., Any]
    call: Callable[[Arguments], Outcome]
    target: Target
    debug: bool


class Trial(ABC):
    """One call of a kernel, and what it must do."""

    #: The values of debug mode in which it applies.
    modes: tuple[bool, ...]
    #: Whether the case's function is a kernel that it calls, rather than a script that it runs.
    calls_kernel = True

    @abstractmethod
    def arguments(self, debug: bool) -> Arguments:
        """Return fresh arguments, which are equal each time."""

    @abstractmethod
    def run(self, subject: Subject) -> None:
        """Make the call, and raise AssertionError if it does the wrong thing."""


@dataclass(frozen=True)
class Case:
    """A function and its trials. Its name starts with its topic and a dot."""

    name: str
    function: Callable[..., Any]
    trials: Sequence[Trial]
    #: The capabilities that it needs, other than its arguments' types and its kernel's features.
    needs: tuple[str, ...] = ()
    #: The size of its kernel's workgroups, unless that is the default.
    workgroup: int | None = None
    #: Whether a result depends on every argument. If not, a device that lacks one's type may run the kernel anyway.
    uses_every_argument: bool = True

    @property
    def topic(self) -> str:
        """The part of the language that it tries."""
        return self.name.partition(".")[0]

    @property
    def modes(self) -> list[bool]:
        """The values of debug mode in which it has trials."""
        return sorted({mode for trial in self.trials for mode in trial.modes})

    def kernel(self) -> Any:
        """Return a new kernel of the function, which has no variants yet."""
        return tack.kernel(workgroup=self.workgroup)(self.function) if self.workgroup else tack.kernel(self.function)

    def examples(self, debug: bool = False) -> Iterator[Arguments]:
        """Yield the arguments of each call of its kernel, all in host memory. A script has none."""
        for trial in self.trials:
            if debug in trial.modes and trial.calls_kernel:
                yield realized(trial.arguments(debug), tack.device("interpreter"))

    def capabilities(self) -> set[str]:
        """Return the types of its arguments, and what else it `needs`. Every trial of a case uses the same types."""
        typed = filter(_has_type, leaves(self.trials[0].arguments(False)))
        return {*self.needs, *(as_dtype(leaf.dtype).name for leaf in typed)}


def _has_type(value: Any) -> bool:
    """Tell an argument of a fixed type from Python's own numbers, which take the kernel's, also in a vector."""
    if isinstance(value, HostTensor):
        return value.compiled_form[0] is not None
    return isinstance(value, np.ndarray | np.generic)


def leaves(value: Any) -> list[Any]:
    """List what nested tuples and objects of device classes hold."""
    items = tuple(vars(value).values()) if is_device_object(value) else value
    return [leaf for item in items for leaf in leaves(item)] if isinstance(items, tuple) else [value]
