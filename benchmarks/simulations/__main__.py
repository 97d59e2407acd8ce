"""Time the examples' steps on the CPU beside Taichi, if it is installed, and time compiling. Results are checked."""

import argparse
import importlib
import importlib.util
import math

import numpy as np

import tack
from benchmarks.cpu.timing import best_times
from benchmarks.simulations.compiling import PIECES, cold_seconds
from benchmarks.simulations.steps import SIMULATIONS, Simulation
from tack_backend_cpu.threads import thread_count

HAS_TAICHI = importlib.util.find_spec("taichi") is not None
#: Steps before the check, so that it sees stress and vorticity.
WARM_UP = 300
MOST_COMPILE_SECONDS = 2
PIECE_COUNTS = (25, 50, 100, 200, 400)
#: The power of a kernel's size that still counts as linear growth.
MOST_POWER = 1.25


def verdict(is_met: bool, target: str) -> str:
    """Say whether a target is met."""
    return f"(target {target}: {'met' if is_met else 'MISSED'})"


def taichi_forms(simulation: Simulation) -> dict:
    """Give the functions that copy a simulation into Taichi, by the name of their form."""
    return importlib.import_module(f"benchmarks.simulations.{simulation.peer}").FORMS if HAS_TAICHI else {}


def race(name: str, size: int, rounds: int) -> None:
    """Start each contender from one state, check its next step against NumPy, and then time them in turn."""
    simulation = SIMULATIONS[name]
    state = simulation.make(size)
    for _ in range(WARM_UP):
        state.step()
    contenders = {"tack": state} | {f"taichi {form}": copy(state) for form, copy in taichi_forms(simulation).items()}
    expected = simulation.expected(state)
    for label, contender in contenders.items():
        contender.step()
        result = simulation.result(state) if contender is state else contender.result()
        np.testing.assert_allclose(result, expected, rtol=0, atol=simulation.tolerance, err_msg=label)

    times = best_times({label: contender.step for label, contender in contenders.items()}, rounds, burst=0.1)
    print(f"{name}, {simulation.describe(state)}, ms:", "  ".join(f"{k} {1e3 * v:.3g}" for k, v in times.items()))
    ours = times.pop("tack")
    if times:
        ratio = min(times.values()) / ours
        print(f"    against Taichi's best: {ratio:.2f}x", verdict(ratio >= simulation.target, f"{simulation.target}x"))


def run_steps(options: argparse.Namespace) -> None:
    """Time each simulation at each size."""
    if HAS_TAICHI:
        importlib.import_module("benchmarks.cpu.taichi_forms").start(thread_count())
    for name in options.simulations:
        for size in SIMULATIONS[name].sizes:
            race(name, size, options.rounds)


def run_compile(options: argparse.Namespace) -> None:
    """Time each simulation's first step in a new process."""
    for name in options.simulations:
        ours = cold_seconds(name, "tack", rounds=3)
        theirs = [f"taichi {form} {cold_seconds(name, form, rounds=3):.2f}" for form in taichi_forms(SIMULATIONS[name])]
        is_met = ours < MOST_COMPILE_SECONDS
        print(f"{name}, cold first step, s: tack {ours:.2f}", verdict(is_met, f"under {MOST_COMPILE_SECONDS}"), *theirs)


def run_growth(options: argparse.Namespace) -> None:
    """Time the first calls of ever longer kernels. The power is taken over the last fourfold growth."""
    print(f"cold first call, s, of a loop of {', '.join(map(str, PIECE_COUNTS))} pieces")
    for piece in PIECES:
        times = [cold_seconds(piece, count, rounds=2) for count in PIECE_COUNTS]
        power = math.log(times[-1] / times[-3]) / math.log(PIECE_COUNTS[-1] / PIECE_COUNTS[-3])
        figures = " ".join(f"{seconds:6.2f}" for seconds in times)
        print(f"    {piece:12}{figures}   size^{power:.2f}", verdict(power <= MOST_POWER, f"at most {MOST_POWER}"))


def main() -> None:
    """Run the parts that the command line asks for."""
    parts = {"steps": run_steps, "compile": run_compile, "growth": run_growth}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simulations", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--simulations", nargs="+", choices=SIMULATIONS, default=list(SIMULATIONS))
    parser.add_argument("--rounds", type=int, default=7, help="how often each contender takes its turn")
    options = parser.parse_args()
    tack.set_default_device("cpu")
    print(f"{tack.device('cpu').target}, {thread_count()} threads; best times")
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
