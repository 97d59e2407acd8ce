"""Real devices, and interpreters whose grids are so small that short loops reach every path."""

import copy

import numpy as np
import pytest

import tack

TINY = {"max_groups": (3, 2, 2), "max_group_size": 8, "shared_bytes": 256, "resident_threads": 16}
INTERPRETERS = {
    "roomy": {},
    "tiny": {**TINY, "subgroup_size": 4},
    "bare": {"without": ("shuffle_xor", "load_wide"), "max_group_size": 48, "resident_threads": 128},
}
DRIVERS = ("opencl", "cuda", "vulkan")


@pytest.fixture(params=[*INTERPRETERS, *(pytest.param(name, marks=pytest.mark.device(name)) for name in DRIVERS)])
def device(request):
    return open_device(request.param)


@pytest.fixture(params=["roomy", *(pytest.param(name, marks=pytest.mark.device(name)) for name in DRIVERS)])
def roomy_device(request):
    return open_device(request.param)


@pytest.fixture(params=list(INTERPRETERS))
def interpreter(request):
    return open_device(request.param)


def open_device(name):
    if name in INTERPRETERS:
        return tack.device("interpreter", grid=True, **INTERPRETERS[name])
    return tack.device(name)


@pytest.fixture
def agrees():
    """Check that a kernel does on a device what it does as plain Python, for each tuple of arguments."""

    def check(device, function, *calls):
        kernel = tack.kernel(function)
        for arguments in calls:
            expected_arguments = copy.deepcopy(arguments)
            with np.errstate(all="ignore"):
                expected = function(*expected_arguments)
            with device:
                actual = kernel(*arguments)
            for got, wanted in zip((actual, *arguments), (expected, *expected_arguments), strict=True):
                np.testing.assert_array_equal(got, wanted)

    return check


@pytest.fixture
def whole_numbers():
    """Make arrays of small whole numbers, whose sums are exact in any order."""
    rng = np.random.default_rng(3)
    return lambda *shape, dtype=np.float32, below=8: rng.integers(0, below, shape).astype(dtype)
