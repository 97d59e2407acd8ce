import os
import subprocess
import sys
import textwrap

import pytest

import tack
from tack.plugin import hookimpl
from tack.plugin.discovery import open_backend

# The interpreter's grid has memory of its own, so it takes the roads of a GPU.
DEVICES = os.environ.get("TACK_TEST_DEVICES", "cpu,interpreter/grid").split(",")


def open_or_skip(name):
    device_type, _, architecture = name.partition("/")
    if not tack.device_count(device_type.partition(":")[0]):
        pytest.skip(f"there is no {device_type} device")
    return tack.device(device_type, **({"grid": True} if architecture == "grid" else {}))


@pytest.fixture(params=DEVICES)
def device(request):
    with open_or_skip(request.param) as opened:
        yield opened


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Skips a test that needs what its device does not declare, such as f64."""
    try:
        return (yield)
    except tack.UnsupportedError as error:
        device = item.funcargs.get("device")
        if isinstance(device, tack.Device) and error.capability and error.capability not in device.target.capabilities:
            pytest.skip(f"{device} has no {error.capability}")
        raise


@pytest.fixture
def interpreter():
    with tack.device("interpreter") as opened:
        yield opened


@pytest.fixture
def separate():
    with tack.device("interpreter", grid=True) as opened:
        yield opened


@pytest.fixture(autouse=True)
def plain_mode():
    before = tack.get_debug()
    tack.set_debug(False)
    yield
    tack.set_debug(before)


@pytest.fixture
def counted():
    """Gives how the counts of `tack.cache.stats` have changed since it was last called."""
    last = tack.cache.stats()

    def changes():
        nonlocal last
        before, last = last, tack.cache.stats()
        return {name: last[name] - before[name] for name in last if last[name] != before[name]}

    return changes


@pytest.fixture
def copies():
    """The direction and size of each copy to or from the interpreter's devices."""
    seen = []

    class Observer:
        @hookimpl
        def tack_copied(self, direction, size):
            seen.append((direction, size))

    with open_backend("interpreter").observing("copies", Observer()):
        yield seen


@pytest.fixture
def general_calls(monkeypatch):
    """The calls that no warm check recognized."""
    from tack.runtime import staging

    seen, run = [], staging.run
    monkeypatch.setattr(staging, "run", lambda variant, call: seen.append(call) or run(variant, call))
    return seen


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new process, and gives what it printed."""

    def run(source, *arguments, timeout=120, **environment):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source))
        command = [sys.executable, str(script), *arguments]
        environment = {**os.environ, **environment}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
