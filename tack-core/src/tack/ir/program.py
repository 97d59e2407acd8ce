"""What the passes make of a kernel: the module for the backend, and what the runtime needs to call it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from tack.ir.errors import Location
from tack.ir.journal import Message
from tack.ir.nodes import Function, Module


class Usage(NamedTuple):
    """Whether a kernel may read and may write an array. An atomic does both."""

    read: bool
    written: bool


@dataclass(frozen=True)
class Program:
    """One variant of a kernel, ready for codegen."""

    module: Module
    #: The module's `check` before it was legalized, for the host to run and word its errors.
    check: Function
    #: Takes `main`'s parameters. For each key of `usage` in turn, gives whether the call is sure to overwrite all of
    #: that array without reading it, so that a device need not be sent its contents.
    overwrites: Function
    #: By leaf, for the arrays that the kernel accesses. A leaf that is the `same_as` another has no entry.
    usage: dict[int, Usage]
    #: What the journal's records mean. Without any, `main` takes no journal.
    messages: tuple[Message, ...]
    #: What to tell the user about this target, and of which line.
    warnings: tuple[tuple[Location, str], ...] = ()
