"""Time Tack on the CPU beside whichever of Numba and Taichi are installed. Every result is checked first."""

import argparse
import importlib
import importlib.util
import os
from functools import partial

import numpy as np

import tack
from benchmarks import applications, workloads
from benchmarks.cpu import others, processes, references, timing
from tack_backend_cpu.threads import thread_count

#: How many times as fast as the best peer Tack should be.
TARGETS = {
    "saxpy": 0.9,
    "total": 0.9,
    "stencil": 0.9,
    "histogram": 15,
    "black_scholes": 3,
    "mandelbrot": 6,
    "nbody": 0.8,
    "matmul": 8,
}
NBODY_TARGET_WITHOUT_FAST_MATH = 6
#: The power of a workload's size that its work grows with, where that is not 1.
EXPONENTS = {"stencil": 2, "mandelbrot": 2, "nbody": 2, "matmul": 3}
PARTS = ("workloads", "applications", "others", "calls", "start-up", "growth")


class Peers:
    """The other compilers that are installed, each held to Tack's number of threads."""

    def __init__(self, wanted):
        os.environ.setdefault("NUMBA_NUM_THREADS", str(thread_count()))
        self.modules = {
            name: importlib.import_module(f"benchmarks.cpu.{name}_forms")
            for name in wanted
            if importlib.util.find_spec(name)
        }
        if "taichi" in self.modules:
            self.modules["taichi"].start(thread_count())

    def contenders(self, function, arguments):
        """Return Tack's kernel and then the peers' forms of it, by name."""
        kernels = {"tack": tack.kernel(function)}
        for module in self.modules.values():
            kernels |= module.contenders(function, arguments)
        return kernels


def verdict(ratio, target, at_most=False):
    """Show a ratio, and whether it meets a target."""
    if target is None:
        return f"{ratio:.2f}x"
    met = ratio <= target if at_most else ratio >= target
    return f"{ratio:.2f}x (target {'at most ' * at_most}{target}x: {'met' if met else 'MISSED'})"


def race(name, kernels, make_arguments, expected, rounds):
    """Check the contenders and print their times. A peer that is wrong is left out; if Tack is, the run stops."""
    for contender, kernel in list(kernels.items()):
        if not references.agrees(name, references.outcome(kernel, make_arguments()), expected):
            if contender == "tack":
                raise SystemExit(f"{name}: Tack's result is wrong")
            print(f"{name}: {contender} gave a wrong result, and is left out")
            del kernels[contender]
    arguments = make_arguments()
    times = timing.best_times({contender: partial(kernel, *arguments) for contender, kernel in kernels.items()}, rounds)
    print(f"{name:18}", "  ".join(f"{contender} {1e3 * seconds:.3g}" for contender, seconds in times.items()))
    return times


def compare(times, label, peers, target=None):
    """Print Tack's speed against the fastest of some peers, if any of them ran."""
    ran = [times[peer] for peer in peers if peer in times]
    if ran:
        print(f"{'':18}   against {label}: {verdict(min(ran) / times['tack'], target)}")


def run_workloads(peers, options):
    """Time the eight workloads against their targets."""
    for name in options.selected(workloads.KERNELS):
        make_arguments = partial(workloads.arguments, name, workloads.SIZES[name]["cpu"])
        kernels = peers.contenders(workloads.KERNELS[name], make_arguments())
        times = race(name, kernels, make_arguments, references.reference(name, make_arguments()), options.rounds)
        compare(times, "the best parallel peer", ("numba", "numba fast", "taichi"), TARGETS[name])
        compare(times, "serial Numba", ("numba serial",))
        if name == "nbody":
            compare(times, "Numba without fast math", ("numba",), NBODY_TARGET_WITHOUT_FAST_MATH)


def run_applications(peers, options):
    """Time the ten applications."""
    for name in options.selected(applications.KERNELS):
        make_arguments = partial(applications.arguments, name, applications.SIZES[name]["cpu"])
        run_other(applications.KERNELS[name], make_arguments, peers, options.rounds)


def run_others(peers, options):
    """Time the further kernels."""
    for name in options.selected(others.CASES):
        run_other(*others.CASES[name], peers, options.rounds)


def run_other(function, make_arguments, peers, rounds):
    """Time a kernel that has no target. Exact Numba gives its right result; without it, Tack's scalar code does."""
    kernels = peers.contenders(function, make_arguments())
    with tack.device("cpu", architecture="scalar"):
        expected = references.outcome(kernels.get("numba", kernels["tack"]), make_arguments())
    times = race(function.__name__, kernels, make_arguments, expected, rounds)
    compare(times, "the best peer", ("numba", "numba fast", "taichi"))


def run_calls(peers, options):
    """Time a warm call on tiny arrays."""
    a, x, y = workloads.arguments("saxpy", 8)
    kernels = {"tack": (tack.kernel(workloads.saxpy), (a, x, y))}
    if numba := peers.modules.get("numba"):
        kernels["numba"] = numba.translate(workloads.saxpy, parallel=True), (a, x, y)
        kernels["numba serial"] = numba.translate(workloads.saxpy), (a, x, y)
    if taichi := peers.modules.get("taichi"):
        kernels["taichi"] = taichi.contenders(workloads.saxpy, (a, x, y))["taichi"], (a, x, y)
    for kernel, arguments in kernels.values():
        kernel(*arguments)
    times = timing.warm_call_times(kernels, options.rounds)
    print(f"{'warm call, us':18}", "  ".join(f"{name} {1e6 * seconds:.3g}" for name, seconds in times.items()))
    if numba:
        print(f"{'':18}   of parallel Numba's time: {verdict(times['tack'] / times['numba'], 0.5, at_most=True)}")


def run_start_up(peers, options):
    """Time a process from its start to its first result."""
    times = processes.start_up_times(["tack", *peers.modules], options.rounds)
    for column, (label, target) in enumerate([("cold start, s", 0.7), ("cached start, s", 0.5)]):
        print(f"{label:18}", "  ".join(f"{name} {pair[column]:.3f}" for name, pair in times.items()))
        if peers.modules:
            ratio = times["tack"][column] / min(times[name][column] for name in peers.modules)
            print(f"{'':18}   of the best peer's time: {verdict(ratio, target, at_most=True)}")


def run_growth(peers, options):
    """Show how time and memory change between a tenth of each workload's work and all of it."""
    for name in options.selected(workloads.KERNELS):
        kernel, size = tack.kernel(workloads.KERNELS[name]), workloads.SIZES[name]["cpu"]
        sizes = round(size / 10 ** (1 / EXPONENTS.get(name, 1))), size
        calls = {size: partial(kernel, *workloads.arguments(name, size)) for size in sizes}
        calls[size]()
        small, large = timing.best_times(calls, options.rounds).values()
        line = f"{name:18} 10 times the work takes {large / small:.1f} times as long"
        if (first := processes.memory_use(name, sizes[0])) and (second := processes.memory_use(name, size)):
            line += f"; a call adds {first[1] / 2**20:.1f} and {second[1] / 2**20:.1f} MiB"
            line += f" to a process of {first[0] / 2**20:.0f} and {second[0] / 2**20:.0f}"
        print(line)


def main():
    """Run the parts that the command line asks for."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cpu", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--kernels", nargs="+", choices=[*workloads.KERNELS, *applications.KERNELS, *others.CASES])
    parser.add_argument("--peers", nargs="*", choices=("numba", "taichi"), default=("numba", "taichi"))
    parser.add_argument("--rounds", type=int, default=5, help="how often each contender takes its turn")
    options = parser.parse_args()
    options.selected = lambda names: [name for name in names if name in (options.kernels or names)]
    tack.set_default_device("cpu")
    peers = Peers(options.peers)
    print(f"{tack.device('cpu').target}, {thread_count()} threads, NumPy {np.__version__}; best times in ms")
    functions = run_workloads, run_applications, run_others, run_calls, run_start_up, run_growth
    runners = dict(zip(PARTS, functions, strict=True))
    for part in options.parts:
        runners[part](peers, options)


if __name__ == "__main__":
    main()
