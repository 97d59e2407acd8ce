import os

import pytest

import tack


@pytest.fixture(params=os.environ["TACK_TEST_DEVICES"].split(","))
def device(request):
    name, _, architecture = request.param.partition("/")
    return tack.device(name, grid=True) if architecture == "grid" else tack.device(name)
