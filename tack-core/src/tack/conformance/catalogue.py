"""The list of all cases."""

from __future__ import annotations

import fnmatch
import functools
import importlib
import pkgutil
from collections.abc import Sequence

from tack.conformance import kernels
from tack.conformance.case import Case
from tack.conformance.operations import operation_cases
from tack.conformance.random_kernels import random_case

_RANDOM_KERNELS = 12


def cases(patterns: Sequence[str] = (), shard: tuple[int, int] = (0, 1)) -> list[Case]:
    """Return the cases whose names match any of some shell patterns, or all. The shard `(k, n)` is every nth from k."""
    chosen = [case for case in _all() if any(fnmatch.fnmatchcase(case.name, wanted) for wanted in patterns or "*")]
    return chosen[shard[0] :: shard[1]]


@functools.cache
def _all() -> list[Case]:
    found = [*operation_cases(), *map(random_case, range(_RANDOM_KERNELS))]
    for module in pkgutil.iter_modules(kernels.__path__, f"{kernels.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, list):
                found += [item for item in value if isinstance(item, Case)]
    return found
