"""The functions that mean something only inside a kernel: scratch memory, workgroups and atomics."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

Arguments = ParamSpec("Arguments")


def _kernel_only(function: Callable[Arguments, Any]) -> Callable[Arguments, Any]:
    """Keep a function's signature and description, and have Python's calls of it raise."""

    @functools.wraps(function)
    def refuse(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        raise RuntimeError(f"tack.{function.__name__} works only inside a kernel")

    return refuse


@_kernel_only
def local_array(dtype: Any, size: Any) -> Any:
    """Give each iteration an array of its own, with undefined contents. The size is a constant or a tuple of them."""


@_kernel_only
def local_array_like(a: Any, size: Any) -> Any:
    """Like `local_array`, with the element type of an array."""


@_kernel_only
def shared(dtype: Any, size: Any) -> Any:
    """Give each workgroup an array, with undefined contents. The size is a constant or a tuple of them."""


@_kernel_only
def shared_like(a: Any, size: Any) -> Any:
    """Like `shared`, with the element type of an array."""


@_kernel_only
def thread_id() -> Any:
    """Give this iteration's place in its workgroup."""


@_kernel_only
def group_size() -> Any:
    """Give the number of iterations in this workgroup. The last group may have fewer than the others."""


@_kernel_only
def barrier() -> Any:
    """Wait for every iteration of the workgroup, and then see what they have written."""


@_kernel_only
def block_sum(value: Any) -> Any:
    """Give every iteration of the workgroup the sum of their values."""


@_kernel_only
def block_min(value: Any) -> Any:
    """Give every iteration of the workgroup the least of their values."""


@_kernel_only
def block_max(value: Any) -> Any:
    """Give every iteration of the workgroup the greatest of their values."""


@_kernel_only
def block_reduce(value: Any, operator: str) -> Any:
    """Give every iteration of the workgroup their values combined by one of the IR's operators. For Tack's own use."""


def _atomic(name: str, action: str) -> Callable[..., Any]:
    def atomic(a: Any, index: Any, value: Any) -> Any: ...

    atomic.__name__ = atomic.__qualname__ = f"atomic_{name}"
    atomic.__doc__ = f"In one step, {action}, and give the old element. The index is flat, a tuple or a vector."
    return _kernel_only(atomic)


atomic_add = _atomic("add", "add a value to an element")
atomic_min = _atomic("min", "lower an element to a value")
atomic_max = _atomic("max", "raise an element to a value")
atomic_and = _atomic("and", "combine a value into an element by &")
atomic_or = _atomic("or", "combine a value into an element by |")
atomic_xor = _atomic("xor", "combine a value into an element by ^")
atomic_exchange = _atomic("exchange", "replace an element")


@_kernel_only
def atomic_cas(a: Any, index: Any, old: Any, new: Any) -> Any:
    """In one step, write `new` if the element has the bits of `old`, and give the element as it was."""


@_kernel_only
def sample_image(image: Any, x: Any, y: Any, z: Any) -> Any:
    """Sample a texture's image by hardware, at coordinates in texels. For Tack's own use."""
