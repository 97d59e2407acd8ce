"""Made-up GPUs, which run on the interpreter's grid, and a clock that only the tests move."""

import dataclasses
import types

import pytest

import tack
from tack import interpreter
from tack.interpreter.device import InterpreterDevice
from tack.plugin import DriverMissing, discovery, hookimpl
from tack.plugin.current import Current
from tack.runtime.auto import chooser, gpus

VARIABLES = ("TACK_DEVICE", "TACK_NO_GPU", "TACK_FORCE_GPU", "TACK_GPU_BACKEND", "TACK_DISPATCH_VERBOSE")
HOST = {"operations_per_second": 1e11, "memory_bytes_per_second": 2e10, "thread_operations_per_second": 5e9}
GPU = {"is_gpu": True, "operations_per_second": 2e13, "memory_bytes_per_second": 1e12}


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    """Leaves the process with the CPU as its only backend, and gives a function that adds a GPU's."""
    if not tack.device_count("cpu"):
        pytest.skip("there is no cpu device")
    for name, value in HOST.items():
        monkeypatch.setattr(tack.device("cpu"), name, value)
    listed = discovery.entry_points
    monkeypatch.setattr(discovery, "entry_points", lambda group: {"cpu": ""} if "backends" in group else listed(group))
    monkeypatch.setattr(discovery, "_opened", {"cpu": discovery.open_backend("cpu")})
    monkeypatch.setattr(discovery, "_registered", {})
    monkeypatch.setattr(Current, "device", None)
    monkeypatch.setattr(gpus, "_inherited", set())
    for variable in VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    gpus._automatic.cache_clear()

    def install(name="acme", count=1, target=(), **attributes):
        @hookimpl
        def tack_devices():
            if not count:
                raise DriverMissing("it is made up")
            made = dataclasses.replace(interpreter.make_target(**{"grid": True, **dict(target)}), backend=name)
            devices = [InterpreterDevice(made) for _ in range(count)]
            for index, device in enumerate(devices):
                vars(device).update(GPU | attributes, index=index)
            return devices

        hooks = ("tack_target", "tack_cache_target", "tack_codegen", "tack_compile", "tack_launch")
        plugin = types.ModuleType(name)
        vars(plugin).update({hook: getattr(interpreter, hook) for hook in hooks})
        vars(plugin).update(TACK_API_VERSION=1, tack_devices=tack_devices)
        discovery.register_backend(name, plugin)

    yield install
    gpus._automatic.cache_clear()


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = types.SimpleNamespace(now=0.0)
    monkeypatch.setattr(chooser, "perf_counter", lambda: clock.now)
    return clock


@pytest.fixture
def opened():
    return lambda: [backend.name for backend in discovery.opened_backends()]
