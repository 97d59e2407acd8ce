"""The methods of vectors and matrices."""

from __future__ import annotations

import functools

from tack.frontend.arithmetic import binary
from tack.frontend.context import Context
from tack.frontend.tensors import Tensor, shape_of
from tack.frontend.values import Value


def matrix_product(cx: Context, left: Value, right: Value) -> Value:
    """Lower `left @ right`, for matrices and vectors."""
    if not (isinstance(left, Tensor) and isinstance(right, Tensor)) or left.shape[-1] != right.shape[0]:
        raise cx.error(f"'@' cannot combine {left.describe()} and {right.describe()}")
    if len(left.shape) == 2:
        return Tensor(tuple(matrix_product(cx, row, right) for row in left.items))
    if len(shape_of(right)) == 2:
        columns = zip(*(row.parts for row in right.items), strict=True)
        return Tensor(tuple(matrix_product(cx, left, Tensor(column)) for column in columns))
    products = (binary(cx, "mul", *pair) for pair in zip(left.items, right.items, strict=True))
    return functools.reduce(functools.partial(binary, cx, "add"), products)
