"""Finding and opening backends, and each way in which that can fail."""

import importlib.metadata
import sys
import zipfile

import pytest

import tack
from tack.cli import main
from tack.plugin import Reason
from tack.plugin.entry_points import entry_points, load

FAULTS = {
    "old": ("TACK_API_VERSION = 0", Reason.INCOMPATIBLE, "version 0.*upgrade the plugin"),
    "new": ("TACK_API_VERSION = 99", Reason.INCOMPATIBLE, "version 99.*upgrade tack-core"),
    "unversioned": ("del TACK_API_VERSION", Reason.INCOMPATIBLE, "TACK_API_VERSION"),
    "driverless": (
        "@hookimpl\ndef tack_devices(): raise DriverMissing('install the driver')",
        Reason.NO_DRIVER,
        "install the driver",
    ),
    "deviceless": ("COUNT = 0", Reason.NO_DEVICE, "no device"),
    "unimportable": ("import a_missing_module", Reason.BROKEN, "ModuleNotFoundError.*a_missing_module"),
    "unparsable": ("def", Reason.BROKEN, "SyntaxError"),
    "exiting": ("raise SystemExit(3)", Reason.BROKEN, "SystemExit"),
    "raising": ("COUNT = 'two'", Reason.BROKEN, "TypeError"),
    "misspelt": ("@hookimpl\ndef tack_lunch(): pass", Reason.BROKEN, "tack_lunch"),
    "misargued": ("@hookimpl\ndef tack_compile(text): pass", Reason.BROKEN, "text"),
    "incomplete": ("del tack_compile", Reason.BROKEN, "does not implement tack_compile"),
    "mistyped": ("@hookimpl\ndef tack_devices(): return ['a device']", Reason.BROKEN, "must give Devices"),
}


@pytest.mark.quick
@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_plugin_says_why_and_disables_only_itself(install, name):
    source, reason, text = FAULTS[name]
    install(name, source)
    install("working")
    for _ in range(2):
        with pytest.raises(RuntimeError, match=rf"(?s)'{name}' is unavailable \({reason.value}\).*{text}") as raised:
            tack.device(name)
        assert raised.value.reason is reason
    assert tack.device_count(name) == 0
    assert [str(device) for device in tack.devices()] == ["working:0", "working:1"]
    assert tack.get_default_device() is tack.device("working")


def test_a_missing_backend_lists_the_installed_ones(install):
    install("working")
    with pytest.raises(RuntimeError, match=r"not installed.*tack-backend-absent.*working"):
        tack.device("absent")


def test_only_the_backend_that_is_asked_for_is_imported(install):
    install("first")
    install("second")
    assert tack.device_count("second") == 2
    assert "plugin_first" not in sys.modules


def test_a_hook_that_gives_nothing_is_named(install):
    install("silent", "@hookimpl\ndef tack_compile(): pass")
    with pytest.raises(RuntimeError, match="tack_compile hook returned None"):
        tack.kernel(lambda: 1)()


def test_the_command_lists_devices_and_faults(install, capsys):
    install("working")
    for name in ("driverless", "unimportable"):
        install(name, FAULTS[name][0])
    assert main(["devices"]) == 0
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        "driverless unavailable (no driver): install the driver",
        "unimportable unavailable (broken): its plugin raised ModuleNotFoundError: No module named 'a_missing_module'",
        "working:0 Python interpreter (full) [working/full] (default)",
        "working:1 Python interpreter (full) [working/full]",
    ]
    assert main(["conformance", "driverless"]) == 1
    assert "install the driver" in capsys.readouterr().err


def test_the_command_shows_and_clears_the_cache(install, tmp_path, monkeypatch, capsys):
    install("working")
    monkeypatch.setenv("TACK_CACHE", "write")
    monkeypatch.setenv("TACK_CACHE_DIR", str(tmp_path / "cache"))
    tack.kernel(lambda: 1)()
    assert [main(["cache", action]) for action in ("info", "clear", "info")] == [0, 0, 0]
    before, after = capsys.readouterr().out.split("removed 1 of 1 entries")
    assert "entries: 1" in before
    assert "entries: 0" in after


@pytest.mark.parametrize("group", ["tack.backends", "console_scripts"])
def test_the_quick_listing_agrees_with_the_standard_library(group):
    assert entry_points(group) == {point.name: point.value for point in importlib.metadata.entry_points(group=group)}


def test_a_plugin_in_an_archive_is_found(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "plugins.zip", "w") as archive:
        archive.writestr("zipped-1.0.dist-info/METADATA", "Name: zipped\n")
        archive.writestr("zipped-1.0.dist-info/entry_points.txt", "[tack.backends]\nzipped = sys : path.append [a]\n")
    monkeypatch.syspath_prepend(tmp_path / "plugins.zip")
    assert load(entry_points("tack.backends")["zipped"]) == sys.path.append
