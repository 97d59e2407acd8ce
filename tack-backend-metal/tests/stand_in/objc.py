"""Stands in for PyObjC's bridge. Each message is checked against the real bindings' metadata.

A framework's object is a `Native`, and Python's own count of references to it plays the retain count. The backend sees
only a `Proxy`. What Metal would punish with an abort, a hang or a leak raises `Fault`.
"""

import collections
import functools
import operator
import os
import platform
import threading
import weakref

from pyobjc_metadata import METADATA, PLAIN_SELECTORS

MTLSize = collections.namedtuple("MTLSize", "width height depth")

#: The results of `new...` selectors that were retained once too often.
LEAKED = []
#: How often each selector has been sent.
SENT = collections.Counter()
MACOS = tuple(map(int, os.environ.get("METAL_STAND_IN_MACOS", "15.0").split(".")))
platform.release = lambda: f"{MACOS[0] + 9}.{MACOS[1]}.0"

_registered = {}
_proxies = weakref.WeakValueDictionary()
_natives = weakref.WeakValueDictionary()
_proxies_lock = threading.RLock()
_started_in = os.getpid()


class Fault(Exception):
    """A breach of Metal's or PyObjC's rules."""


def require(condition, rule):
    if not condition:
        raise Fault(rule)


def abort(reason):
    """End the process, as Metal does where no exception could be raised."""
    os.write(2, f"Metal stand-in: {reason}\n".encode())
    os.abort()


class Native:
    """An Objective-C object. The methods that have `@message` are its selectors, spelt as PyObjC spells them."""


def message(method):
    method.is_message = True
    return method


class _Pools(threading.local):
    def __init__(self):
        self.stack = []


_pools = _Pools()


class autorelease_pool:
    def __enter__(self):
        _pools.stack.append([])

    def __exit__(self, *exception):
        _pools.stack.pop()


def autorelease(native):
    require(_pools.stack, f"a {type(native).__name__} is autoreleased with no pool in place, and leaks")
    _pools.stack[-1].append(native)
    return native


def macos_available(major, minor=0, patch=0):
    """Answer as for a Python that was built with an SDK before 11, to which every later macOS is 10.16."""
    return (major, minor) <= (10, 16)


def registerMetaDataForSelector(class_name, selector, metadata):
    require(isinstance(class_name, bytes) and isinstance(selector, bytes), "metadata is registered under bytes")
    _registered[selector.decode()] = metadata


def pyobjc_id(proxy):
    return id(proxy.native)


def objc_object(*, c_void_p):
    require(c_void_p.value in _natives, "a pointer is to no object, or to one that has been freed")
    return proxy_of(_natives[c_void_p.value])


def proxy_of(native):
    """Return the one proxy of an object."""
    with _proxies_lock:
        if (proxy := _proxies.get(id(native))) is None:
            proxy = _proxies[id(native)] = Proxy(native)
            _natives[id(native)] = native
        return proxy


class Proxy:
    def __init__(self, native):
        self.native = native

    def __getattr__(self, name):
        method = getattr(type(self.native), name, None)
        if not getattr(method, "is_message", False):
            raise AttributeError(f"'{type(self.native).__name__}' object has no attribute '{name}'")
        return functools.partial(_signature(name).send, method, self.native)


def _unsigned(value):
    require(not isinstance(value, float) and 0 <= operator.index(value) < 1 << 64, f"{value!r} is no NSUInteger")
    return operator.index(value)


def _triple(value):
    require(len(value) == 3, f"{value!r} is no struct of three integers")
    return MTLSize(*map(_unsigned, value))


def _object(value):
    require(value is None or isinstance(value, Proxy | str), f"{value!r} is no Objective-C object")
    return value.native if isinstance(value, Proxy) else value


def _plain(value):
    return _unsigned(value) if isinstance(value, int) else _object(value)


_CONVERTERS = {
    b"Q": _unsigned,
    b"q": operator.index,
    b"Z": bool,
    b"@": _object,
    b"^v": lambda value: bytes(memoryview(value)),
    b"{MTLSize=QQQ}": _triple,
    b"{MTLOrigin=QQQ}": _triple,
    None: _plain,
}


class _Signature:
    """How one selector is called. Like PyObjC's, it ignores what is registered after the first call."""

    def __init__(self, selector):
        require(selector in METADATA.selectors or selector in PLAIN_SELECTORS, f"PyObjC knows no {selector}")
        self._selector = selector
        known, ours = METADATA.selectors.get(selector, {}), _registered.get(selector)
        # The receiver and the selector are arguments 0 and 1.
        declared = [known.get("arguments", {}).get(2 + place, {}) for place in range(selector.count(":"))]
        self._types = [argument.get("type") for argument in declared]
        self._has_error = self._types[-1:] == [b"^@"]
        if self._has_error and ours:
            last = ours.get("arguments", {}).get(1 + len(declared), {})
            require(
                last.get("type_modifier") == b"o", f"the metadata of {selector} no longer says that it has an output"
            )
        # This is how releases before 13 behave: they do not know who owns the result.
        self._leaks = selector.startswith("new") and not (ours or {}).get("retval", {}).get("already_retained")

    def send(self, method, receiver, *arguments):
        require(os.getpid() == _started_in, f"a forked child sends {self._selector}")
        require(len(arguments) == len(self._types), f"{self._selector} takes {len(self._types)} arguments")
        SENT[self._selector] += 1
        if self._has_error:
            require(arguments[-1] is None, "None must be passed for an output")
            arguments = arguments[:-1]
        result = method(
            receiver, *(_CONVERTERS[kind](each) for kind, each in zip(self._types, arguments, strict=False))
        )
        if self._has_error:
            return self._result(result[0]), result[1] and proxy_of(autorelease(result[1]))
        return self._result(result)

    def _result(self, value):
        if not isinstance(value, Native):
            return value
        if self._leaks:
            LEAKED.append(value)
        return proxy_of(value)


@functools.cache
def _signature(name):
    return _Signature(name.replace("_", ":"))
