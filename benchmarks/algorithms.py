"""Scan and sort beside NumPy's, or on `cuda` beside PyTorch's: `python -m benchmarks.algorithms [DEVICE ...]`."""

import sys

import numpy as np

import tack
from benchmarks.cpu.timing import best_times
from tack import algorithms

#: The lengths to scan and to sort, and the most that each may take as a multiple of the peer's time.
ON_CPU = {"scan": (1 << 24, 1), "sort": (1 << 22, None)}
ON_GPU = {"scan": (1 << 27, 2), "sort": (1 << 24, 3)}


def ours(name, data, device):
    """Return a call that runs an algorithm to its end, and gives its result."""
    source = tack.array(data, device=device)
    target = tack.empty_like(source)

    def call():
        result = (
            algorithms.argsort(source) if name == "sort" else (algorithms.inclusive_scan(source, target), target)[1]
        )
        device.synchronize()
        return result

    return call


def peer(name, data, on_gpu):
    """Like `ours`, for NumPy or PyTorch."""
    if not on_gpu:
        target = np.empty_like(data)
        return lambda: np.argsort(data, kind="stable") if name == "sort" else np.cumsum(data, 0, data.dtype, target)
    import torch

    source = torch.from_numpy(data).cuda()
    target = torch.empty_like(source)

    def call():
        result = (
            torch.sort(source, stable=True)[1]
            if name == "sort"
            else torch.cumsum(source, 0, dtype=source.dtype, out=target)
        )
        torch.cuda.synchronize()
        return result

    return call


def inputs(name, length, dtype):
    """Make keys that differ in every digit, or small whole numbers, whose sums are exact in any order."""
    rng = np.random.default_rng(0)
    if name == "scan":
        return rng.integers(-1, 2, length, np.int8).astype(dtype)
    return rng.standard_normal(length, dtype) if dtype == np.float32 else rng.integers(-(2**31), 2**31, length, dtype)


def main(names):
    """Check and time each algorithm, and return whether any missed its target."""
    devices, missed = [tack.device(name) for name in names], False
    on_gpu = not devices[0].uses_host_memory
    print(f"{devices[0].name}; the peer is {'PyTorch' if on_gpu else 'NumPy'}")
    for name, (length, target) in (ON_GPU if on_gpu else ON_CPU).items():
        for dtype in (np.float32, np.int32):
            data = inputs(name, length, dtype)
            calls = {device: ours(name, data, device) for device in devices} | {"peer": peer(name, data, on_gpu)}
            wanted = calls["peer"]().cpu().numpy() if on_gpu else calls["peer"]()
            for device in devices:
                if not np.array_equal(calls[device]().numpy(), wanted):
                    raise AssertionError(f"{name} of {dtype.__name__} is wrong on {device}")
            seconds = best_times(calls, rounds=3)
            for device in devices:
                ratio = seconds[device] / seconds["peer"]
                has_target = target and device.type in ("cpu", "cuda")
                missed |= bool(has_target and ratio > target)
                print(
                    f"{name} {dtype.__name__:8} {length:>11,} {device.type:7} {seconds[device] * 1e3:8.3f} ms,"
                    f" peer {seconds['peer'] * 1e3:8.3f} ms: {ratio:.2f}x" + f" (at most {target}x)" * bool(has_target)
                )
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["cpu"]))
