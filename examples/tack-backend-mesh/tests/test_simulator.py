"""The simulator, on words that are written by hand: a right round, and then that round with each rule broken."""

import numpy as np
import pytest

from tack_backend_mesh.design import HOME_PLACE, Design
from tack_backend_mesh.encodings import COMMAND, RECORD, UNIT
from tack_backend_mesh.simulator import Mesh, MeshError
from tack_backend_mesh.simulator.network import route

pytestmark = pytest.mark.quick

# One block of 128 bytes holds the code at 0, the argument at 64, and four i32 at 96. The unit gets a copy of it all.
BASE = 1 << 32
CODE = """
    index type=i32 to=0 axis=0
    load type=i32 to=1 slot=0 a=0
    mul type=i32 to=1 a=1 b=0
    store type=i32 slot=0 a=0 b=1
"""
TASK = f"""
    code address={BASE} length=48
    arguments address={BASE + 64}
    results address=0
    span start=0 length=4
    window address={BASE} length=72 local=0
    window address={BASE + 96} length=16 local=96 written=1
"""
COMMANDS = f"""
    describe descriptor=0 x=-1 y=0 address={BASE} length=128
    describe descriptor=1 x=1 y=1 address=0 length=128
    describe descriptor=2 x=1 y=0 address=256 length=128
    copy receivers=2
    wait x=1 y=0 counter=copied count=1
    wait x=1 y=1 counter=copied count=1
    start x=1 y=1 address=0 length=96
    wait x=1 y=1 counter=finished count=1
    describe descriptor=0 x=1 y=1 address=96 length=16
    describe descriptor=1 x=-1 y=0 address={BASE + 96} length=16
    copy
    wait x=-1 y=0 counter=copied count=1
"""


def run(old="", new="", **limits):
    """Run the round with one edit of its text, and return the mesh and the four numbers."""
    assert not old or (CODE + TASK + COMMANDS).count(old) == 1
    code, record, commands = (
        table.to_bytes(table.assemble(text.replace(old, new)))
        for table, text in ((UNIT, CODE), (RECORD, TASK), (COMMAND, COMMANDS))
    )
    mesh = Mesh(Design(**{"columns": 2, "rows": 2, "memory": 4096, **limits}))
    block = mesh.home.allocate(128)
    block.bytes[: len(code)] = list(code)
    block.bytes[64:72].view("<u8")[:] = BASE + 96
    block.bytes[96:112].view("<i4")[:] = [5, 6, 7, 8]
    mesh.run_round(record, commands)
    return mesh, block.bytes[96:112].view("<i4").tolist()


def test_a_round_at_its_limits_runs():
    mesh, numbers = run(credits=2, lanes=4)
    assert numbers == [0, 6, 14, 24]
    assert np.array_equal(mesh.memories[1, 0][256:352], mesh.memories[1, 1][:96])


def test_a_multicast_crosses_each_link_once():
    out = [(HOME_PLACE, (0, 0)), ((0, 0), (1, 0)), ((1, 0), (1, 1))]
    assert run()[0].activity.link_bytes == {**dict.fromkeys(out, 128), **{(far, near): 16 for near, far in out}}


def test_routes_go_along_x_and_then_along_y():
    assert [end for _, end in route((2, 3), (0, 1))] == [(1, 3), (0, 3), (0, 2), (0, 1)]
    assert route((1, 1), (1, 1)) == ()


@pytest.mark.parametrize(
    ("old", "new", "limits", "complaint"),
    [
        ("", "", {"credits": 1}, r"takes 2 credits of the unit at \(1, 1\), which has 1"),
        ("", "", {"lanes": 3}, "4 iterations, and a unit has 3 lanes"),
        ("", "", {"rows": 1}, r"no unit at \(1, 1\)"),
        ("results address=0", "results address=0\n" * 12, {"staging": 256}, "272 bytes of staging"),
        ("address=0 length=96", "address=16 length=96", {}, "outside the round's staging"),
        ("address=256", "address=3969", {}, r"outside the unit at \(1, 0\), which has 4096"),
        ("local=96", "local=4081", {}, "outside the unit"),
        (f"y=0 address={BASE} ", f"y=0 address={BASE + 1} ", {}, "outside the home's block"),
        (f"y=0 address={BASE} ", "y=0 address=64 ", {}, "the home has no memory at 0x40"),
        ("address=256 length=128", "address=256 length=64", {}, "reads 128 bytes, and delivers 64"),
        ("receivers=2", "receivers=3", {}, "descriptor that this round has not set"),
        ("wait x=1 y=1 counter=copied count=1", "", {}, "a task starts with no wait for 1 more to be copied"),
        ("wait x=1 y=1 counter=finished count=1", "", {}, "a copy reads a unit with no wait"),
        ("wait x=-1 y=0 counter=copied count=1", "", {}, "a round ends with no wait"),
        ("finished count=1", "finished count=2", {}, "would never end"),
        ("written=1", "", {}, "a task writes .* no window"),
        ("start=0", "start=1", {}, "a task reads .* no window"),
        ("results address=0", "span start=0 length=1", {}, "lacks its results"),
        ("store type=i32", "atomic operator=add to=2 type=i32", {}, "needs a far window"),
        ("mul type=i32", "mul type=f32", {}, "gives float32"),
        ("mul type=i32 to=1 a=1 b=0", "mul type=i32 to=1 a=1 b=9", {}, "register 9"),
        ("mul type=i32 to=1 a=1 b=0", ".word 0", {}, "0x0 is no instruction"),
    ],
)
def test_a_broken_limit_or_rule_fails(old, new, limits, complaint):
    with pytest.raises(MeshError, match=complaint):
        run(old, new, **limits)
