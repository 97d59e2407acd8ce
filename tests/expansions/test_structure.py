"""Every op has an expansion, which ends in required ops and needs no type that its operands do not."""

import functools
import subprocess
import sys

import pytest

from tack.expansions import find_expansion
from tack.frontend.kernel import lower_expansion
from tack.ir import OPS, boolean, f32, verify

from .running import OVERLOADS, label


@functools.cache
def lowered(overload):
    code, operands, result = overload
    function = lower_expansion(find_expansion(code, operands[0]), operands, result, OPS[code].bind_meaning is not None)
    verify(function)
    return function


def fully_expanded(overload, callers=()):
    """Yield the ops that are left once every expansion, that of `rem` too, has been inlined."""
    assert overload not in callers, " -> ".join(map(label, (*callers, overload)))
    for op in lowered(overload).walk():
        inner = op.code, tuple(arg.type for arg in op.args), op.type
        if OPS[op.code].overloads and inner in OVERLOADS:
            yield from fully_expanded(inner, (*callers, overload))
        else:
            yield op


@pytest.mark.parametrize("overload", OVERLOADS, ids=label)
def test_ends_in_required_ops_of_no_greater_width(overload):
    _, operands, result = overload
    # Constants that were folded stay in the function, unused, until dead code is removed.
    ops = [op for op in fully_expanded(overload) if op.code != "const"]
    assert {op.code for op in ops if not OPS[op.code].required} <= {"table"}
    assert max(op.dtype.bits for op in ops if op.type) <= max(32, operands[0].bits, result.bits)


def test_other_ops_have_none():
    assert find_expansion("add", f32) is None
    assert find_expansion("popcount", f32) is None
    assert find_expansion("abs", boolean) is None


def test_modules_load_by_op():
    program = (
        "import sys, tack.expansions as expansions, tack.ir as ir; expansions.find_expansion('mod', ir.i32);"
        "print(*sorted(name for name in sys.modules if name.startswith('tack.expansions.')))"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert loaded == [f"tack.expansions.{name}" for name in ("integers", "primitives", "registry")]
