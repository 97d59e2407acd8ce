"""Running the Python source that was written from IR functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tack.ir import SCALARS, DType, meaning_of


class Host(NamedTuple):
    """A kernel's host functions. `check` is None if it checks nothing, and `main` if the device runs that."""

    main: Callable[..., tuple[Any, ...]] | None
    check: Callable[..., object] | None
    overwrites: Callable[..., tuple[bool, ...]]


def load_host(
    source: str,
    launchers: Mapping[str, Callable[..., Any]] | None = None,
    scratch: Callable[[int, int], Any] | None = None,
    fetch: Callable[[Any, int, DType], Any] | None = None,
) -> Host:
    """Load what `host_source` wrote, with a launcher for the name of each stage.

    `scratch(slot, size)` gives a `Buffer` of that many bytes, and `fetch(buffer, offset, dtype)` the number at a byte.
    """
    names = load(source, {"launchers": launchers, "scratch": scratch, "fetch": fetch})
    return Host(names.get("main"), names.get("check"), names["overwrites"])


def load(source: str, bindings: Mapping[str, Any]) -> dict[str, Any]:
    """Run written source with some more names bound, and return its globals."""
    names = {**_SUPPORT, **bindings}
    exec(compile(source, "<tack>", "exec"), names)
    return names


def _meaning(code: str, operands: tuple[DType, ...], result: DType, attrs: Mapping[str, Any]) -> Callable[..., Any]:
    """Adapt the op table's meaning, which is on NumPy scalars, to the values of written source."""
    function = meaning_of(code, result, attrs)
    assert function is not None, f"'{code}' is not arithmetic"
    types = [dtype.numpy_dtype.type for dtype in operands]
    convert = result.numpy_dtype.type if result.is_float else bool if result.is_bool else int
    if all(dtype.is_float for dtype in operands):
        return lambda *values: convert(function(*values))
    return lambda *values: convert(function(*[type(value) for type, value in zip(types, values, strict=True)]))


_SUPPORT: dict[str, Any] = {
    **{f"type_{dtype}": dtype for dtype in SCALARS},
    "f32": np.float32,
    "f64": np.float64,
    "inf": float("inf"),
    "nan": float("nan"),
    "errstate": np.errstate,
    "meaning": _meaning,
}
