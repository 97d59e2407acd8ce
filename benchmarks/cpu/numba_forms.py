"""Numba's best form of a kernel, made from the same source: `prange`, plain nested loops, and f32 literals."""

import ast

import numba
import numpy as np

from benchmarks.translation import ForNumba, called_functions, is_single, redefined


class _WithPrange(ForNumba):
    def parallel(self, loop):
        loop.iter.func = ast.Name("prange", ast.Load())
        return loop


def translate(function, single=True, **options):
    """Compile a kernel, and the functions that it calls, with Numba's options. With `single`, floats are f32."""
    translator, inner_options = _WithPrange(single), {**options, "parallel": False}
    called = {name: translate(inner, single, **inner_options) for name, inner in called_functions(function).items()}
    names = {**translator.names(), **called, "prange": numba.prange}
    return numba.njit(redefined(function, translator, names), error_model="numpy", **options)


def contenders(function, arguments):
    """Return a kernel's forms by name. A histogram has only a serial one, since Numba has no atomics on the CPU."""
    single = is_single(arguments)
    if function.__name__ == "histogram":
        return {"numba serial": translate(function, single)}

    def with_typed_scalars(kernel):
        return lambda *values: kernel(*(np.float32(v) if single and isinstance(v, float) else v for v in values))

    return {
        "numba": with_typed_scalars(translate(function, single, parallel=True)),
        "numba fast": with_typed_scalars(translate(function, single, parallel=True, fastmath=True)),
    }
