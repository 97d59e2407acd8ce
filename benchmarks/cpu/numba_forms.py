"""Numba's best form of a kernel, made from the same source: `prange`, plain nested loops, and f32 literals."""

import ast
import inspect
import textwrap

import numba
import numpy as np


class _Translator(ast.NodeTransformer):
    def __init__(self, single):
        self._single = single
        self._depth = 0

    def visit_For(self, loop):
        self._depth += 1
        self.generic_visit(loop)
        self._depth -= 1
        if ast.unparse(loop.iter.func) == "tack.ndindex":
            body = loop.body
            for target, extent in zip(loop.target.elts[::-1], loop.iter.args[::-1], strict=True):
                bounds = extent.elts if isinstance(extent, ast.Tuple) else [extent]
                body = [ast.For(target, ast.Call(ast.Name("range", ast.Load()), bounds, []), body, [])]
            (loop,) = body
        if self._depth == 0:
            loop.iter.func = ast.Name("prange", ast.Load())
        return loop

    def visit_Constant(self, literal):
        if self._single and isinstance(literal.value, float):
            return ast.Call(ast.Name("float", ast.Load()), [literal], [])
        return literal

    def visit_BinOp(self, operation):
        # An integer would make Numba widen the whole expression to f64.
        self.generic_visit(operation)
        if isinstance(operation.op, ast.Div) or ast.unparse(operation.left).startswith("float("):
            operation.right = ast.Call(ast.Name("float", ast.Load()), [operation.right], [])
        return operation


def translate(function, single=True, **options):
    """Compile a kernel, and the functions that it calls, with Numba's options. With `single`, floats are f32."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    definition.decorator_list = []
    module = ast.fix_missing_locations(ast.Module([_Translator(single).visit(definition)], []))
    # Numba's int() keeps an unsigned type, and its arithmetic then goes through f64.
    names = {**function.__globals__, "prange": numba.prange, "float": np.float32 if single else float, "int": np.int64}
    for name in function.__code__.co_names:
        if hasattr(names.get(name), "py_func"):
            names[name] = translate(names[name].py_func, single, **{**options, "parallel": False})
    exec(compile(module, function.__name__, "exec"), names)
    return numba.njit(names[function.__name__], error_model="numpy", **options)


def contenders(function, arguments):
    """Return a kernel's forms by name. A histogram has only a serial one, since Numba has no atomics on the CPU."""
    single = not any(isinstance(argument, np.ndarray) and argument.dtype == np.float64 for argument in arguments)
    if function.__name__ == "histogram":
        return {"numba serial": translate(function, single)}

    def with_typed_scalars(kernel):
        return lambda *values: kernel(*(np.float32(v) if single and isinstance(v, float) else v for v in values))

    return {
        "numba": with_typed_scalars(translate(function, single, parallel=True)),
        "numba fast": with_typed_scalars(translate(function, single, parallel=True, fastmath=True)),
    }
