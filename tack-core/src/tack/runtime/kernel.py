"""`@tack.kernel`: a Python function that compiles a variant for each kind of call, and remembers them."""

from __future__ import annotations

import functools
import inspect
import time
import types
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from tack.frontend.definition import Definition
from tack.frontend.marks import is_device_object
from tack.ir import CompileError, Target
from tack.ir.ops.workgroups import DEFAULT_WORKGROUP, MOST_WORKGROUP
from tack.plugin import Device
from tack.plugin.backend import observer_listeners
from tack.plugin.discovery import open_backend, setup_lock
from tack.runtime import staging
from tack.runtime.adapting import adapted
from tack.runtime.arguments import Call
from tack.runtime.build import Compiled, build, is_on_disk
from tack.runtime.entrance import Entrance, parameter_names
from tack.runtime.settings import Counters, counters
from tack.runtime.variant import Variant
from tack.runtime.warm import WarmCheck, situation_of

if TYPE_CHECKING:
    from tack.runtime.auto.steering import Steering

#: How many variants a kernel keeps loaded, and how many warm checks a call tries before it takes the general path.
MOST_VARIANTS, MOST_ROUTES = 128, 8

_UNRECOGNIZED = object()


class _Route(NamedTuple):
    """One warm check, as the function that a call enters first and as one that may be tried after it."""

    variant: Variant
    situation: object
    first: Callable[..., Any]
    later: Callable[..., Any]


class Kernel(Definition):
    """A function that runs on a device. `py_func` is the plain Python function."""

    # Each kernel has a `__call__` of its own: the latest warm check, which a call thus enters with no frame between.
    __slots__ = ("__call__",)
    __call__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], counters: Counters = counters) -> None:
        super().__init__(function)
        self._counters = counters
        self._parameters, _ = parameter_names(self.py_func)
        # Variants and routes are kept in tuples, newest first, so that threads can go through them with no lock.
        self._variants: dict[tuple[Any, ...], tuple[Variant, ...]] = {}
        self._routes: tuple[_Route, ...] = ()
        self._loaded: list[tuple[tuple[Any, ...], Variant]] = []
        self.__call__ = self._cold = Entrance(self).public(self._dispatch)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<tack.kernel {self.py_func.__qualname__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        function = self.py_func
        if self.is_importable:
            return function.__qualname__
        from tack.runtime.pickling import pickled_by_value

        names = "file_name", "file_lines", "result_types", "workgroup", "is_scheduled"
        carried = {name: getattr(self, name) for name in names}
        return _unpickle, (pickled_by_value((function, carried)),)

    def _dispatch(self, *arguments: Any) -> Any:
        """Take a call that the latest warm check did not recognize."""
        tried, routes = self.__call__, self._routes
        for route in routes:
            if route.first is not tried:
                result = route.later(*arguments)
                if result is not _UNRECOGNIZED:
                    if routes is self._routes:
                        self.__call__ = route.first
                    return result
        call = describe(self, arguments)
        variant = self._variant(call)
        if call.is_divided:
            call.choose_device(variant.idle)
            variant = variant if variant.device is call.device else self._variant(call)
        steering = self._steering(variant) if call.automatic else None
        self._make_warm(variant, call)
        return steering.run(call) if steering else staging.run(variant, call)

    def _prepare(self, *arguments: Any) -> None:
        """Compile and load what a call with these positional arguments needs, and run nothing."""
        self._variant(describe(self, arguments))

    def _steering(self, variant: Variant) -> Steering:
        if variant.steering is None:
            from tack.runtime.auto.steering import Steering

            variant.steering = Steering(variant, self._counters, self._variant_on, self._is_built_for)
        return variant.steering

    def _variant_on(self, device: Device, arguments: Sequence[Any]) -> tuple[Variant, Call]:
        with device:
            call = describe(self, arguments)
        return self._variant(call), call

    def _is_built_for(self, device: Device, arguments: Sequence[Any], looks_on_disk: bool) -> bool:
        if not looks_on_disk and not any(variant.device is device for _, variant in self._loaded):
            return False
        with device:
            call = describe(self, arguments)
        is_loaded = any(variant.holds(self, arguments) for variant in self._variants.get(call.key, ()))
        return is_loaded or (looks_on_disk and is_on_disk(self, call))

    def _variant(self, call: Call) -> Variant:
        key = call.key
        variant = self._known_variant(key, call)
        if variant is None:
            with setup_lock:
                variant = self._known_variant(key, call) or self._load(key, call)
        if not variant.is_linked:
            with setup_lock:
                variant.link()
        return variant

    def _known_variant(self, key: tuple[Any, ...], call: Call) -> Variant | None:
        for variant in self._variants.get(key, ()):
            if variant.holds(self, call.arguments):
                self._counters.variant_hit += 1
                return variant
        return None

    def _load(self, key: tuple[Any, ...], call: Call) -> Variant:
        start, compiled_before = time.perf_counter(), self._counters.compiled
        variant = Variant(self._adapted(call) or self._built(call), call)
        if variant.observers:
            open_backend(call.device.type).hook.tack_built(
                device=call.device,
                kernel=variant.manifest.main.kernel,
                origin="cache" if self._counters.compiled == compiled_before else "compiler",
                seconds=time.perf_counter() - start,
            )
        _in_use.add(self)
        self._variants[key] = (variant, *self._variants.get(key, ()))
        self._loaded.append((key, variant))
        if len(self._loaded) > MOST_VARIANTS:
            self._forget(*self._loaded.pop(0))
        return variant

    def _adapted(self, call: Call) -> Compiled | None:
        """Return the code of a variant that differs from the call's only in its objects' unused attributes."""
        for _, variant in reversed(self._loaded):
            compiled = variant.device is call.device and adapted(variant.compiled, variant.signature, call.signature)
            if compiled and variant.holds(self, call.arguments):
                self._counters.variant_hit += 1
                return compiled
        return None

    def _built(self, call: Call) -> Compiled:
        compiled = build(self, call, self._counters)
        for file, line, text in compiled.manifest.warnings:
            warnings.warn_explicit(text, UserWarning, file, line)
        return compiled

    def _forget(self, key: tuple[Any, ...], variant: Variant) -> None:
        self._variants[key] = tuple(other for other in self._variants[key] if other is not variant)
        if not self._variants[key]:
            del self._variants[key]

    def _make_warm(self, variant: Variant, call: Call) -> None:
        situation = situation_of(variant, call)
        if situation and not any(route.variant is variant and route.situation == situation for route in self._routes):
            observers = variant.observers
            check = WarmCheck(self, variant, situation, self._counters)
            route = _Route(variant, situation, check.public(self._dispatch), check.positional(_unrecognized))
            self._routes = (route, *self._routes[: MOST_ROUTES - 1])
            self.__call__ = route.first
            if observers != open_backend(variant.device.type).observers:
                self._cool()  # Another thread has just changed them.

    def _cool(self) -> None:
        """Drop the warm checks, so that the next call takes the general path."""
        self._routes, self.__call__ = (), self._cold


_in_use: weakref.WeakSet[Kernel] = weakref.WeakSet()


def _cool_all() -> None:
    """Have each kernel ask for its launchers again, since a warm check holds those of other observers."""
    with setup_lock:
        for each in _in_use:
            each._cool()


observer_listeners.append(_cool_all)


def _unrecognized(*arguments: Any) -> object:
    return _UNRECOGNIZED


@functools.lru_cache(maxsize=64)
def _unpickle(pickled: bytes) -> Kernel:
    """Return the same kernel for the same bytes. A worker gets it with each of its tasks, and should compile once."""
    import pickle

    function, carried = pickle.loads(pickled)
    unpickled = Kernel(function)
    unpickled.__setstate__(carried)
    return unpickled


def describe(kernel: Kernel, arguments: Sequence[Any], target: Target | None = None) -> Call:
    """Describe a call that has an argument for each of the kernel's parameters."""
    code = kernel.py_func.__code__
    if code.co_flags & inspect.CO_VARKEYWORDS:
        message = f"{code.co_filename}:{code.co_firstlineno}: a kernel cannot take **{kernel._parameters[-1]}"
        raise CompileError(message, hint="name each parameter")
    is_method = bool(arguments) and _is_receiver(arguments[0], kernel)
    return Call(kernel.__name__, kernel._parameters, arguments, is_method, target)


def _is_receiver(value: object, kernel: Kernel) -> bool:
    """Tell whether a value is the `self` of a method, and one that compiles in for want of a device class."""
    if "." not in kernel.py_func.__qualname__ or isinstance(value, tuple) or is_device_object(value):
        return False
    return any(vars(owner).get(kernel.__name__) is kernel for owner in type(value).__mro__)


@overload
def kernel(function: Callable[..., Any], /, *, workgroup: int = ...) -> Kernel: ...
@overload
def kernel(*, workgroup: int = ...) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Callable[..., Any] | None = None, /, *, workgroup: int = DEFAULT_WORKGROUP) -> Any:
    """Make a function a kernel. It is compiled when first called, and its outermost loops run in parallel.

    `workgroup` is the number of consecutive iterations that share scratch arrays and barriers.
    """
    if isinstance(workgroup, bool) or not hasattr(workgroup, "__index__"):
        raise TypeError(f"workgroup must be an integer, not {workgroup!r}")
    if not 1 <= workgroup <= MOST_WORKGROUP:
        raise ValueError(f"workgroup must be from 1 to {MOST_WORKGROUP}, not {workgroup}")

    def decorate(function: Callable[..., Any]) -> Kernel:
        decorated = Kernel(function)
        decorated.workgroup = int(workgroup)
        return decorated

    return decorate if function is None else decorate(function)
