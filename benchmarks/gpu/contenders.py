"""The ways to run a case. Each maker gives a `Contender`, or None if it has no form of that case."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import tack
from benchmarks.gpu.formulas import FORMULAS


@dataclass(frozen=True)
class Contender:
    """One implementation, with its own copy of the arguments on the device."""

    #: Queues the work. For a case that gives a number, it waits and returns that.
    call: Callable
    wait: Callable
    #: Copies the last array to the host.
    download: Callable


def upload(case, to_device, narrow=False):
    """Return a case's arguments with the arrays on a device, and the last of those. `narrow` makes numbers 32-bit."""
    convert = {np.ndarray: to_device, float: np.float32 if narrow else float, int: np.int32 if narrow else int}
    arguments = [convert[type(value)](value) for value in case.arguments]
    last = max(place for place, value in enumerate(case.arguments) if isinstance(value, np.ndarray))
    return arguments, arguments[last]


def one_thread_each(case):
    """Return the length of a case's arrays, and the grid and block that give each iteration a thread."""
    first = next(value for value in case.arguments if isinstance(value, np.ndarray))
    length = len(first)
    block = (256,) if first.ndim == 1 else (32, 8)
    return length, tuple(-(-length // threads) for threads in block), block


def with_tack(device, case):
    """Compile the kernel as it is written."""
    arguments, last = upload(case, lambda array: tack.array(array, device=device))
    return Contender(functools.partial(tack.kernel(case.function), *arguments), device.synchronize, last.numpy)


def with_cupy(case):
    """Run the array code in CuPy."""
    import cupy

    if case.name not in FORMULAS:
        return None
    arguments, last = upload(case, cupy.asarray)
    call = functools.partial(FORMULAS[case.name], cupy, *arguments)
    return Contender(call, cupy.cuda.runtime.deviceSynchronize, last.get)


def with_torch(case):
    """Run the array code in PyTorch, eagerly."""
    import torch

    if case.name not in FORMULAS:
        return None
    arguments, last = upload(case, lambda array: torch.from_numpy(array).cuda())
    call = functools.partial(FORMULAS[case.name], torch, *arguments)
    return Contender(call, torch.cuda.synchronize, lambda: last.cpu().numpy())
