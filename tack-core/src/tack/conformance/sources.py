"""Defining functions from generated source."""

from __future__ import annotations

import functools
import linecache
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import tack
from tack.frontend.intrinsics import intrinsic
from tack.ir import NUMBERS, OPS, boolean


def define(name: str, source: str) -> Callable[..., Any]:
    """Run source where the frontend can find it again, as a notebook does, and return its function `generated`.

    It sees `tack`, `np`, `inf`, `nan`, `boolean`, each other type by its name, and each scalar op as `op_CODE`.
    """
    file = f"<{name}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    names = dict(_vocabulary())
    exec(compile(source, file, "exec"), names)
    function: Callable[..., Any] = names["generated"]
    return function


@functools.cache
def _vocabulary() -> dict[str, Any]:
    operations = {f"op_{code}": intrinsic(code) for code, spec in OPS.items() if spec.overloads}
    types = {"boolean": boolean, **{dtype.name: dtype for dtype in NUMBERS}}
    return {"__name__": __name__, "tack": tack, "np": np, "inf": math.inf, "nan": math.nan, **operations, **types}
