"""Numbers in SPIR-V assembly. Each keeps its exact bits, NaN included."""

from __future__ import annotations

import math
import re
import struct

_FORMATS = {32: ("<f", "<I"), 64: ("<d", "<Q")}
#: For each width, the bits of the fraction, and the exponent at which a hexadecimal float is infinity or NaN.
_LAYOUTS = {32: (23, 128), 64: (52, 1024)}
_NOT_FINITE = re.compile(r"(-?)0x1\.([0-9a-f]{13})p\+\d+")


def float_text(value: float, bits: int) -> str:
    """Spell a number that a float of this width holds."""
    if math.isfinite(value):
        # Assemblers disagree on decimal subnormals.
        return value.hex() if 0 < abs(value) < 1e-37 else repr(value)
    (pattern,) = struct.unpack("<Q", struct.pack("<d", value))
    return f"{'-' * (pattern >> 63)}0x1.{pattern % (1 << 52):013x}p+{_LAYOUTS[bits][1]}"


def float_bits(text: str, bits: int) -> int:
    """Return the bit pattern of what `float_text` spelt."""
    fraction_bits, special = _LAYOUTS[bits]
    if text.endswith(f"p+{special}") and (match := _NOT_FINITE.fullmatch(text)):
        infinity = (1 << bits - 1) - (1 << fraction_bits)
        return len(match[1]) << bits - 1 | infinity | int(match[2], 16) >> 52 - fraction_bits
    as_float, as_integer = _FORMATS[bits]
    value = float.fromhex(text) if "x" in text else float(text)
    return int(struct.unpack(as_integer, struct.pack(as_float, value))[0])
