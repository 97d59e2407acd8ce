"""Which instructions the repair of PTX isolates. tests/gpu/test_driver_faults.py runs the result on a GPU."""

import pytest

from tack.emit.ptx import isolate_negations, repair

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("negation", ["neg.s32 \t%r2, %r1;", "sub.s32 %r2, 0, %r1;"])
@pytest.mark.parametrize("use", ["min.s32 %r4, %r3, %r2;", "@%p1 shr.s32 %r4, %r2, 4;", "mov.u32 \t%r9, %r2;"])
def test_a_negation_with_a_doubtful_user_is_isolated(negation, use):
    first, second = isolate_negations(f"\t{negation}\n\t{use}").split("\n\t")
    assert "negated, %r1;" in first and "prmt.b32" in first and first.endswith("%r2, negated; }")
    assert second == use


@pytest.mark.parametrize("code", ["neg", "abs"])
def test_16_bits_are_always_cut_back_to_their_width(code):
    repaired = isolate_negations(f"{code}.s16 %rs2, %rs1;")
    assert f"{code}.s32 negated" in repaired and "cvt.u16.u32 %rs2, negated;" in repaired


@pytest.mark.parametrize(
    "ptx",
    [
        "neg.s32 %r2, %r1;\nselp.b32 %r3, %r2, %r1, %p1;\nmin.s32 %r4, %r3, %r21;",
        "abs.s32 %r2, %r1;\nmin.s32 %r3, %r2, %r1;",
        "neg.f32 %f2, %f1;\nmin.f32 %f3, %f2, %f1;",
        "sub.s32 %r2, 10, %r1;\nmin.s32 %r3, %r2, %r1;",
    ],
)
def test_all_else_is_left_alone(ptx):
    assert isolate_negations(ptx) == ptx


@pytest.mark.parametrize(
    ("inner", "outer"),
    [("min.s32 %r2, %r1, 2;", "max.s32 %r3, %r2, 0;"), ("max.s32 %r2, %r1, 0;", "min.s32 %r3, %r9, %r2;")],
)
def test_a_clamp_is_split_only_if_it_is_compared(inner, outer):
    clamp, comparison = f"{inner}\n{outer}\n", "setp.eq.s32 %p1, %r3, 2;"
    assert repair(clamp + comparison) == f"{inner} prmt.b32 %r2, %r2, 0, 0x3210;\n{outer}\n{comparison}"
    assert repair(clamp) == clamp
    from_one = clamp.replace(", 0;", ", 1;") + comparison
    assert repair(from_one) == from_one
