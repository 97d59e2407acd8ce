"""Rewriting a kernel's source in the form that a peer compiles best."""

import ast
import inspect
import linecache
import textwrap

import numpy as np


def is_single(arguments):
    """Tell whether a kernel's floats are f32."""
    return not any(isinstance(argument, np.ndarray) and argument.dtype == np.float64 for argument in arguments)


def redefined(function, translator, names):
    """Return a function of the source that a translator makes, which also sees some names."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    definition.decorator_list = []
    source = ast.unparse(ast.fix_missing_locations(translator.visit(definition))) + "\n"
    # Taichi reads the source again.
    file = f"<{function.__name__} for {type(translator).__name__}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    scope = {**function.__globals__, **names}
    exec(compile(source, file, "exec"), scope)
    return scope[function.__name__]


def called_functions(function):
    """Return the plain form of each Tack function that a function calls, by name."""
    found = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    return {name: value.py_func for name, value in found.items() if hasattr(value, "py_func")}


def nested_loops(loop):
    """Spell a loop over `tack.ndindex` as loops over ranges. Any other loop stays as it is."""
    if ast.unparse(loop.iter.func) != "tack.ndindex":
        return loop
    body = loop.body
    for target, extent in zip(loop.target.elts[::-1], loop.iter.args[::-1], strict=True):
        bounds = extent.elts if isinstance(extent, ast.Tuple) else [extent]
        body = [ast.For(target, ast.Call(ast.Name("range", ast.Load()), bounds, []), body, [])]
    return body[0]


class ForNumba(ast.NodeTransformer):
    """Makes every float a call of `float`, as Numba would widen f32 to meet a literal or an integer."""

    def __init__(self, single):
        self.single = single
        self._depth = 0

    def names(self):
        """Return what the new source must see."""
        # Numba's int() keeps an unsigned type, and its arithmetic then goes through f64.
        return {"float": np.float32 if self.single else np.float64, "int": np.int64, "u32": np.uint32}

    def parallel(self, loop):
        """Return the form of an outermost loop."""
        return loop

    def visit_For(self, loop):
        """Nest the loops."""
        self._depth += 1
        self.generic_visit(loop)
        self._depth -= 1
        return nested_loops(loop) if self._depth else self.parallel(nested_loops(loop))

    def visit_Attribute(self, attribute):
        """Drop `tack.` from a type."""
        return ast.Name("u32", ast.Load()) if ast.unparse(attribute) == "tack.u32" else self.generic_visit(attribute)

    def visit_Constant(self, literal):
        """Type a float literal."""
        return _as_float(literal) if isinstance(literal.value, float) else literal

    def visit_BinOp(self, operation):
        """Type what divides, and what meets a conversion."""
        self.generic_visit(operation)
        if isinstance(operation.op, ast.Div):
            operation.left = _as_float(operation.left)
        if ast.unparse(operation.left).startswith("float("):
            operation.right = _as_float(operation.right)
        return operation


def _as_float(value):
    return ast.Call(ast.Name("float", ast.Load()), [value], [])
