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

import pytest

import tack
from tack import conformance

MUTANTS = int(os.environ.get("TACK_TEST_MUTANTS", "3"))
TOPICS = sorted({case.topic for case in conformance.cases()} - {"ops", "random", "host"})
EXPRESSIONS = [
    *("0", "-1", "0.5", "True", "None", "'text'", "()", "(1, 2)", "[1, 2.5]", "...", "2**64", "1e999", "tack", "len"),
    *("tack.f32", "tack.vec2()", "range(3)", "tack.ndindex(2, 2)", "tack.identity(2)", "tack.thread_id()", "1 // 0"),
]
AROUND = [
    *(
        "-{}",
        "not {}",
        "~{}",
        "{}[0]",
        "{}[1:]",
        "{}[()]",
        "{}.x",
        "{}.shape",
        "{}.sum()",
        "{}()",
        "({},)",
        "[{0}, {0}]",
    ),
    *("len({})", "int({})", "abs({})", "round({})", "min({})", "range({})", "tack.u64({})", "print({})", "{} / 2"),
    *("{0} @ {0}", "{0} if {0} else 1", "{0} and {0}", "{0} ** {0}", "{0} == {0}", "tack.block_sum({})", "f'{{{}}}'"),
]
STATEMENTS = ["break", "continue", "return", "return 1", "pass", "tack.barrier()", "while True: pass"]


def mutate(function, draw):
    """Replace one expression or one statement of a function's tree."""
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    values = [
        node for node in nodes if isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", 0), ast.Store)
    ]
    statements = [node for node in nodes if isinstance(node, ast.stmt)]
    if draw.random() < 0.7:
        old = draw.choice(values)
        around = draw.choice(AROUND).format(f"({ast.unparse(old)})")
        text = draw.choice([ast.unparse(draw.choice(values)), draw.choice(EXPRESSIONS), around])
        new = ast.parse(text, mode="eval").body
    else:
        old = draw.choice(statements)
        new = copy.deepcopy(draw.choice([draw.choice(statements), ast.parse(draw.choice(STATEMENTS)).body[0]]))

    class Replacer(ast.NodeTransformer):
        def visit(self, node):
            return new if node is old else self.generic_visit(node)

    return Replacer().visit(function)


def mutants(case):
    for number in range(MUTANTS):
        draw, file = random.Random(f"{case.name} {number}"), f"<{case.name} {number}>"
        tree = ast.parse(textwrap.dedent(inspect.getsource(case.function))).body[0]
        tree.decorator_list = []
        names = {**case.function.__globals__, **inspect.getclosurevars(case.function).nonlocals, "tack": tack}
        try:
            source = ast.unparse(mutate(tree, draw)) + "\n"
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
                    tack.inspect(tack.kernel(function), *arguments, mode="ir", target="interpreter/grid")
                except tack.CompileError as error:
                    if error.location is None or error.location.chain()[0].file != function.__code__.co_filename:
                        faults.append(f"no line in: {error}\n{source}")
                except Exception as error:
                    faults.append(f"{type(error).__name__}: {str(error)[:200]}\n{source}")
    assert tried and not faults, "\n".join(faults)
