"""Kernels from a few lines of source, whose parameters are the names of ARGUMENTS that they mention."""

import ast
import builtins
import itertools
import linecache
import textwrap

import numpy as np

import tack
from tack.frontend.kernel import lower_kernel
from tack.ir import meaning_of, verify
from tack.passes.dead_code import remove_dead_code
from tack.passes.simplify import simplify
from tack.passes.updates import protect_updates
from tack.runtime.arguments import Call

ARGUMENTS = {
    **dict.fromkeys("abxy", np.zeros(64, np.float32)),
    **dict.fromkeys("uvc", np.zeros((8, 8), np.float32)),
    "cube": np.zeros((4, 4, 4), np.float32),
    "wide": np.zeros(64, np.float64),
    **dict.fromkeys(("keys", "bins"), np.zeros(64, np.int32)),
    "flags": np.zeros(64, bool),
    **dict.fromkeys("nmhws", 4),
}
_numbers = itertools.count()


def define(body, **given):
    """Return the plain function with this body, which starts on line 2, and its arguments by name."""
    body = textwrap.dedent(body).strip("\n")
    mentioned = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    arguments = {name: np.copy(value) if np.ndim(value) else value for name, value in ARGUMENTS.items()} | given
    arguments = {name: value for name, value in arguments.items() if name in mentioned}
    source = f"def example({', '.join(arguments)}):\n{textwrap.indent(body, '    ')}\n"
    file = f"example{next(_numbers)}.py"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names = {"tack": tack, "np": np, "__name__": "example"}
    exec(compile(source, file, "exec"), names)
    return names["example"], arguments


def lower(body, **given):
    """Return the IR that the safety passes are given, and its signature."""
    function, arguments = define(body, **given)
    target = tack.device("interpreter").target
    signature = Call("example", list(arguments), list(arguments.values()), target=target).signature
    simplified = simplify(lower_kernel(tack.kernel(function), signature).function, before_checks=True)
    return remove_dead_code(simplified, before_checks=True), signature


def protected(text, **given):
    function, signature = lower(lines(text), **given)
    result = protect_updates(function, signature)
    verify(result)
    return result


def protections(text, **given):
    found = (op for op in protected(text, **given).walk() if op.code in ("atomic", "accumulate", "atomic_cas"))
    return [f"{op.code} {op.attrs.get('operator', '')}".strip() for op in found]


def codes(function):
    return [op.code for op in function.walk()]


def run(body, device="interpreter", **given):
    """Run a kernel on its arguments, which it changes, and return them."""
    function, arguments = define(body, **given)
    with tack.device(device) if isinstance(device, str) else device:
        tack.kernel(function)(**arguments)
    return arguments


def assert_as_python(body, device="interpreter", **given):
    function, expected = define(body, **{name: np.copy(v) if np.ndim(v) else v for name, v in given.items()})
    function(**expected)
    for name, actual in run(body, device, **given).items():
        np.testing.assert_array_equal(actual, expected[name], err_msg=name)


def lines(text):
    """Spell nested statements on one line: a block starts after ": ", and "; " keeps the depth, "< " undoes one."""
    out, depth = [], 0
    for statement in text.split("; "):
        while statement.startswith("< "):
            statement, depth = statement[2:], depth - 1
        *headers, last = statement.split(": ")
        for header in headers:
            out.append("    " * depth + header + ":")
            depth += 1
        out.append("    " * depth + last)
    return "\n".join(out)


def on_host(function, arguments):
    """Evaluate a function without control flow by the op table, on a kernel's arguments, and return its results."""
    values = {}
    for param in function.params:
        value = arguments[param.attrs["name"]]
        values[param] = value if np.ndim(value) else param.dtype(value)
    for op in function.body.ops:
        operands = [values[arg] for arg in op.args]
        if op.code == "extent":
            values[op] = np.int64(operands[0].shape[op.attrs["axis"]])
        elif op.code == "check" and not operands[0]:
            raise getattr(builtins, op.attrs["error"])(op.attrs["text"].format(*operands[1:]))
        elif op.type:
            with np.errstate(all="ignore"):
                values[op] = meaning_of(op.code, op.type, op.attrs)(*operands)
    return tuple(values[result] for result in function.results)
