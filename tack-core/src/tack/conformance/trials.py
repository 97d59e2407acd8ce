"""The trials of the language's cases: a kernel agrees with plain Python, or raises the right error."""

from __future__ import annotations

import contextlib
import inspect
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from tack.conformance.case import BOTH_MODES, Arguments, Case, Outcome, Subject, Trial, leaves
from tack.conformance.data import Data
from tack.ir import DType, i32

Maker: TypeAlias = Callable[[Data], Arguments]

#: Several groups and a partial one; whole vectors and a tail; less than a vector; and nothing.
SIZES = (1031, 67, 1, 0)
#: Enough for several CPU threads, and for a second pass of a reduction.
LARGE = (100_003, *SIZES)
#: The comment on the line that an error must name.
_MARK = "# fails"


def observe(function: Callable[..., Any], arguments: Arguments) -> Outcome:
    """Call a function or a kernel, and record what it does."""
    returned = error = None
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            returned = function(*arguments)
        except Exception as raised:
            error = raised
    return Outcome(arguments, returned, printed.getvalue(), error)


@dataclass(frozen=True)
class _MadeTrial(Trial):
    make: Maker
    size: int
    modes: tuple[bool, ...]
    dtype: DType
    choice: Any

    def arguments(self, debug: bool) -> Arguments:
        return self.make(Data(self.size, self.dtype, self.choice))


@dataclass(frozen=True)
class _Agreement(_MadeTrial):
    reference: Callable[..., Any] | None
    tolerance: float
    repeats: bool

    def run(self, subject: Subject) -> None:
        with np.errstate(all="ignore"):
            want = observe(self.reference or subject.function, self.arguments(subject.debug))
        got = subject.call(self.arguments(subject.debug))
        if error := want.error or got.error:
            raise error
        when = f"at size {self.size}" + ("" if self.choice is None else f" with {self.choice}")
        _compare(subject, got, want, self.tolerance, when)
        if self.repeats:
            _compare(subject, subject.call(self.arguments(subject.debug)), got, 0, f"again {when}")


@dataclass(frozen=True)
class _Failure(_MadeTrial):
    error: type[Exception]
    patterns: Sequence[str]
    leaves_behind: Callable[..., Any] | None

    def run(self, subject: Subject) -> None:
        got = subject.call(self.arguments(subject.debug))
        _require(got.error is not None, f"no {self.error.__name__} was raised")
        if got.error and not isinstance(got.error, self.error):
            raise got.error
        lines, first = inspect.getsourcelines(subject.function)
        marked = [rf"(:|line ){first + number}\b" for number, line in enumerate(lines) if _MARK in line]
        for pattern in (*self.patterns, *marked):
            _require(bool(re.search(pattern, str(got.error))), f"the error does not match {pattern!r}: {got.error}")
        if self.leaves_behind:
            want = observe(self.leaves_behind, self.arguments(subject.debug))
            _compare(subject, got, want, 0, "after the error")


@dataclass(frozen=True)
class _Script(Trial):
    modes: tuple[bool, ...]
    calls_kernel = False

    def arguments(self, debug: bool) -> Arguments:
        return ()

    def run(self, subject: Subject) -> None:
        subject.function()


def agrees(
    make: Maker,
    sizes: Sequence[int] = SIZES,
    reference: Callable[..., Any] | None = None,
    tolerance: float = 0,
    repeats: bool = False,
    choices: Sequence[Any] = (None,),
    modes: tuple[bool, ...] = BOTH_MODES,
) -> list[_MadeTrial]:
    """Make trials in which the kernel does what its plain function does, or a `reference` where the language differs.

    There is one for each size and choice. Floats may be off by `tolerance` times their magnitude, or times 1 if that
    is more. With `repeats`, a second call must give the very same.
    """
    return [
        _Agreement(make, size, modes, i32, choice, reference, tolerance, repeats)
        for choice in choices
        for size in sizes
    ]


def nothing(*arguments: Any) -> None:
    """Stand for a call that writes nothing."""


def raises(
    error: type[Exception],
    make: Maker,
    *patterns: str,
    leaves_behind: Callable[..., Any] | None = nothing,
    modes: tuple[bool, ...] = BOTH_MODES,
    size: int = SIZES[0],
) -> list[_MadeTrial]:
    """Make a trial in which the kernel raises an error that matches the patterns, and names any line marked `# fails`.

    The arrays must end as the function `leaves_behind` would leave them, unless that is None.
    """
    return [_Failure(make, size, modes, i32, None, error, patterns, leaves_behind)]


def case(
    *trials: Maker | list[_MadeTrial],
    dtypes: Sequence[DType] = (),
    needs: tuple[str, ...] = (),
    workgroup: int | None = None,
) -> Callable[[Callable[..., Any]], list[Case]]:
    """Turn a function into a case, or one for each of `dtypes`. A bare maker of arguments stands for `agrees`."""
    listed = [trial for given in trials for trial in (agrees(given) if callable(given) else given)]

    def decorate(function: Callable[..., Any]) -> list[Case]:
        whole = Case(_name(function), function, listed, needs, workgroup)
        typed = {dtype: [replace(trial, dtype=dtype) for trial in listed] for dtype in dtypes}
        return [replace(whole, name=f"{whole.name}.{dtype}", trials=typed[dtype]) for dtype in dtypes] or [whole]

    return decorate


def script(*needs: str, modes: tuple[bool, ...] = BOTH_MODES) -> Callable[[Callable[[], None]], list[Case]]:
    """Make a case of a plain function, which runs with the device as its default, and asserts for itself.

    It is for the host's API and the library. `needs` lists the types that it uses, and perhaps "atomics".
    """
    return lambda function: [Case(_name(function), function, [_Script(modes)], needs)]


def _name(function: Callable[..., Any]) -> str:
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def _compare(subject: Subject, got: Outcome, want: Outcome, tolerance: float, when: str) -> None:
    _require(got.printed == want.printed, f"{when} it printed {got.printed[:300]!r}, not {want.printed[:300]!r}")
    same_form = _form(got.returned) == _form(want.returned)
    _require(same_form, f"{when} it returned {got.returned!r}, not {want.returned!r}")
    for number, (actual, expected) in enumerate(zip(leaves(got.returned), leaves(want.returned), strict=True)):
        if expected is not None:
            _compare_numbers(actual, expected, tolerance, f"{when} result {number}")
    names = inspect.signature(subject.function).parameters
    for name, given, wanted in zip(names, got.arguments, want.arguments, strict=False):
        for actual, expected in zip(leaves(given), leaves(wanted), strict=True):
            if isinstance(expected, np.ndarray) and expected.flags.writeable:
                _compare_numbers(actual, expected, tolerance, f"{when} {name}")
                # What lies between and around the elements of a view must not change either.
                if isinstance(expected.base, np.ndarray) and isinstance(actual.base, np.ndarray):
                    _compare_numbers(actual.base, expected.base, tolerance, f"{when} {name}.base")


def _form(returned: Any) -> Any:
    if isinstance(returned, tuple):
        return tuple(map(_form, returned))
    return returned if returned is None else np.asarray(returned).dtype.kind.replace("u", "i")


def _compare_numbers(got: Any, want: Any, tolerance: float, what: str) -> None:
    actual, expected = np.asarray(got), np.asarray(want)
    with np.errstate(all="ignore"):
        right = actual == expected
        if expected.dtype.kind == "f":
            right &= np.signbit(actual) == np.signbit(expected)
            right |= np.isnan(actual) & np.isnan(expected)
            if tolerance:
                right |= np.isfinite(expected) & (abs(actual - expected) <= tolerance * np.maximum(abs(expected), 1))
    if not right.all():
        place = tuple(np.argwhere(~right)[0].tolist())
        count = f" ({np.count_nonzero(~right)} of {right.size} are wrong)" if place else ""
        raise AssertionError(f"{what}{list(place) or ''} is {actual[place]!s}, not {expected[place]!s}{count}")


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)
