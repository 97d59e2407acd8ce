"""The tables: the times, and Tack's ratios beside its targets. Times are by case, then by contender."""

CUDA, PORTABLE = "tack cuda", ("tack opencl", "tack vulkan")
PLAIN, TUNED, CUPY, TORCH, NUMBA, NUMBA_FAST = "plain C", "tuned C", "CuPy", "PyTorch", "numba", "numba fast math"
_EXACT_PEERS = (PLAIN, TUNED, CUPY, TORCH, NUMBA)

#: For each case, the most that `cuda` may take, as a multiple of the best of some peers. Tack has no fast math.
TARGETS = {
    "saxpy": (1.05, _EXACT_PEERS),
    "total": (1.1, _EXACT_PEERS),
    "stencil": (1.15, _EXACT_PEERS),
    "histogram": (1.5, _EXACT_PEERS),
    **dict.fromkeys(("black_scholes", "mandelbrot", "nbody", "matmul"), (1.0, (PLAIN, NUMBA))),
    "launch": (2.0, (TUNED,)),
}
#: The most that `opencl` and `vulkan` may take: a multiple of `cuda` on some cases, and seconds for a launch.
PORTABLE_RATIO, PORTABLE_CASES, PORTABLE_LAUNCH = 1.4, ("saxpy", "total", "stencil", "histogram"), 15e-6


def times_table(times):
    """Return the milliseconds of each call, as Markdown."""
    names = list(dict.fromkeys(name for row in times.values() for name in row))
    rows = [[case, *(f"{row[name] * 1e3:.4g}" if name in row else "" for name in names)] for case, row in times.items()]
    return _markdown(["ms", *names], rows)


def targets_table(times):
    """Return Tack's ratios and whether each meets its target, as Markdown."""
    rows = []
    for case, row in times.items():
        limit, peers = TARGETS.get(case, (None, _EXACT_PEERS))
        best = min((peer for peer in peers if peer in row), key=row.get, default=None)
        if CUDA in row and best:
            rows.append(_verdict(case, f"{CUDA} / {best}", row[CUDA] / row[best], limit))
        for name in (name for name in PORTABLE if name in row):
            if CUDA in row and case in PORTABLE_CASES:
                rows.append(_verdict(case, f"{name} / {CUDA}", row[name] / row[CUDA], PORTABLE_RATIO))
            if case == "launch":
                rows.append(
                    _verdict(case, f"{name} / {PORTABLE_LAUNCH * 1e6:.0f} us", row[name] / PORTABLE_LAUNCH, 1.0)
                )
    return _markdown(["Case", "Ratio of times", "Measured", "Target", "Met"], rows)


def _verdict(case, what, ratio, limit):
    return [case, what, f"{ratio:.3f}", *([f"{limit:.2f}", "yes" if ratio <= limit else "NO"] if limit else ["", ""])]


def _markdown(header, rows):
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
