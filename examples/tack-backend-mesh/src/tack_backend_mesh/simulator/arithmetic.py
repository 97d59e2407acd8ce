"""What a lane computes. Each function takes NumPy arrays or scalars of one type."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

OPERATIONS: Mapping[str, Callable[..., Any]] = {
    "neg": np.negative,
    "not": np.invert,
    "floor": np.floor,
    "sqrt": np.sqrt,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "quot": lambda a, b: (a - np.fmod(a, b)) // b,
    "rem": np.fmod,
    # NumPy's fmin and fmax give NaN for a signalling NaN.
    "min": lambda a, b: np.where((a != a) | (b < a), b, a),
    "max": lambda a, b: np.where((a != a) | (b > a), b, a),
    "minimum": np.minimum,
    "maximum": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl_unchecked": np.left_shift,
    "shr_unchecked": np.right_shift,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "select": np.where,
    "exchange": lambda old, new: new,
}


def fold(operator: str, lanes: Any) -> Any:
    """Combine the lanes in a fixed, balanced tree, and return an array of one."""
    while len(lanes) > 1:
        half = len(lanes) // 2
        lanes = np.concatenate([OPERATIONS[operator](lanes[:half], lanes[half : 2 * half]), lanes[2 * half :]])
    return lanes
