"""Which instructions the repair of PTX isolates. tests/gpu/test_driver_faults.py runs the result on a GPU."""

import pytest

from tack.emit.ptx import isolate_choices, isolate_negations, repair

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
        "neg.s32 %r2, %r1;\n.entry other(\nmin.s32 %r3, %r2, %r1;",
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


ARGUMENTS = "ld.param.u64 \t%rd1, [k_param_0];\nld.param.u64 %rd2, [%rd9+8];\n"
LOW_WORDS = "cvt.u32.u64 %r1, %rd1;\ncvt.u32.u64 %r2, %rd2;\nsetp.lt.s32 \t%p1, %r1, %r2;\n"
CHOICE = "selp.b64 \t%rd3, %rd1, %rd2, %p1;"


@pytest.mark.parametrize(
    "before",
    [
        ARGUMENTS + LOW_WORDS,
        LOW_WORDS + ARGUMENTS,
        ARGUMENTS + LOW_WORDS.replace("lt.s32", "ge.u32"),
        ARGUMENTS + LOW_WORDS.replace("%p1", "%p2") + "not.pred %p1, %p2;\n",
        ARGUMENTS + "ld.param.u32 %r1, [k_param_0];\nmov.b64 {%r2, %r3}, %rd2;\nsetp.gt.s32 %p1, %r1, %r2;\n",
        ARGUMENTS.replace("%rd2", "%rd7") + "mov.u64 %rd2, %rd7;\n" + LOW_WORDS,
        "ld.const.v2.u64 {%rd1, %rd2}, [table];\n" + LOW_WORDS,
    ],
)
def test_a_choice_of_arguments_by_their_low_words_has_a_side_hidden(before):
    assert repair(before + CHOICE) == before + (
        "{ .reg .b32 low, high; .reg .b64 hidden; mov.b64 {low, high}, %rd1; prmt.b32 low, low, 0, 0x3210; "
        "mov.b64 hidden, {low, high}; selp.b64 %rd3, hidden, %rd2, %p1; }"
    )


@pytest.mark.parametrize(
    "ptx",
    [
        ARGUMENTS.replace("ld.param.u64 %rd2", "ld.global.u64 %rd2") + LOW_WORDS + CHOICE,
        ARGUMENTS + "setp.lt.s64 %p1, %rd1, %rd2;\n" + CHOICE,
        ARGUMENTS + "mov.u32 %r1, %tid.x;\nsetp.lt.s32 %p1, %r1, 5;\n" + CHOICE,
        ARGUMENTS + LOW_WORDS + "selp.b32 %r3, %r1, %r2, %p1;",
        ARGUMENTS + LOW_WORDS + "selp.b64 %rd3, %rd1, 7, %p1;",
        f".entry first() {{\n{ARGUMENTS}}}\n.entry second() {{\n{LOW_WORDS}{CHOICE}}}",
    ],
)
def test_other_choices_are_left_alone(ptx):
    assert isolate_choices(ptx) == ptx


@pytest.mark.parametrize(
    "rest",
    [
        "setp.eq.s32 %p1, %r3, 2;\n.entry other(\nmin.s32 %r3, %r7, %r8;\nmax.s32 %r2, %r7, %r8;",
        "setp.eq.s32 %p1, %r3, 2;\nmin.s32 %r3, %r7, %r8;",
        "add.s32 %r4, %r3, -1;\nmov.u32 %r5, %r4;\nsetp.eq.s32 %p1, %r5, 1;",
    ],
)
def test_a_compared_clamp_is_found_among_other_uses_of_its_registers(rest):
    inner, outer = "min.s32 %r2, %r1, 2;", "max.s32 %r3, %r2, 0;"
    assert repair(f"{inner}\n{outer}\n{rest}") == f"{inner} prmt.b32 %r2, %r2, 0, 0x3210;\n{outer}\n{rest}"
