"""Times task graphs: how planning grows, what a piece costs beside its kernel, and how Dask workers scale.

python -m benchmarks.tasks [planning] [pieces] [workers] [--device NAME]
"""

from __future__ import annotations

import argparse
import itertools
import math
import random
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import tack
from tack import tasks

#: How long `orbit` computes on each element.
STEPS = 40_000


@tack.kernel
def saxpy(x: Any, y: Any) -> None:
    """Stream through one axis."""
    for i in range(len(x)):
        y[i] = 0.5 * x[i] + 0.5 * y[i]


@tack.kernel
def stencil(u: Any, v: Any) -> None:
    """Average each point's neighbours."""
    for i, j in tack.ndindex((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
        v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@tack.kernel
def periodic(u: Any, v: Any) -> None:
    """Average each point's neighbours on a torus."""
    height, width = u.shape
    for i, j in tack.ndindex(height, width):
        v[i, j] = 0.25 * (
            u[(i - 1) % height, j] + u[(i + 1) % height, j] + u[i, (j - 1) % width] + u[i, (j + 1) % width]
        )


@tack.kernel
def ring(u: Any, v: Any) -> None:
    """Average each point's neighbours on a circle."""
    for i in range(len(u)):
        v[i] = 0.5 * (u[(i - 1) % len(u)] + u[(i + 1) % len(u)])


@tack.kernel
def square(a: Any, product: Any) -> None:
    """Multiply a matrix by itself."""
    for i, j in tack.ndindex(*product.shape):
        total = 0.0
        for k in range(len(a)):
            total += a[i, k] * a[k, j]
        product[i, j] = total


@tack.kernel
def orbit(x: Any, y: Any, steps: int) -> None:
    """Compute for long on each element."""
    for i in range(len(x)):
        value = x[i]
        for _ in range(steps):
            value = math.sin(value) + 0.5
        y[i] = value


def best_times(contenders: Mapping[Any, Callable[[], object]], rounds: int) -> dict[Any, float]:
    """Run the contenders in turn, and return each one's least time in seconds."""
    best = dict.fromkeys(contenders, math.inf)
    for _, (name, contender) in itertools.product(range(rounds), contenders.items()):
        start = time.perf_counter()
        contender()
        best[name] = min(best[name], time.perf_counter() - start)
    return best


class Touch(tasks.Task):
    """A task that is only planned."""

    def __init__(self, read: tasks.Region, written: tasks.Region) -> None:
        self.reads, self.writes, self.cost = [read], [written], 1e3


def random_intervals(count: int) -> tasks.Graph:
    """Return tasks that each read and write a short interval at random."""
    rng, arrays = random.Random(0), [tasks.Data(name, (count + 16,), np.float32) for name in "abcd"]

    def region() -> tasks.Region:
        start = rng.randrange(count)
        return rng.choice(arrays)[start : start + rng.randint(1, 16)]

    return tasks.chain(*(Touch(region(), region()) for _ in range(count)))


def all_to_all(count: int) -> tasks.Graph:
    """Return two stages, in which every task reads all that the other stage writes."""
    u, v = (tasks.Data(name, (count // 2,), np.float32) for name in "uv")
    return tasks.chain(*(Touch(x[...], y[at : at + 1]) for x, y in ((u, v), (v, u)) for at in range(count // 2)))


def stencil_pieces(count: int) -> tasks.Graph:
    """Return two sweeps of a stencil."""
    u, v = np.zeros((2, 4 * count, 8), np.float32)
    return tasks.chain(tasks.spread(stencil, u, v, pieces=count // 2), tasks.spread(stencil, v, u, pieces=count // 2))


def time_planning(device: str) -> None:
    """Build and plan 2,000 and 20,000 tasks, for eight units that each take 64 in a round."""
    machine = tasks.Machine(tuple(tasks.Unit(f"unit {number}", queue=64) for number in range(8)))
    for build in (random_intervals, all_to_all, stencil_pieces):

        def plan(count: int, build: Callable[[int], tasks.Graph] = build) -> Callable[[], None]:
            def planned() -> None:
                assert len(list(tasks.plan(build(count), machine).walk(tasks.Launch))) == count

            return planned

        few, many = best_times({count: plan(count) for count in (2_000, 20_000)}, rounds=3).values()
        print(f"{build.__name__:18} 2,000 tasks {few:6.3f} s   20,000 tasks {many:6.3f} s   {many / few:4.1f}x")


def time_pieces(device: str) -> None:
    """Run kernels whole and in four pieces, on one device that holds the arrays."""
    scale = 1 if tack.device(device).uses_host_memory else 4
    plane = (2048 * scale, 2048 * scale)
    line = (math.prod(plane),)
    cases = (saxpy, line), (ring, line), (stencil, plane), (periodic, plane), (square, (512 * scale,) * 2)
    for kernel, shape in cases:
        whole, cut = _time_kernel(kernel, shape, device, steps=50 if kernel is square else 200)
        print(
            f"{kernel.__name__:18} whole {whole * 1e3:7.3f} ms   in 4 pieces {cut * 1e3:7.3f} ms   {cut / whole:4.2f}x"
        )


def _time_kernel(kernel: Any, shape: tuple[int, ...], device: str, steps: int) -> list[float]:
    start = np.random.default_rng(0).random(shape, np.float32)
    x, y, expected = (tack.array(start, device=device) for _ in range(3))
    graph = tasks.iterate(steps, tasks.spread(kernel, x, y, pieces=4))

    def whole() -> None:
        for _ in range(steps):
            kernel(x, expected)
        tack.sync()

    times = best_times({"whole": whole, "pieces": lambda: tasks.run(graph, on=device, progress=False)}, rounds=5)
    np.testing.assert_array_equal(y.numpy(), expected.numpy())
    return [seconds / steps for seconds in times.values()]


def time_workers(device: str) -> None:
    """Run a compute-bound kernel on clusters of one worker process and of two, with one thread each."""
    from distributed import Client, LocalCluster

    x = np.random.default_rng(0).random(1 << 16, np.float32)
    results = {workers: np.empty_like(x) for workers in (1, 2)}
    options: dict[str, Any] = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options["env"] = {"TACK_CPU_THREADS": "1", "TACK_DEVICE": device}
    with LocalCluster(n_workers=1, **options) as one, LocalCluster(n_workers=2, **options) as two:
        clients = {1: Client(one, set_as_default=False), 2: Client(two, set_as_default=False)}

        def on(workers: int) -> Callable[[], object]:
            return lambda: tasks.run(tasks.spread(orbit, x, results[workers], STEPS, pieces=2), on=clients[workers])

        times = best_times({workers: on(workers) for workers in clients}, rounds=4)
        for client in clients.values():
            client.close()
    expected = x[:4].astype(float)
    orbit.py_func(expected.copy(), expected, STEPS)
    np.testing.assert_allclose(results[1][:4], expected, rtol=1e-5)
    np.testing.assert_array_equal(results[1], results[2])
    print(f"{'orbit':18} one worker {times[1]:5.2f} s   two workers {times[2]:5.2f} s   {times[1] / times[2]:4.2f}x")


def main() -> None:
    """Run the parts that the command line names, or all."""
    parts = {"planning": time_planning, "pieces": time_pieces, "workers": time_workers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if not parts.keys() >= set(options.parts):
        parser.error(f"the parts are {', '.join(parts)}")
    for name in options.parts or parts:
        parts[name](options.device)


if __name__ == "__main__":
    main()
