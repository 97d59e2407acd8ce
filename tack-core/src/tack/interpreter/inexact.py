"""What the interpreter does to floats when it plays a device whose arithmetic falls short of IEEE 754."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np


def flushed(value: Any) -> Any:
    """Return a NumPy float, or a zero of its sign if it is denormal."""
    return value * 0 if abs(value) < np.finfo(value.dtype).tiny else value


def disturbed(value: Any, ulps: int) -> Any:
    """Move a NumPy float by up to some units in the last place. The same float always moves the same way."""
    if not np.isfinite(value) or value == 0:
        return value
    bits = int(value.view(f"u{value.itemsize}"))
    steps = round((zlib.crc32(value.tobytes()) % 255 / 127 - 1) * ulps)
    moved = np.array((bits + steps) % (1 << 8 * value.itemsize), f"u{value.itemsize}").view(value.dtype)[()]
    return moved if np.isfinite(moved) and np.sign(moved) == np.sign(value) else value
