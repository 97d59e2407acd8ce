"""Times the device "auto" beside the CPU and a GPU, on NumPy arrays of 10^2 to 10^8 elements.

    python -m benchmarks.dispatch
    python -m benchmarks.dispatch light heavy --gpu vulkan --largest 7

The target is that "auto" takes at most 1.5 times as long as the better fixed device, plus 5 us. The CPU is timed
twice, as a control: the ratio of its two medians is what the machine's noise alone gives.
"""

import argparse
import math
import os
import statistics
import time

import numpy as np

import tack
from benchmarks import workloads

FACTOR, ALLOWANCE = 1.5, 5e-6
#: A turn has at least this many calls and seconds.
LEAST_CALLS, LEAST_SECONDS = 5, 0.02
#: The contenders take turns for at least this many rounds and seconds, since a machine may be slow for a whole turn.
LEAST_ROUNDS, LEAST_SECONDS_IN_ALL = 3, 2.0


def heavy(x, out):
    """Iterate a map with several elementary functions."""
    for i in range(len(x)):
        value = x[i]
        for _ in range(16):
            value = math.exp(-value * value) + math.sqrt(math.log(2.0 + value)) / (3.0 + value)
        out[i] = value


def repeat(trips, out):
    """Loop as often as the data says, which no estimate can know."""
    for i in range(len(trips)):
        value = 0.0
        for _ in range(trips[i]):
            value = math.sqrt(value + 2.0)
        out[i] = value


def diffuse(u, spare, steps):
    """Run many small steps, each a launch."""
    for _ in range(steps):
        for i in tack.parallel(1, len(u) - 1):
            spare[i] = 0.5 * u[i] + 0.25 * (u[i - 1] + u[i + 1])
        for i in tack.parallel(1, len(u) - 1):
            u[i] = spare[i]


def running_mean(x, out):
    """Do work that has no parallel loop."""
    mean = 0.0
    for i in tack.serial(len(x)):
        mean = 0.9 * mean + 0.1 * x[i]
        out[i] = mean


def softmax(x):
    """Normalize each row, as a graph."""
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


class Data:
    """Inputs of any size, cut from arrays that are made once."""

    def __init__(self, size):
        self._uniform = np.resize(np.random.default_rng(0).random(min(size, 1_000_003), np.float32), size)

    def uniform(self, *shape):
        """Return floats from 0 to 1, which must not be written."""
        return self._uniform[: math.prod(shape)].reshape(shape)

    def whole(self, size, limit):
        """Return integers below a limit."""
        return (self.uniform(size) * limit).astype(np.int32)


def ones(*shape, dtype=np.float32):
    """Return an array to be written."""
    return np.ones(shape, dtype)


def square(size):
    """Return the shape of a square of about this many elements."""
    return math.isqrt(size), math.isqrt(size)


def cases():
    """Return, by name, what to call, how to make its arguments, and the power of ten at which to stop."""
    kernels = {name: tack.kernel(function) for name, function in workloads.KERNELS.items()}
    repeating = tack.kernel(repeat)
    return {
        "light": (kernels["saxpy"], lambda d, n: (0.5, d.uniform(n), ones(n)), 8),
        "heavy": (tack.kernel(heavy), lambda d, n: (d.uniform(n), ones(n)), 8),
        "total": (kernels["total"], lambda d, n: (d.uniform(n),), 8),
        "histogram": (kernels["histogram"], lambda d, n: (d.whole(n, 256), ones(256, dtype=np.int32)), 7.5),
        "mandelbrot": (kernels["mandelbrot"], lambda d, n: (ones(*square(n), dtype=np.int32), 256), 7.5),
        # These two share a kernel and their sizes, so the second starts from what the first has taught.
        "long_loops": (repeating, lambda d, n: (d.whole(n, 1000), ones(n)), 7),
        "short_loops": (repeating, lambda d, n: (d.whole(n, 2), ones(n)), 7),
        "matmul": (kernels["matmul"], lambda d, n: (d.uniform(*square(n)), ones(*square(n)), ones(*square(n))), 6.5),
        "time_loop": (tack.kernel(diffuse), lambda d, n: (d.uniform(n).copy(), ones(n), 100), 7),
        "serial": (tack.kernel(running_mean), lambda d, n: (d.uniform(n), ones(n)), 6),
        "softmax": (tack.graph(softmax), lambda d, n: (d.uniform(*square(n)),), 7.5),
    }


def check(function, make_arguments, devices):
    """Make sure that the devices agree. This also compiles for each."""
    outcomes = []
    for device in devices:
        arguments = make_arguments()
        with device:
            result = function(*arguments)
        arrays = (value for value in (result, *arguments) if value is not None)
        outcomes.append([np.ravel(value)[:: max(np.size(value) // 10_000, 1)].copy() for value in arrays])
    for outcome in outcomes[1:]:
        for found, expected in zip(outcome, outcomes[0], strict=True):
            # A point on the edge of the Mandelbrot set may go either way.
            assert np.isclose(found, expected, rtol=1e-3).mean() >= 0.99


def measure(function, arguments, devices):
    """Return the seconds of every call on each device, and on the CPU again. The GPU has every other turn.

    So the others all find the caches as it left them.
    """
    cpu, gpu, auto = devices
    times = {"cpu": [], "gpu": [], "auto": [], "control": []}
    rounds, end = 0, time.perf_counter() + LEAST_SECONDS_IN_ALL
    while rounds < LEAST_ROUNDS or time.perf_counter() < end:
        rounds += 1
        for name, device in (("cpu", cpu), ("auto", auto), ("control", cpu)):
            with gpu:
                times["gpu"] += turn(function, arguments)
            with device:
                times[name] += turn(function, arguments)
    return list(times.values())


def turn(function, arguments):
    """Return the seconds of a few calls."""
    times, end = [], time.perf_counter() + LEAST_SECONDS
    while len(times) < LEAST_CALLS or time.perf_counter() < end:
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return times


def main():
    """Print a row for each kernel and size, and the worst ratios."""
    known = cases()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="kernel", help=f"of {', '.join(known)}; all by default")
    parser.add_argument("--gpu", default="cuda", help="default: %(default)s")
    parser.add_argument("--largest", type=float, default=8, help="the power of ten at which to stop")
    options = parser.parse_args()
    os.environ["TACK_GPU_BACKEND"] = options.gpu
    devices = [tack.device(name) for name in ("cpu", options.gpu, "auto")]
    data = Data(round(10**options.largest))
    print(f"{devices[0].name} and {devices[1].name}. Median us; the ratios are (auto - 5 us) / the better.")
    print(f"{'kernel':12}{'size':>10}{'cpu':>12}{options.gpu:>12}{'auto':>12}{'ratio':>7}{'of means':>9}{'control':>9}")
    worst = {}
    for name in options.names or known:
        function, make, largest = known[name]
        for halves in range(4, int(2 * min(largest, options.largest)) + 1):
            size = round(10 ** (halves / 2))
            check(function, lambda: make(data, size), devices)  # noqa: B023
            *times, control = measure(function, make(data, size), devices)
            medians, means = ([summary(own) for own in times] for summary in (statistics.median, statistics.mean))
            ratio, of_means = ((auto - ALLOWANCE) / min(fixed) for *fixed, auto in (medians, means))
            worst[name] = max(worst.get(name, 0), ratio)
            figures = "".join(f"{1e6 * median:12.1f}" for median in medians)
            noise = statistics.median(control) / medians[0]
            print(f"{name:12}{size:10}{figures}{max(ratio, 0):7.2f}{max(of_means, 0):9.2f}{noise:9.2f}", flush=True)
    for name, ratio in worst.items():
        print(f"{name:12} at worst {ratio:.2f}{'' if ratio <= FACTOR else ': MISSED'}")


if __name__ == "__main__":
    main()
