"""Check and time the kernels on the GPU devices and the peers that are present. A wrong result exits with 1."""

import argparse
import functools
import importlib
import sys
import warnings

import tack
from benchmarks.gpu import report
from benchmarks.gpu.cases import OTHERS, WORKLOADS, make_case
from benchmarks.gpu.contenders import with_cupy, with_tack, with_torch
from benchmarks.gpu.measure import check, measure


def _lazily(module, function, **keywords):
    return lambda case: getattr(importlib.import_module(f"benchmarks.gpu.{module}"), function)(case, **keywords)


PEERS = {
    report.PLAIN: _lazily("cuda_c", "plain"),
    report.TUNED: _lazily("cuda_c", "tuned"),
    report.CUPY: with_cupy,
    report.TORCH: with_torch,
    report.NUMBA: _lazily("numba_kernels", "with_numba", fastmath=False),
    report.NUMBA_FAST: _lazily("numba_kernels", "with_numba", fastmath=True),
}


def _options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join((*WORKLOADS, *OTHERS))}; the first nine by default")
    parser.add_argument("--all", action="store_true", help="run every case")
    parser.add_argument("--devices", nargs="+", default=["cuda", "opencl", "vulkan"], help="Tack's devices")
    parser.add_argument("--no-peers", action="store_true", help="run Tack alone")
    parser.add_argument("--rounds", type=int, default=7, help="turns for each contender")
    parser.add_argument("--shrink", type=int, default=1, help="divide the sizes by this, for a small device")
    options = parser.parse_args()
    if unknown := set(options.cases).difference(WORKLOADS, OTHERS):
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    return options


def _tack_makers(device_names):
    makers = {}
    for name in device_names:
        try:
            device = tack.device(name)
        except RuntimeError as error:
            print(f"Skipping {name}: {error}")
        else:
            print(f"{name}: {device.name}")
            makers[f"tack {device.type}"] = functools.partial(with_tack, device)
    return makers


def _checked_contenders(case, makers):
    """Return the contenders that get a case right, and whether all of Tack's do."""
    contenders, right = {}, True
    for name, make in list(makers.items()):
        try:
            if contender := make(case):
                check(case, contender)
                contenders[name] = contender
        except ImportError as error:
            print(f"Skipping {name}: {error}")
            del makers[name]
        except Exception as error:
            print(f"{name} failed on {case.name}: {type(error).__name__}: {error}")
            right = right and name in PEERS
    return contenders, right


def main():
    """Run the benchmark, and return the exit status."""
    options = _options()
    makers = _tack_makers(options.devices)
    if not makers:
        return "There is no device to measure."
    if report.CUDA in makers and not options.no_peers:
        makers |= PEERS
    warnings.filterwarnings("ignore", message=".*Grid size.*")

    times, all_right = {}, True
    for name in (*WORKLOADS, *OTHERS) if options.all else options.cases or WORKLOADS:
        contenders, right = _checked_contenders(make_case(name, options.shrink), makers)
        times[name] = measure(contenders, options.rounds)
        all_right = all_right and right
        print(
            f"{name}: " + ", ".join(f"{who} {seconds * 1e3:.4g} ms" for who, seconds in times[name].items()), flush=True
        )
    print(report.times_table(times), report.targets_table(times), sep="\n\n")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
