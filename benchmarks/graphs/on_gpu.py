"""The same functions on a GPU's own arrays, beside PyTorch's eager and compiled forms."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import tack
from benchmarks.gpu.measure import measure
from benchmarks.graphs import functions
from benchmarks.graphs.functions import Case


class Contender(NamedTuple):
    """A way to queue one call, and to wait for all that were queued."""

    call: Callable
    wait: Callable


def torch_softmax(x):
    """Spell `functions.softmax` for PyTorch."""
    e = (x - x.amax(-1, keepdim=True)).exp()
    return e / e.sum(-1, keepdim=True)


def torch_layer_norm(x, gain, bias):
    """Spell `functions.layer_norm` for PyTorch."""
    return (x - x.mean(-1, keepdim=True)) / (x.var(-1, keepdim=True, correction=0) + 1e-5).sqrt() * gain + bias


def torch_standardize_columns(x):
    """Spell `functions.standardize_columns` for PyTorch."""
    return (x - x.mean(0)) / x.std(0, correction=0)


def row_sums(x):
    """Add up each row."""
    return x.sum(1)


_ROWS = (32768, 4096)
CASES = [
    (Case(functions.softmax, [_ROWS]), torch_softmax),
    *((Case(functions.softmax, [(2**27 // n, n)], label=f"softmax_{n}"), torch_softmax) for n in (16, 256, 32768)),
    (Case(functions.layer_norm, [_ROWS, _ROWS[1:], _ROWS[1:]]), torch_layer_norm),
    (Case(functions.standardize_columns, [_ROWS]), torch_standardize_columns),
    (Case(row_sums, [(4, 2**25)], label="few_long_rows"), row_sums),
    (Case(functions.laplacian, [(8192, 8192)]), functions.laplacian),
    (Case(functions.matvec, [(8192, 8192), (8192,)]), functions.matvec),
    (Case(functions.matmul, [(2048, 2048)] * 2), functions.matmul),
    (Case(functions.matmul_transposed, [(2048, 2048)] * 2), functions.matmul_transposed),
]


def first_call(contender):
    """Return the seconds that a contender's first call takes, and its result."""
    start = time.perf_counter()
    result = contender.call()
    contender.wait()
    return time.perf_counter() - start, result


def torch_contenders(function, arguments, compiles):
    """Return PyTorch's forms of a function, if PyTorch is installed and has a GPU."""
    try:
        import torch
    except ImportError:
        return {}
    if not torch.cuda.is_available():
        return {}
    tensors = [torch.from_numpy(argument).cuda() for argument in arguments]
    forms = {"eager": function} | ({"torch.compile": torch.compile(function)} if compiles else {})
    return {name: Contender(lambda form=form: form(*tensors), torch.cuda.synchronize) for name, form in forms.items()}


def compare(case, for_torch, rounds):
    """Print each contender's time, and its first call's."""
    arguments, graph = case.arguments(np.float32), tack.graph(case.function)
    placed = [tack.array(argument) for argument in arguments]
    contenders = {"tack": Contender(lambda: graph(*placed), tack.sync)}
    firsts = {"tack": first_call(contenders["tack"])}
    contenders |= torch_contenders(for_torch, arguments, compiles=case.name == "softmax")
    firsts |= {name: first_call(contender) for name, contender in contenders.items() if name != "tack"}
    expected = case.function(*arguments)
    for name, (_, result) in firsts.items():
        found = (result if name == "tack" else result.cpu()).numpy()
        np.testing.assert_allclose(
            found[::61], expected[::61], rtol=1e-3, atol=1e-3 * abs(expected[0]).max(), err_msg=name
        )
    times = measure(contenders, rounds)
    figures = (f"{name} {1e3 * times[name]:.3f} ms (first call {firsts[name][0]:.2f} s)" for name in contenders)
    print(f"{case.name} {case.shapes[0]}: {', '.join(figures)}", flush=True)


def main(names, rounds):
    """Time the named cases, or all, on the default device."""
    for case, for_torch in CASES:
        if case.name in (names or [case.name]):
            compare(case, for_torch, rounds)
