"""Settings for every test. A run names what it tests on, so that nothing is skipped because it was not found.

TACK_TEST_DEVICES lists devices, with commas between them. The default is those that need nothing but pip.
"""

import os

import pytest

import tack

os.environ.setdefault("TACK_CACHE", "off")
os.environ.setdefault("TACK_VERIFY", "1")

NAMES = os.environ.setdefault("TACK_TEST_DEVICES", "cpu,interpreter,interpreter/grid").split(",")
#: Without the architecture, as in "interpreter/grid", and then without the index too.
DEVICES = {name.partition("/")[0] for name in NAMES}
TYPES = {device.partition(":")[0] for device in DEVICES}


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add --stand-ins."""
    parser.addoption("--stand-ins", action="store_true", help="also run the tests that need `make toolchains`")


def pytest_sessionstart() -> None:
    """Fail the run if a device that it names is missing."""
    for device in sorted(DEVICES):
        try:
            tack.device(device)
        except (tack.DeviceUnavailable, ValueError) as error:
            raise pytest.UsageError(f"TACK_TEST_DEVICES names {device!r}, but {error}") from None


def pytest_report_header() -> str:
    """Show the devices."""
    return f"devices: {', '.join(NAMES)}"


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Skip a test that needs what the run did not ask for."""
    for mark in item.iter_markers("device"):
        if mark.args[0] not in TYPES:
            pytest.skip(f"TACK_TEST_DEVICES does not name {mark.args[0]}")
    if item.get_closest_marker("stand_in") and not item.config.getoption("--stand-ins"):
        pytest.skip("it needs --stand-ins")
