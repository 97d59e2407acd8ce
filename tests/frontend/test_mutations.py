"""Mangled kernels compile or are refused with a line. None ends in an error of the compiler's own.

TACK_TEST_MUTANTS sets how many mutants of each conformance kernel to try.
"""

import ast
import copy
import inspect
import linecache
import os
import random
import textwrap
import warnings

import numpy as np
import pytest

import tack
from tack import conformance

MUTANTS = int(os.environ.get("TACK_TEST_MUTANTS", "3"))
TOPICS = sorted({case.topic for case in conformance.cases() if case.trials[0].calls_kernel} - {"ops", "random"})
TARGETS = ["interpreter/grid", "cpu"]
EXPRESSIONS = [
    *("0", "-1", "0.5", "True", "None", "'text'", "()", "(1, 2)", "[1, 2.5]", "...", "2**64", "1e999", "tack", "len"),
    *("tack.f32", "tack.vec2()", "range(3)", "tack.ndindex(2, 2)", "tack.identity(2)", "tack.thread_id()", "1 // 0"),
    *(
        "b'x'",
        "1j",
        "{}",
        "{1}",
        "lambda v: v",
        "np",
        "np.pi",
        "np.float16",
        "np.zeros(3)",
        "tack.u64(3)",
        "tack.i8(-1)",
    ),
    *("float('nan')", "-(2**63)", "[]", "[[1], 2]", "slice(1)", "tack.shared(tack.i8, 4)", "tack.local_array(bool, 3)"),
    *("tack.parallel(3)", "tack.vec3(1, 2, 3)", "undefined", "tack.math.mix", "tack.random.seed(1, 2)", "print"),
]
#: Each is filled with the old expression, and then another of the kernel's.
AROUND = [
    *("-{}", "not {}", "~{}", "{}[0]", "{}[1:]", "{}[()]", "{}.x", "{}.shape", "{}.sum()", "{}()", "({},)", "[{}, {}]"),
    *("len({})", "int({})", "abs({})", "round({})", "min({})", "range({})", "tack.u64({})", "print({})", "{} / 2"),
    *("{} @ {}", "{0} if {1} else {1}", "{0} and {1}", "{} ** {}", "{} == {}", "tack.block_sum({})", "f'{{{}}}'"),
    *("{}[{}]", "{}[::{}]", "{}[..., None]", "{}.flat[{}]", "{}.T", "{}({})", "{}(*{})", "{}(key={})", "{} << {}"),
    *("{} % {}", "{} in {}", "{} is {}", "(walrus := {})", "[k for k in {} if {}]", "sum(k for k in {})", "(*{}, 1)"),
    *("zip({}, {})", "enumerate({}, {})", "reversed({})", "divmod({}, {})", "max({}, {})", "np.dot({}, {})", "any({})"),
    *("tack.atomic_add({}, {}, 1)", "tack.select({0}, {1}, {0})", "tack.bitcast({}, {})", "tack.ndindex({}, {})"),
    *("isinstance({}, {})", "f'{{{}:{{{}}}}}'", "{}.dtype({})", "{}.dot({})", "tack.local_array_like({}, {})"),
]
#: Each is filled with a name of the kernel's, and two of its expressions.
STATEMENTS = [
    *("break", "continue", "return", "return {1}", "pass", "tack.barrier()", "while True: pass", "del {0}", "{1}"),
    *(
        "{0} = {1}",
        "{0} += {1}",
        "{0}, *rest = {1}",
        "{0}[{1}] = {2}",
        "{0}.x = {1}",
        "{0}[:] *= {1}",
        "{0}: int = {1}",
    ),
    *("for {0} in {1}: pass", "while {1}: {0} = {2}", "if {1}: {0} = {2}", "assert {1}, {2}", "raise {1}", "yield {1}"),
    *("import math", "global g", "with {1}: pass", "def inner(): pass", "class Inner: pass", "{0} = {0}, {1}"),
]
OPERATORS = [ast.Add, ast.Div, ast.FloorDiv, ast.Pow, ast.MatMult, ast.BitAnd, ast.RShift]


def mutate(function, draw):
    """Replace one expression, operator, target or statement of a function's tree."""
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    expressions = [node for node in nodes if isinstance(node, ast.expr)]
    targets = [node for node in expressions if isinstance(getattr(node, "ctx", None), ast.Store)]
    values = [node for node in expressions if node not in targets] or [ast.Constant(0)]
    statements = [node for node in nodes if isinstance(node, ast.stmt)]
    operations = [node for node in nodes if isinstance(node, ast.BinOp | ast.AugAssign)]
    one, other = (f"({ast.unparse(draw.choice(values))})" for _ in range(2))
    kind = draw.random()
    if kind < 0.08 and operations:
        old = new = draw.choice(operations)
        new.op = draw.choice(OPERATORS)()
    elif kind < 0.16 and targets:
        old, new = draw.choice(targets), copy.deepcopy(draw.choice(targets))
    elif kind < 0.75:
        old = draw.choice(values)
        around = draw.choice(AROUND).format(
            f"({ast.unparse(old)})", draw.choice([one, f"({draw.choice(EXPRESSIONS)})"])
        )
        new = ast.parse(draw.choice([one, draw.choice(EXPRESSIONS), around, around]), mode="eval").body
    else:
        old = draw.choice(statements)
        name = draw.choice([node.id for node in nodes if isinstance(node, ast.Name)] or ["name"])
        drawn = ast.parse(draw.choice(STATEMENTS).format(name, one, other)).body[0]
        new = draw.choice([copy.deepcopy(draw.choice(statements)), drawn, [drawn, old], [old, drawn]])

    class Replacer(ast.NodeTransformer):
        def visit(self, node):
            return new if node is old else self.generic_visit(node)

    return Replacer().visit(function)


def mutants(case):
    for number in range(MUTANTS):
        draw, file = random.Random(f"{case.name} {number}"), f"<{case.name} {number}>"
        tree = ast.parse(textwrap.dedent(inspect.getsource(case.function))).body[0]
        tree.decorator_list = []
        names = {**case.function.__globals__, **inspect.getclosurevars(case.function).nonlocals, "tack": tack, "np": np}
        try:
            for _ in range(draw.choice([1, 1, 1, 2])):
                tree = mutate(tree, draw)
            source = ast.unparse(tree) + "\n"
            exec(compile(source, file, "exec"), names)
        except SyntaxError:
            continue
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        yield source, names[tree.name]


@pytest.mark.parametrize("topic", TOPICS)
def test_mutants_compile_or_are_refused(topic):
    faults, tried = [], 0
    for case in {case.function: case for case in conformance.cases([f"{topic}.*"])}.values():
        arguments = next(case.examples(case.modes[0]), None)
        with warnings.catch_warnings(action="ignore"):
            for source, function in mutants(case) if arguments else ():
                tried += 1
                try:
                    tack.inspect(tack.kernel(function), *arguments, target=TARGETS[tried % 2])
                except tack.CompileError as error:
                    if error.location is None or error.location.chain()[0].file != function.__code__.co_filename:
                        faults.append(f"no line in: {error}\n{source}")
                except Exception as error:
                    faults.append(f"{type(error).__name__}: {str(error)[:200]}\n{source}")
    print(f"{tried} mutants")
    assert tried and not faults, "\n".join(faults)
