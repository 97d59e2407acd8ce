"""An entry's arguments as the bytes of a C struct, which is how GPU drivers take them."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from typing import Any

from tack.ir import f32
from tack.plugin.hooks import Parameter

__all__ = ["ArgumentLayout"]


class ArgumentLayout:
    """A naturally aligned struct with a member for each parameter; an array's is a 64-bit address or offset.

    `header` is a format of the `struct` module, for members that come first.
    """

    def __init__(self, parameters: Sequence[Parameter], header: str = "") -> None:
        self._parameters = parameters
        codes = ["Q" if parameter.is_array else parameter.dtype.numpy_dtype.char for parameter in parameters]
        widest = max(codes, key=struct.calcsize, default="B")
        #: Packs the header's values and the arguments. It may raise OverflowError: see `rounded`.
        self.struct = struct.Struct(f"@{header}{''.join(codes)}0{widest}")
        #: Where each parameter starts, in bytes.
        self.offsets = [struct.calcsize(f"@{header}{''.join(codes[:n])}0{code}") for n, code in enumerate(codes)]

    def pack(self, arguments: Sequence[Any]) -> bytes:
        """Return the struct's bytes, for a layout that has no header."""
        try:
            return self.struct.pack(*arguments)
        except OverflowError:
            return self.struct.pack(*self.rounded(arguments))

    def new_frame(self) -> tuple[ctypes.Array[ctypes.c_uint64], ctypes.Array[ctypes.c_void_p]]:
        """Return memory for `struct.pack_into`, and a C array of pointers to the arguments in it."""
        memory = (ctypes.c_uint64 * -(-self.struct.size // 8))()
        addresses = [ctypes.addressof(memory) + offset for offset in self.offsets]
        return memory, (ctypes.c_void_p * len(addresses))(*addresses)

    def rounded(self, arguments: Sequence[Any]) -> list[Any]:
        """Return the arguments with each f32 rounded, so that a float too large for one packs as infinity."""
        return [
            float(f32(value)) if parameter.dtype is f32 and not parameter.is_array else value
            for parameter, value in zip(self._parameters, arguments, strict=True)
        ]
