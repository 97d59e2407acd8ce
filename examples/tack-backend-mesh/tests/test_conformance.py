"""The conformance suite, on the default mesh and on one so cramped that every limit binds.

TACK_TEST_SHARD=0/1 runs all of it. Otherwise each mesh takes its own fixed sample, in one mode.
"""

import os

import pytest

import tack
from tack import conformance
from tack.ir.target import CAPABILITIES

pytestmark = pytest.mark.device("mesh")

FIRST, SHARDS = map(int, os.environ.get("TACK_TEST_SHARD", "0/8").split("/"))
MESHES = {"default": {}, "cramped": {"columns": 2, "rows": 2, "memory": 16384, "credits": 48, "staging": 1024}}


@pytest.mark.parametrize(
    ("mesh", "case", "debug"),
    [
        pytest.param(mesh, case, debug, id=f"{mesh}-{case.name}-{'debug' if debug else 'plain'}")
        for number, mesh in enumerate(MESHES)
        for case in conformance.cases(shard=((FIRST + number) % SHARDS, SHARDS))
        for debug in case.modes[: None if (SHARDS, mesh) == (1, "default") else 1]
    ],
)
def test_conformance(mesh, case, debug):
    """This raises unless the case passes, or the core refuses it for want of a capability."""
    conformance.check(case, tack.device("mesh", **MESHES[mesh]), debug)


def test_only_workgroups_may_be_refused():
    assert set(CAPABILITIES) - tack.device("mesh").target.capabilities == {"workgroups", "large_workgroups"}
