"""Running one case on one device."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, Literal

import numpy as np

import tack
from tack.conformance.capabilities import forbidden_types, refused_for
from tack.conformance.case import Arguments, Case, Outcome, Subject, Trial
from tack.conformance.stand_ins import Tensors, realized
from tack.conformance.trials import observe
from tack.ir import UnsupportedError
from tack.plugin import Device, hookimpl, observing


def check(case: Case, device: Device | str, debug: bool = False) -> Literal["passed", "refused"]:
    """Run a case's trials in one mode, and raise AssertionError, or whatever the kernel raised, if one fails.

    If the case needs a capability that the device does not declare, it must be refused clearly instead.
    """
    return "refused" if judge(case, tack.device(device), debug) else "passed"


def judge(case: Case, device: Device, debug: bool) -> str | None:
    """Do as `check` does, but return the capability for want of which the case was refused, or None if it passed."""
    trials = [trial for trial in case.trials if debug in trial.modes]
    if not trials:
        raise ValueError(f"{case.name} has no trial with debug={debug}")
    witness = _Witness()
    try:
        with device, _debug_mode(debug), observing(witness):
            _run(case, trials, device, debug)
    except (UnsupportedError, UserWarning) as error:
        if lacked := refused_for(error, device.target):
            return lacked
        raise
    if case.uses_every_argument and (forbidden := forbidden_types(case, device.target)):
        raise AssertionError(f"the device does not declare {' or '.join(sorted(forbidden))}, yet it refused nothing")
    # A script need run no kernel.
    if witness.devices - {device} or (trials[0].calls_kernel and not witness.devices):
        raise AssertionError(f"{case.name} should have run on {device}, but ran on {witness.devices or 'another'}")
    return None


def _run(case: Case, trials: Sequence[Trial], device: Device, debug: bool) -> None:
    call = functools.partial(_call, case.kernel() if trials[0].calls_kernel else case.function, device)
    subject = Subject(case.function, call, device.target, debug)
    for trial in trials:
        trial.run(subject)
    if len(trials) > 1:
        trials[1].run(subject._replace(call=functools.partial(_on_device_arrays, call, device)))


class _Witness:
    """An observer that notes the devices on which any backend runs code, and lets only the core refuse a kernel."""

    def __init__(self) -> None:
        self.devices: set[Device] = set()

    @hookimpl(wrapper=True)
    def tack_launch(self, device: Device) -> Generator[None, Any, Any]:
        self.devices.add(device)
        return (yield)

    # Without this, the runtime would keep to the slower calls that an observer of launches can see.
    tack_fast_call = tack_launch

    @hookimpl(wrapper=True)
    def tack_codegen(self) -> Generator[None, Any, Any]:
        try:
            return (yield)
        except UnsupportedError as error:
            complaint = "a false capability: the target declares all that this kernel needs, yet the backend refused it"
            raise AssertionError(f"{complaint}: {error}") from error

    tack_compile = tack_codegen


@contextlib.contextmanager
def _debug_mode(debug: bool) -> Iterator[None]:
    before = tack.get_debug()
    tack.set_debug(debug)
    try:
        with warnings.catch_warnings(action="error"):
            yield
    finally:
        tack.set_debug(before)


def _call(kernel: Callable[..., Any], device: Device, arguments: Arguments) -> Outcome:
    real = realized(arguments, device)
    outcome = observe(kernel, real)
    if outcome.error and refused_for(outcome.error, device.target):
        raise outcome.error
    for argument, used in zip(arguments, real, strict=True):
        if isinstance(argument, Tensors):
            argument.view(np.ndarray)[...] = used.numpy()
    return outcome._replace(arguments=arguments)


def _on_device_arrays(call: Callable[[Arguments], Outcome], device: Device, arguments: Arguments) -> Outcome:
    """Call a kernel with a Tack array in place of each NumPy array that is no view and has none."""
    hosts = [argument for argument in arguments if isinstance(argument, np.ndarray)]
    viewed = {id(array.base) for array in hosts}
    plain = {id(array): array for array in hosts if array.flags.carray and array.base is None}
    moved = {key: tack.array(array, device=device) for key, array in plain.items() if key not in viewed}
    outcome = call(tuple(moved.get(id(argument), argument) for argument in arguments))
    for key, array in moved.items():
        plain[key][...] = array.numpy()
    return outcome._replace(arguments=arguments)
