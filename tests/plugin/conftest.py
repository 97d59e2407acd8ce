import sys
import textwrap

import pytest

from tack.plugin import discovery
from tack.plugin.current import Current

# A backend that lends the interpreter's hooks another name.
WORKING = """
import dataclasses
from tack import interpreter
from tack.interpreter import tack_cache_target, tack_codegen, tack_compile, tack_launch, tack_target
from tack.interpreter.device import InterpreterDevice
from tack.plugin import DriverMissing, hookimpl

TACK_API_VERSION = 1
COUNT = 2

@hookimpl
def tack_devices(options):
    target = dataclasses.replace(interpreter.make_target(**options), backend=__name__.removeprefix("plugin_"))
    devices = [InterpreterDevice(target) for _ in range(COUNT)]
    for index, device in enumerate(devices):
        device.index = index
    return devices
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a plugin with an entry point, in a process that seems to have no other and to have opened none."""
    import tack.interpreter.stages  # noqa: F401

    folders = [str(tmp_path)]
    listed = discovery.entry_points

    def entry_points(group):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", folders)
            return listed(group)

    monkeypatch.setattr(discovery, "entry_points", entry_points)
    monkeypatch.setattr(discovery, "_opened", {})
    monkeypatch.setattr(discovery, "_registered", {})
    monkeypatch.setattr(Current, "device", None)
    monkeypatch.delenv("TACK_DEVICE", raising=False)

    def add(name, source="", group="tack.backends"):
        prelude = WORKING if group == "tack.backends" else "from tack.plugin import hookimpl\n"
        (tmp_path / f"plugin_{name}.py").write_text(prelude + textwrap.dedent(source))
        information = tmp_path / f"plugin_{name}-1.0.dist-info"
        information.mkdir()
        (information / "entry_points.txt").write_text(f"[{group}]\n{name} = plugin_{name}\n")
        monkeypatch.syspath_prepend(tmp_path)

    yield add
    for name in [name for name in sys.modules if name.startswith("plugin_")]:
        del sys.modules[name]
