"""Checks each function's result, and then times the contenders in turn.

python -m benchmarks.graphs                       # the CPU, beside NumPy and numexpr
python -m benchmarks.graphs softmax --dtypes f4
python -m benchmarks.graphs --parts calls
python -m benchmarks.graphs --device cuda         # beside PyTorch, if that is installed
"""

import argparse
import time
import tracemalloc

import numpy as np

import tack
from benchmarks.cpu.timing import best_times
from benchmarks.graphs import functions, on_gpu


def peak_beyond_result(call):
    """Return the most bytes that a call holds at once, less those of its result."""
    tracemalloc.start()
    result = call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak - result.nbytes


def compare(case, dtype, rounds):
    """Print a row of the CPU's table."""
    arguments, graph = case.arguments(dtype), tack.graph(case.function)
    forms = {"tack": graph, "numpy": case.function, "numexpr": functions.evaluate and case.numexpr}
    calls = {name: (lambda form=form: form(*arguments)) for name, form in forms.items() if form}
    start = time.perf_counter()
    graph(*arguments)
    first = time.perf_counter() - start
    expected = case.function(*(argument.astype(np.float64) for argument in arguments))
    for name, call in calls.items():
        np.testing.assert_allclose(call(), expected, rtol=1e-4, atol=1e-4, err_msg=name)
    # BLAS's threads spin for a while after a call, and would take the cores of whoever comes next.
    times = best_times(calls, rounds, burst=0.25 if case.numexpr is None else 0.05)
    cells = [case.name, dtype.name, len(graph.plan(*arguments).kernels)]
    cells += [f"{1e3 * times[name]:.3g}" if name in times else "" for name in forms]
    cells += [f"{times[name] / times['tack']:.2g}x" if name in times else "" for name in ("numpy", "numexpr")]
    cells += [f"{peak_beyond_result(calls['tack']) / arguments[0].nbytes:.1%}", f"{first:.2f}"]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def time_calls(rounds, repeats=1000):
    """Print what a call costs when there is nearly nothing to compute, and when it must be traced first."""
    graph, x = tack.graph(functions.softmax), np.ones((4, 8), np.float32)
    np.testing.assert_allclose(graph(x), functions.softmax(x))
    calls = {
        "A warm call": lambda: [graph(x) for _ in range(repeats)],
        "NumPy's call": lambda: [functions.softmax(x) for _ in range(repeats)],
    }
    times = {name: seconds / repeats for name, seconds in best_times(calls, rounds).items()}
    lengths = iter(range(9, 10**6))
    times |= best_times({"A call with a new shape": lambda: graph(np.ones((2, next(lengths)), np.float32))}, rounds)
    for name, seconds in times.items():
        print(f"{name}: {1e6 * seconds:.3g} us")


def main():
    """Run what the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="the functions to time; by default, all")
    parser.add_argument("--parts", nargs="+", choices=["functions", "calls"], default=["functions", "calls"])
    parser.add_argument("--dtypes", nargs="+", type=np.dtype, default=[np.dtype("f4"), np.dtype("f8")])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    tack.set_default_device(options.device)
    if not tack.get_default_device().uses_host_memory:
        on_gpu.main(options.names, options.rounds)
        return
    if "functions" in options.parts:
        times, ratios = "Tack, ms | NumPy | numexpr", "Against NumPy | Against numexpr"
        print(f"| Function | Type | Kernels | {times} | {ratios} | Temporaries | First call, s |")
        for case in (case for case in functions.CASES if case.name in (options.names or [case.name])):
            for dtype in options.dtypes:
                compare(case, dtype, options.rounds)
    if "calls" in options.parts:
        time_calls(options.rounds)


if __name__ == "__main__":
    main()
