"""Repairs of PTX, the assembly language into which several backends' source is compiled on NVIDIA's GPUs.

The assembler of CUDA 13.0 folds an integer negation into the instruction that uses it, and gets that wrong:

    min(c, min(b, -a))      loses the negation
    b + (-a >> k)           becomes b - (a >> k)
    -a and abs(a)           do not wrap in 16 bits

The optimizer makes negations of its own, so no spelling of the source avoids them all. It also makes one
instruction of `max(min(x, n), 0)`, and takes from that a wrong answer to whether the result equals `n`.

That assembler and CUDA 13.5's both fail on a choice between two 64-bit arguments by the order of their low words.
They rightly see a 32-bit `min` or `max` in it, but then copy only 16 bits of the result.
"""

from __future__ import annotations

import re
from collections.abc import Callable

__all__ = ["isolate_choices", "isolate_clamps", "isolate_negations", "repair"]

_NEGATION = re.compile(
    r"(?P<code>neg|abs(?=\.s16)|(?P<subtraction>sub))\.s(?P<bits>16|32)\s+"
    r"(?P<result>%\w+),\s*(?(subtraction)0,\s*)(?P<operand>%\w+);"
)
_INSTRUCTION = re.compile(r"\b([a-z]\w*)\.[\w.:]+\s+([^;\n]*);")
#: These take a negated operand rightly, or not at all. They are the ones that the vendor's math functions use.
_TRUSTED_USERS = frozenset(("neg", "add", "sub", "mul", "mad", "shl", "and", "or", "xor", "selp", "st"))
# This permutation leaves every byte in its place, but the assembler does not look through it.
_OPAQUE = "prmt.b32 {0}, {0}, 0, 0x3210;"
_EXTREME = re.compile(r"(?P<code>min|max)\.s32\s+(?P<result>%\w+),\s*(?P<left>[^,;]+),\s*(?P<right>[^,;]+);")
#: A copy, a cast, or the addition of a constant.
_TRANSPARENT = re.compile(r"\b(?:mov|cvt|add|sub)\.[\w.]+\s+(%\w+),\s*(%\w+)(?:,\s*-?\d+)?;")
_CHOICE = re.compile(r"selp\.[bsu]64\s+(?P<result>%\w+),\s*(?P<left>%\w+),\s*(?P<right>%\w+),\s*(?P<test>%\w+);")
_ARGUMENT = re.compile(r"\bld\.(?:param|const)\.[\w.]+\s+(?P<results>[^;\[]+)\[")
_COPY_OR_COMPARISON = re.compile(
    r"\b(?:(?:mov|cvta?)\.[\w.]+|not\.pred|setp\.\w+\.[su]32)\s+(?P<results>%\w+|\{[^;}]+\}),(?P<operands>[^;]+);"
)
_REGISTER = re.compile(r"%\w+")


def repair(ptx: str) -> str:
    """Return PTX that computes the same, and that the assembler of CUDA 13.0 gets right. Most PTX is unchanged."""
    return isolate_choices(isolate_clamps(isolate_negations(ptx)))


def isolate_choices(ptx: str) -> str:
    """Hide one side of each choice between 64-bit arguments that a 32-bit comparison of arguments decides."""
    return _for_each_kernel(ptx, _isolate_choices_of_kernel) if _CHOICE.search(ptx) else ptx


def _for_each_kernel(ptx: str, change: Callable[[str], str]) -> str:
    """Change the kernels one by one, since each numbers its registers anew."""
    return "".join(map(change, re.split(r"(?=\.entry\b)", ptx)))


def _isolate_choices_of_kernel(ptx: str) -> str:
    arguments = _registers_from_arguments(ptx)

    def isolated(match: re.Match[str]) -> str:
        if not arguments.issuperset(match.group("left", "right", "test")):
            return match[0]
        return (
            f"{{ .reg .b32 low, high; .reg .b64 hidden; mov.b64 {{low, high}}, {match['left']}; "
            f"{_OPAQUE.format('low')} mov.b64 hidden, {{low, high}}; "
            f"selp.b64 {match['result']}, hidden, {match['right']}, {match['test']}; }}"
        )

    return _CHOICE.sub(isolated, ptx)


def _registers_from_arguments(ptx: str) -> set[str]:
    """Return the registers that may hold an argument or a constant in memory, a cast of one, or a test of such."""
    found = {register for results in _ARGUMENT.findall(ptx) for register in _REGISTER.findall(results)}
    steps = [tuple(set(_REGISTER.findall(side)) for side in sides) for sides in _COPY_OR_COMPARISON.findall(ptx)]
    # The blocks are not always listed in the order in which they run.
    while more := {name for results, operands in steps if operands and operands <= found for name in results} - found:
        found |= more
    return found


def isolate_clamps(ptx: str) -> str:
    """Keep apart the `min` and the `max` of each clamp from zero whose result is compared."""
    return _for_each_kernel(ptx, _isolate_clamps_of_kernel)


def _isolate_clamps_of_kernel(ptx: str) -> str:
    # A register may be assigned in several places.
    extremes: dict[str, list[re.Match[str]]] = {}
    for match in _EXTREME.finditer(ptx):
        extremes.setdefault(match["result"], []).append(match)
    compared = _compared_registers(ptx) if extremes else set()
    inner_halves = {
        inner["result"]
        for result in compared.intersection(extremes)
        for outer in extremes[result]
        for inner in (*extremes.get(outer["left"], ()), *extremes.get(outer["right"], ()))
        if inner["code"] != outer["code"] and any(map(_is_floor_at_zero, (inner, outer)))
    }

    def isolated(match: re.Match[str]) -> str:
        return match[0] + (f" {_OPAQUE.format(match['result'])}" if match["result"] in inner_halves else "")

    return _EXTREME.sub(isolated, ptx)


def _compared_registers(ptx: str) -> set[str]:
    """Return the registers that are compared, as they are or after a step that the assembler sees through."""
    found = _operands_of(ptx, lambda code: code == "setp")
    steps = _TRANSPARENT.findall(ptx)
    while more := {source for result, source in steps if result in found} - found:
        found |= more
    return found


def _is_floor_at_zero(extreme: re.Match[str]) -> bool:
    return extreme["code"] == "max" and "0" in extreme.group("left", "right")


def _operands_of(ptx: str, is_wanted: Callable[[str], bool]) -> set[str]:
    lists = (operands for code, operands in _INSTRUCTION.findall(ptx) if is_wanted(code))
    return {register for operands in lists for register in _REGISTER.findall(operands)}


def isolate_negations(ptx: str) -> str:
    """Return PTX that computes the same, in which no integer negation can be folded wrongly. Most PTX is unchanged."""
    return _for_each_kernel(ptx, _isolate_negations_of_kernel) if _NEGATION.search(ptx) else ptx


def _isolate_negations_of_kernel(ptx: str) -> str:
    doubtful = _operands_of(ptx, lambda code: code not in _TRUSTED_USERS)

    def isolated(match: re.Match[str]) -> str:
        if match["bits"] == "32" and match["result"] not in doubtful:
            return match[0]
        widen, narrow = ("cvt.s32.s16", "cvt.u16.u32") if match["bits"] == "16" else ("mov.b32", "mov.b32")
        code = "abs" if match["code"] == "abs" else "neg"
        return (
            f"{{ .reg .b32 negated; {widen} negated, {match['operand']}; {code}.s32 negated, negated; "
            f"{_OPAQUE.format('negated')} {narrow} {match['result']}, negated; }}"
        )

    return _NEGATION.sub(isolated, ptx)
