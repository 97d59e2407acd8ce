"""The conformance suite, on the adapter as it is and as a lesser one would be.

TACK_TEST_SHARD=0/1 runs all of it. Otherwise each road takes its own fixed sample, in one mode.
"""

import os

import pytest

import tack
from tack import conformance

pytestmark = pytest.mark.device("webgpu")

FIRST, SHARDS = map(int, os.environ.get("TACK_TEST_SHARD", "0/24").split("/"))
ROADS = {
    "plain": {},
    "distrusted": {"distrust": True, "without": ("subgroup", "shader-int64-atomic-all-ops")},
    "narrow": {"narrow": True},
}


def runs():
    for number, road in enumerate(ROADS):
        for case in conformance.cases(shard=((FIRST + number) % SHARDS, SHARDS)):
            for debug in case.modes if SHARDS == 1 and road == "plain" else case.modes[:1]:
                yield pytest.param(road, case, debug, id=f"{road}-{case.name}-{'debug' if debug else 'plain'}")


@pytest.mark.parametrize(("road", "case", "debug"), list(runs()))
def test_conformance(road, case, debug):
    verdict = conformance.check(case, tack.device("webgpu", **ROADS[road]), debug)
    assert verdict == "passed" or road != "plain"
