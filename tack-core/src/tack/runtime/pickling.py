"""Pickles a kernel's or a graph's function by value. Only what does that imports this, since cloudpickle is large."""

from __future__ import annotations

import io
from collections.abc import Callable
from types import CodeType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the file name of all code. Cloudpickle leaves it out, and errors must name it."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is CodeType:
            return _code_in, (value.co_filename, *self.dispatch_table[CodeType](value))
        return super().reducer_override(value)


def _code_in(file: str, make: Callable[..., CodeType], arguments: tuple[Any, ...]) -> CodeType:
    return make(*arguments).replace(co_filename=file)


def pickled_by_value(value: object) -> bytes:
    """Return bytes for `pickle.loads`, which hold the code of each function that another process could not import."""
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()
