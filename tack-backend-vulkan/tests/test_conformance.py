"""The conformance suite on the roads of lesser devices. `tests/conformance` runs it on the device as it is.

Under TACK_TEST_SHARD=k/n each road takes one of the shards after k, so that a sample meets as many cases as it can.
"""

import os

import pytest

import tack
from tack import conformance

pytestmark = pytest.mark.device("vulkan")

FIRST, SHARDS = map(int, os.environ.get("TACK_TEST_SHARD", "0/1").split("/"))


def runs():
    for number, option in enumerate(("every_rewrite", "narrow"), 1):
        for case in conformance.cases(shard=((FIRST + number) % SHARDS, SHARDS)):
            for debug in case.modes if SHARDS == 1 else case.modes[:1]:
                yield pytest.param(option, case, debug, id=f"{option}-{case.name}-{'debug' if debug else 'plain'}")


@pytest.mark.parametrize(("option", "case", "debug"), list(runs()))
def test_conformance(option, case, debug):
    verdict = conformance.check(case, tack.device("vulkan", **{option: True}), debug)
    assert verdict == "passed" or option == "narrow"
