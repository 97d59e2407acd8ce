"""Observers wrap a backend's hooks."""

import sys

import numpy as np
import pytest

import tack
from tack.plugin import hookimpl, observing
from tack.plugin.discovery import open_backend

LOGGER = """
log = []

@hookimpl(wrapper=True)
def tack_compile():
    log.append("compile")
    return (yield)

@hookimpl(wrapper=True)
def tack_launch(entry):
    launch = yield
    return lambda *values: log.append(entry.kernel) or launch(*values)

@hookimpl
def tack_copied(direction, size, seconds):
    assert seconds >= 0
    log.append((direction, size))
"""


def increment(x):
    for i in range(len(x)):
        x[i] += 1


def test_an_observer_sees_compiles_launches_and_copies(install):
    install("acme")
    install("logger", LOGGER, "tack.observers")
    kernel, x = tack.kernel(increment), tack.array([1, 2], device=tack.device("acme", grid=True))
    kernel(x)
    kernel(x)
    assert x.numpy().tolist() == [3, 4]
    assert sys.modules["plugin_logger"].log == [("upload", 8), "compile", "increment", "increment", ("download", 8)]


@pytest.mark.parametrize("fault", ["1 / 0", "TACK_API_VERSION = 99", "@hookimpl\ndef tack_lunch(): pass"])
def test_a_faulty_observer_is_left_out_with_a_warning(install, fault):
    install("acme")
    install("faulty", LOGGER + fault, "tack.observers")
    with pytest.warns(RuntimeWarning, match="observer 'faulty' is disabled"):
        tack.device("acme")
    assert tack.kernel(lambda: 1)() == 1
    assert not getattr(sys.modules.get("plugin_faulty"), "log", [])


@pytest.mark.skipif(not tack.device_count("cpu"), reason="needs a backend with a fast call")
def test_a_fast_call_does_not_slip_past_an_observer():
    launches = []

    class Counter:
        @hookimpl(wrapper=True)
        def tack_launch(self):
            launch = yield
            return lambda *values: launches.append(values) or launch(*values)

    kernel, x = tack.kernel(increment), np.zeros(2)
    with tack.device("cpu"), open_backend("cpu").observing("counter", Counter()):
        for _ in range(3):
            kernel(x)
    assert (len(launches), x.tolist()) == (3, [3, 3])


def test_a_block_observes_the_backends_that_open_in_it(install):
    install("early")
    install("late")
    built = []

    class Observer:
        @hookimpl
        def tack_built(self, device, kernel):
            built.append((device.type, kernel))

    def build_on(name):
        with tack.device(name):
            tack.kernel(increment)(np.zeros(2))

    build_on("early")
    with observing(observer := Observer()):
        build_on("early")
        build_on("late")
        with pytest.raises(ValueError, match="already observing"), observing(observer):
            pass
    build_on("late")
    assert built == [("early", "increment"), ("late", "increment")]
