import os

import numpy as np
import pytest

import tack


def open_device(name):
    device_type, _, architecture = name.partition("/")
    return tack.device(device_type, **({architecture: True} if architecture else {}))


@pytest.fixture(params=os.environ["TACK_TEST_DEVICES"].split(","))
def device(request):
    return open_device(request.param)


@pytest.fixture
def checked():
    """Two units whose memory is their own, and which report any access outside a window."""
    return [open_device("interpreter/grid"), open_device("interpreter/grid")]


@pytest.fixture
def rng():
    return np.random.default_rng(0)
