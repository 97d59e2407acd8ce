"""What a case needs of a device, and when a device may refuse it."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace

import tack
from tack.analysis.features import features_used
from tack.conformance.case import Case
from tack.interpreter import make_target
from tack.ir import SCALARS, CompileError, Module, Target, UnsupportedError
from tack.plugin import hookimpl, observing

_WIDE = frozenset({"i64", "u64", "f64"})


def needed_by(case: Case) -> set[str]:
    """Return the capabilities that a case states, and the features that its kernel turns out to use."""
    needs = case.capabilities()
    if "atomics" in needs and needs & _WIDE:
        needs.add("wide_atomics")
    reader = _FeatureReader()
    target = replace(make_target(), always_checks_bounds=False)
    # Some cases are about the errors that a call raises before it gets so far.
    errors = contextlib.suppress(CompileError, TypeError, ValueError)
    with observing(reader), errors:
        for arguments in itertools.islice(case.examples(), 1):
            tack.inspect(case.kernel(), *arguments, target=target)
    return needs | reader.features


class _FeatureReader:
    """An observer that reads a module in place of the backend."""

    def __init__(self) -> None:
        self.features: set[str] = set()

    @hookimpl(tryfirst=True)
    def tack_codegen(self, module: Module) -> str:
        self.features.update(features_used(module))
        return "read"


def refused_for(error: BaseException, target: Target) -> str | None:
    """Return the undeclared capability for want of which an error refuses a kernel, if that is what it does."""
    if type(error) is UserWarning and target.narrow and "f64" not in target.capabilities and "f64" in str(error):
        return "f64"  # The kernel would run in f32, so its answers cannot be held to Python's.
    if not isinstance(error, UnsupportedError) or error.capability in (None, *target.capabilities):
        return None
    if error.location is None:
        raise AssertionError(f"a refusal should name the line that needs {error.capability}: {error}") from error
    return error.capability


def forbidden_types(case: Case, target: Target) -> set[str]:
    """Return the types of a case for which a target must refuse it, rather than run it somehow."""
    missing = case.capabilities().intersection(map(str, SCALARS)) - target.capabilities
    return missing - _WIDE if target.narrow else missing
