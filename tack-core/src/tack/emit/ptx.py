"""A repair of PTX, the assembly language into which several backends' source is compiled on NVIDIA's GPUs.

The assembler of CUDA 13.0 folds an integer negation into the instruction that uses it, and gets that wrong:

    min(c, min(b, -a))      loses the negation
    b + (-a >> k)           becomes b - (a >> k)
    -a and abs(a)           do not wrap in 16 bits

The optimizer makes negations of its own, so no spelling of the source avoids them all.
"""

from __future__ import annotations

import re

__all__ = ["isolate_negations"]

_NEGATION = re.compile(
    r"(?P<code>neg|abs(?=\.s16)|(?P<subtraction>sub))\.s(?P<bits>16|32)\s+"
    r"(?P<result>%\w+),\s*(?(subtraction)0,\s*)(?P<operand>%\w+);"
)
_INSTRUCTION = re.compile(r"\b([a-z]\w*)\.[\w.:]+\s+([^;\n]*);")
#: These take a negated operand rightly, or not at all. They are the ones that the vendor's math functions use.
_TRUSTED_USERS = frozenset(("neg", "add", "sub", "mul", "mad", "shl", "and", "or", "xor", "selp", "st"))
# This permutation leaves every byte in its place, but the assembler does not look through it.
_OPAQUE = "prmt.b32 negated, negated, 0, 0x3210;"


def isolate_negations(ptx: str) -> str:
    """Return PTX that computes the same, in which no integer negation can be folded wrongly. Most PTX is unchanged."""
    if not _NEGATION.search(ptx):
        return ptx
    doubtful = {
        register
        for code, operands in _INSTRUCTION.findall(ptx)
        if code not in _TRUSTED_USERS
        for register in re.findall(r"%\w+", operands)
    }

    def isolated(match: re.Match[str]) -> str:
        if match["bits"] == "32" and match["result"] not in doubtful:
            return match[0]
        widen, narrow = ("cvt.s32.s16", "cvt.u16.u32") if match["bits"] == "16" else ("mov.b32", "mov.b32")
        code = "abs" if match["code"] == "abs" else "neg"
        return (
            f"{{ .reg .b32 negated; {widen} negated, {match['operand']}; {code}.s32 negated, negated; {_OPAQUE} "
            f"{narrow} {match['result']}, negated; }}"
        )

    return _NEGATION.sub(isolated, ptx)
