"""An entry's arguments, which both drivers keep in the kernel from one launch to the next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tack.ir import ArrayType, Function, Module, Target, UnsupportedError, is_access
from tack.plugin import ArgumentLayout, Parameter

_POINTER_BYTES = 8


def refuse_large_arguments(target: Target, module: Module, most: int) -> None:
    """Raise UnsupportedError if a stage takes more bytes than the most. A driver would fail to build all the module."""
    for stage in module.stages:
        if (size := _bytes_of_arguments(stage)) > most:
            raise UnsupportedError(
                f"the arguments of a loop take {size:,} bytes, and {target} allows {most:,}",
                next((op.loc for op in stage.walk() if is_access(op)), None),
                "put several arrays or numbers in one array",
            )


def _bytes_of_arguments(stage: Function) -> int:
    parameters = [Parameter(param.dtype, isinstance(param.type, ArrayType)) for param in stage.params]
    return ArgumentLayout(parameters).struct.size + _POINTER_BYTES * sum(each.is_array for each in parameters)


class Arguments:
    """Sets what the dialect's entries take: each array's memory, and then one struct of scalars and offsets.

    Both setters take the argument's number first, and are called only for what has changed. An array comes as its
    memory and an offset, and each allocation's memory is an object of its own, even if its address is an old one's.
    """

    def __init__(
        self,
        parameters: Sequence[Parameter],
        set_memory: Callable[[int, Any], object],
        set_bytes: Callable[[int, bytes], object],
    ) -> None:
        self._layout = ArgumentLayout(parameters)
        self._arrays = list(enumerate(place for place, parameter in enumerate(parameters) if parameter.is_array))
        self._set_memory = set_memory
        self._set_bytes = set_bytes
        self._memories: list[Any] = [None] * len(self._arrays)
        self._bundle: bytes | None = b""

    def set(self, values: list[Any]) -> None:
        """Bring the kernel up to date. The list is used up."""
        # Each is forgotten first, so that an interruption cannot leave the kernel with what is not remembered.
        memories = self._memories
        for slot, place in self._arrays:
            memory, values[place] = values[place]
            if memory is not memories[slot]:
                memories[slot] = None
                self._set_memory(slot, memory)
                memories[slot] = memory
        bundle = self._layout.pack(values)
        if bundle != self._bundle:
            self._bundle = None
            self._set_bytes(len(memories), bundle)
            self._bundle = bundle
