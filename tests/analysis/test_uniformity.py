import pytest

from tack.analysis.uniformity import CONSECUTIVE, UNIFORM, VARYING, Variation, analyze_uniformity
from tack.ir import ArrayType, Builder, f32, i32, i64, parameter, u8, walk

pytestmark = pytest.mark.quick


class Body(Builder):
    """A region whose lanes differ by `lane`, with a uniform `n` and an array from outside."""

    def __init__(self):
        self.lane, self.n = parameter("lane", i32), parameter("n", i32)
        self.array = parameter("array", ArrayType(i32))
        super().__init__([self.lane])
        self.one = self.const(1, i32)
        self.some, self.all = self.emit("lt", self.lane, self.n), self.emit("lt", self.one, self.n)

    def analyze(self):
        self.region = self.block.freeze()
        return analyze_uniformity(self.region, {self.lane: CONSECUTIVE})

    def find(self, code):
        return next(op for op in self.region.walk() if op.code == code)

    def count(self, cell):
        """Add one to a cell, and return the read and the assignment."""
        read = self.emit("get", cell)
        return read, self.emit("set", cell, self.emit("add", read, self.one))


def test_linear_arithmetic_keeps_its_stride():
    b = Body()
    tripled = b.emit("mul", b.lane, b.const(3, i32), exact=True)
    expected = {
        b.emit("add", b.n, b.one): UNIFORM,
        tripled: Variation("strided", 3, True),
        b.emit("sub", b.n, tripled, exact=True): Variation("strided", -3, True),
        b.emit("add", tripled, b.lane): Variation("strided", 4, False),
        b.binary("shl_unchecked", b.lane, 2): Variation("strided", 4, False),
        b.emit("mul", b.n, b.lane, exact=True): Variation("strided", None, True),
        b.emit("mul", b.lane, b.lane): VARYING,
        b.emit("shl_unchecked", b.one, b.lane): VARYING,
        b.cast(b.lane, f32): VARYING,
    }
    result = b.analyze()
    assert {op: result.of(op) for op in expected} == expected


def test_only_what_cannot_have_wrapped_stays_strided_when_widened():
    b = Body()
    sure = b.cast(b.emit("add", b.lane, b.n, exact=True), i64)
    unsure = b.cast(b.emit("add", b.lane, b.n), i64)
    truncated = b.cast(b.cast(b.lane, u8), i32)
    result = b.analyze()
    assert [result.of(op) for op in (sure, unsure, truncated)] == [CONSECUTIVE, VARYING, VARYING]


def test_memory():
    b = Body()
    own = b.emit("allocate", type=ArrayType(i32, 1, "local"), shape=(4,))
    broadcast = b.emit("load", b.array, b.n)
    differing = [
        b.emit("load", b.array, b.lane),
        b.emit("load", own, b.one),
        b.emit("atomic", b.array, b.n, b.one, operator="add"),
    ]
    result = b.analyze()
    assert result.is_uniform(broadcast)
    assert [result.of(op) for op in differing] == [VARYING] * 3


@pytest.mark.parametrize("divergent", [False, True])
def test_a_cell_varies_if_only_some_lanes_assign_it(divergent):
    b = Body()
    outer = b.emit("var", b.one)
    with b.when(b.some if divergent else b.all):
        inner_read, inner_assignment = b.count(b.emit("var", b.one))
        _, assignment = b.count(outer)
    after = b.emit("get", outer)
    result = b.analyze()
    assert result.is_uniform(after) != divergent
    assert (assignment in result.partial_sets) == (assignment in result.masked) == divergent
    assert result.is_uniform(inner_read) and inner_assignment not in result.partial_sets
    assert after not in result.masked


def test_variation_flows_around_a_loop():
    b = Body()
    cells = [b.emit("var", b.one) for _ in range(4)]
    with b.counted(b.n):
        reads = [b.emit("get", cell) for cell in cells]
        for cell, value in zip(cells, [*reads[1:], b.lane], strict=True):
            b.emit("set", cell, value)
    result = b.analyze()
    assert not any(map(result.is_uniform, reads))
    assert not result.divergent


def test_a_counter_is_uniform_inside_a_loop_that_lanes_leave_one_by_one():
    b = Body()
    counter, dead = b.emit("var", b.one), b.emit("var", b.lane)
    with b.loop():
        inside, counting = b.count(counter)
        _, scribbling = b.count(dead)
        with b.when(b.some):
            b.emit("break")
    after = b.emit("get", counter)
    result = b.analyze()
    assert result.is_uniform(inside) and not result.is_uniform(after)
    assert counting in result.partial_sets and scribbling not in result.partial_sets
    assert {b.find("loop"), b.find("break")} <= result.divergent
    assert set(walk(b.find("loop"))) - {b.find("loop")} <= result.masked


def test_a_counter_varies_once_its_divergent_loop_is_entered_again():
    b = Body()
    counter = b.emit("var", b.one)
    with b.counted(b.n), b.counted(b.lane):
        inside, counting = b.count(counter)
    result = b.analyze()
    assert not result.is_uniform(inside) and counting in result.partial_sets


def test_a_divergent_continue_masks_the_rest_and_makes_a_uniform_break_divergent():
    b = Body()
    counter = b.emit("var", b.one)
    with b.counted(b.n):
        with b.when(b.some):
            b.emit("continue")
        inside, counting = b.count(counter)
        with b.when(b.all):
            b.emit("break")
    result = b.analyze()
    assert not result.is_uniform(inside) and counting in result.masked
    assert b.find("for") in result.skipping & result.divergent
    assert b.find("break") in result.divergent
