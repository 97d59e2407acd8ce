"""Tables of fields: against RISC-V's published encodings, and against enumeration on small words."""

import itertools
import random

import numpy as np
import pytest

from tack.isa import EncodingError, Field, Format, FormatError, InstructionSet

pytestmark = pytest.mark.quick

RD, RS1, RS2 = Field("rd", 7, 5), Field("rs1", 15, 5), Field("rs2", 20, 5)
IMMEDIATE = Field("immediate", 20, 12, signed=True, default=0)
RISC_V = InstructionSet(
    32,
    [
        Format("addi", Field("opcode", 0, 7, constant=0b0010011), RD, RS1, IMMEDIATE),
        Format("add", Field("opcode", 0, 7, constant=0b0110011), RD, RS1, RS2),
        Format("sub", Field("opcode", 0, 7, constant=0b0110011), RD, RS1, RS2, Field("funct7", 25, 7, constant=32)),
        Format(
            "load", Field("opcode", 0, 7, constant=3), Field("size", 12, 3, choices=("b", "h", "w")), RD, RS1, IMMEDIATE
        ),
    ],
)
KNOWN = {
    "addi rd=2 rs1=2 immediate=-16": 0xFF010113,
    "add rd=10 rs1=10 rs2=11": 0x00B50533,
    "sub rd=10 rs1=10 rs2=11": 0x40B50533,
    "load size=w rd=1 rs1=2 immediate=12": 0x00C12083,
}


def test_known_words_assemble_and_disassemble():
    text = "".join(f"{line}\n" for line in KNOWN)
    assert RISC_V.assemble(f"; a comment\n\n{text}") == list(KNOWN.values())
    assert RISC_V.disassemble(KNOWN.values()) == text
    assert RISC_V.decode(np.uint32(0xFF010113)) == ("addi", {"rd": 2, "rs1": 2, "immediate": -16})
    assert RISC_V.encode("addi", rd=np.int8(0), rs1=0) == 0x13


def test_words_lie_in_memory_from_their_least_byte():
    data = np.array(list(KNOWN.values()), "<u4").tobytes()
    assert RISC_V.to_bytes(KNOWN.values()) == data
    assert RISC_V.from_bytes(data) == list(KNOWN.values())
    with pytest.raises(EncodingError, match="15 bytes"):
        RISC_V.from_bytes(data[1:])


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("addi rd=32 rs1=0", "'addi': the field 'rd' takes an integer from 0 to 31, not 32"),
        ("addi rd=-1 rs1=0", "from 0 to 31, not -1"),
        ("addi rd=1 rs1=0 immediate=2048", "from -2048 to 2047, not 2048"),
        ("addi rd=1 rs1=0 immediate=-2049", "from -2048 to 2047, not -2049"),
        ("addi rd=1.5 rs1=0", "not '1.5'"),
        ("addi rd=1", "needs the operand 'rs1'"),
        ("addi rd=1 rs1=0 opcode=3", "no operand 'opcode'"),
        ("addi rd=1 rd=2 rs1=0", "'rd' is given twice"),
        ("load size=d rd=1 rs1=0", "one of b, h, w, not 'd'"),
        ("mul", "no instruction 'mul'"),
        (".word 0x100000000", "from 0 to 4294967295"),
    ],
)
def test_what_does_not_fit_is_refused(line, complaint):
    with pytest.raises(EncodingError, match=f"line 2: .*{complaint}"):
        RISC_V.assemble(f"add rd=0 rs1=0 rs2=0\n{line}")


@pytest.mark.parametrize("word", [0, -1, 0x02B50533, 0x00C13083, 1 << 32 | 0x13])
def test_other_words_do_not_decode(word):
    with pytest.raises(EncodingError):
        RISC_V.decode(word)


@pytest.mark.parametrize(
    ("declare", "complaint"),
    [
        (lambda: Format("f", RS2, IMMEDIATE), "'rs2' and 'immediate' overlap at bit 24"),
        (lambda: Format("f", RD, Field("rd", 0, 1)), "two fields named 'rd'"),
        (lambda: InstructionSet(24, [Format("f", RS2)]), "'rs2' ends past 24 bits"),
        (lambda: InstructionSet(12, []), "whole number of bytes"),
        (lambda: InstructionSet(32, [Format("f", RD), Format("f", RS1)]), "two formats are named 'f'"),
        (
            lambda: InstructionSet(32, [*RISC_V.formats.values(), Format("nop", Field("all", 0, 32, constant=0x13))]),
            "'addi' and 'nop' are ambiguous: 0x13",
        ),
        (lambda: Field("a", 0, 2, constant=4), "from 0 to 3, not 4"),
        (lambda: Field("a", 0, 2, signed=True, default=2), "from -2 to 1, not 2"),
        (lambda: Field("a", 0, 2, constant=0, default=0), "both"),
        (lambda: Field("a", 0, 0), "at least one bit"),
        (lambda: Field("a", 0, 1, choices=("x", "y", "z")), "too narrow for 3"),
        (lambda: Field("a", 0, 1, choices=("x", "x")), "distinct"),
        (lambda: Field("a b", 0, 1), "identifier"),
    ],
)
def test_a_table_that_cannot_work_is_refused_when_declared(declare, complaint):
    with pytest.raises(FormatError, match=complaint):
        declare()


def random_format(rng, name):
    """Return a format for 8 bits, and each of its words with its operands, found without the library."""
    cuts = sorted({0, 8, *rng.sample(range(8), 3)})
    fields, options = [], []
    for start, stop in itertools.pairwise(cuts):
        size, kind = 1 << stop - start, rng.choice(["constant", "constant", "signed", "unsigned", "unused"])
        values = range(-size // 2, size // 2) if kind == "signed" else range(size)
        constant = rng.choice(values) if kind == "constant" else None
        if kind != "unused":
            fields.append(Field(f"f{start}", start, stop - start, signed=kind == "signed", constant=constant))
            named = [({f"f{start}": value}, value % size << start) for value in values]
            options.append(named if constant is None else [({}, constant << start)])
    words = {
        sum(bits for _, bits in parts): {key: value for named, _ in parts for key, value in named.items()}
        for parts in itertools.product(*options)
    }
    return Format(name, *fields), words


def test_formats_are_refused_just_when_they_share_a_word_and_otherwise_round_trip():
    rng, verdicts = random.Random(0), []
    for _ in range(150):
        (first, its_words), (second, other_words) = random_format(rng, "first"), random_format(rng, "second")
        verdicts.append(its_words.keys().isdisjoint(other_words))
        if not verdicts[-1]:
            with pytest.raises(FormatError, match="ambiguous"):
                InstructionSet(8, [first, second])
            continue
        table = InstructionSet(8, [first, second])
        for name, words in (("first", its_words), ("second", other_words)):
            for word, operands in words.items():
                assert (table.encode(name, **operands), table.decode(word)) == (word, (name, operands))
        text = table.disassemble(range(256))
        assert text.count(".word") == 256 - len(its_words) - len(other_words)
        assert table.assemble(text) == list(range(256))
    assert 20 < sum(verdicts) < 130
