"""Running sums. Each piece is summed, those sums are scanned, and each piece is then scanned from its own start."""

from __future__ import annotations

import operator
from typing import Any

from tack.algorithms.operands import device_of, pieces, require_one_axis, scalar_type
from tack.algorithms.tiles import PADDED_TILE, PER_THREAD, THREADS, TILE, padded, scan_tile
from tack.frontend.definition import func
from tack.frontend.host_tensors import vec
from tack.frontend.intrinsics import parallel
from tack.frontend.kernel_only import barrier, block_sum, shared_like, thread_id
from tack.runtime.array import Array
from tack.runtime.array_kernels import library_kernel
from tack.runtime.constructors import asarray, empty
from tack.runtime.sources import dtype_of, source_of

#: What one iteration of a CPU's loop takes: enough to stream, and little enough to keep a float's sum accurate.
_CHUNK = 2048
#: Up to this many integers, whose sums are exact, one pass on one core beats two passes on several.
_MOST_IN_ORDER = 1 << 20


def inclusive_scan(src: Any, dst: Any, n: int | None = None) -> Any:
    """Set `dst[i]` to the sum of `src[: i + 1]`, for the first `n` elements, and return their total.

    The sums have the type of `dst`, which may be `src` itself. By default `n` is the length of `src`.
    """
    return _scan(src, dst, n, "inclusive")


def exclusive_scan(src: Any, dst: Any, n: int | None = None) -> Any:
    """Like `inclusive_scan`, with the sum of `src[:i]`."""
    return _scan(src, dst, n, "exclusive")


def _scan(src: Any, dst: Any, n: int | None, kind: str) -> Any:
    if not hasattr(dst, "shape"):
        raise TypeError(f"'dst' must be an array, not a {type(dst).__name__}")
    device = device_of(src, dst)
    source = asarray(src, device=device)
    require_one_axis("src", source)
    require_one_axis("dst", dst)
    scalar_type("src", source)
    dtype = scalar_type("dst", dst) if isinstance(dst, Array) else dtype_of(source_of(dst))
    if dtype.is_bool:
        raise TypeError("'dst' must hold numbers, not bool")
    count = len(source) if n is None else operator.index(n)
    if not 0 <= count <= min(len(source), len(dst)):
        raise ValueError(f"cannot scan {count} elements: 'src' has {len(source)} and 'dst' has {len(dst)}")
    if not count:
        return dtype(0).item()
    if device.target.grid is None and count <= (_MOST_IN_ORDER if dtype.is_integer else _CHUNK):
        return _scan_in_order(source, dst, count, kind)
    return scan_into(source, dst, count, kind, dtype)[0].item()


def scan_into(source: Array, target: Any, count: int, kind: str, dtype: Any) -> Array:
    """Queue a scan of at least one element, and return an array that will hold its total."""
    on_grid = source.device.target.grid is not None
    add_up, finish = (_add_up_tiles, _scan_tiles) if on_grid else (_add_up_chunks, _scan_chunks)
    sums = empty(pieces(count, TILE if on_grid else _CHUNK), dtype, device=source.device)
    if len(sums) == 1:
        finish(source, target, None, sums, count, kind)
        return sums
    add_up(source, sums, count)
    total = scan_into(sums, sums, len(sums), "exclusive", dtype)
    finish(source, target, sums, None, count, kind)
    return total


@library_kernel
def _add_up_chunks(source: Any, sums: Any, count: int) -> None:
    for chunk in range(len(sums)):
        sums[chunk] = _chunk_sum(source, chunk * _CHUNK, min((chunk + 1) * _CHUNK, count), sums.dtype)


@func
def _chunk_sum(source: Any, start: Any, stop: Any, dtype: Any) -> Any:
    """Keep eight sums, so that no addition waits for the last."""
    partial, whole = vec(8, dtype)(0), (stop - start) // 8
    for step in range(whole):
        partial += [dtype(source[start + 8 * step + lane]) for lane in range(8)]
    total = partial.sum()
    for i in range(start + 8 * whole, stop):
        total += dtype(source[i])
    return total


@func
def _scan_range(source: Any, target: Any, first: Any, stop: Any, start: Any, kind: str) -> Any:
    running = target.dtype(0)
    for i in range(first, stop):
        before, running = running, running + target.dtype(source[i])
        target[i] = start + (running if kind == "inclusive" else before)
    return running


@library_kernel
def _scan_in_order(src: Any, dst: Any, count: int, kind: str) -> Any:
    return _scan_range(src, dst, 0, count, 0, kind)


@library_kernel
def _scan_chunks(source: Any, target: Any, starts: Any, total: Any, count: int, kind: str) -> None:
    for chunk in range((count + _CHUNK - 1) // _CHUNK):
        start = target.dtype(0) if starts is None else starts[chunk]
        running = _scan_range(source, target, chunk * _CHUNK, min((chunk + 1) * _CHUNK, count), start, kind)
        if total is not None:
            total[0] = running


@library_kernel
def _add_up_tiles(source: Any, sums: Any, count: int) -> None:
    for i in parallel(len(sums) * THREADS):
        first, partial = i // THREADS * TILE + thread_id(), sums.dtype(0)
        for k in range(PER_THREAD):
            partial += _element(source, first + k * THREADS, count, sums.dtype)
        total = block_sum(partial)
        if thread_id() == 0:
            sums[i // THREADS] = total


@func
def _element(source: Any, position: Any, count: Any, dtype: Any) -> Any:
    """Give an element, or zero past the end. The load has no condition, so a thread's loads can all be in flight."""
    value = dtype(source[min(position, count - 1)])
    return value if position < count else dtype(0)


@library_kernel
def _scan_tiles(source: Any, target: Any, starts: Any, total: Any, count: int, kind: str) -> None:
    for i in parallel((count + TILE - 1) // TILE * THREADS):
        thread, first = thread_id(), i // THREADS * TILE
        tile, run_starts = shared_like(target, PADDED_TILE), shared_like(target, THREADS)
        for k in range(PER_THREAD):
            tile[padded(thread) + padded(k * THREADS)] = _element(
                source, first + k * THREADS + thread, count, tile.dtype
            )
        barrier()
        last = tile[padded(thread * PER_THREAD + PER_THREAD - 1)]
        before = scan_tile(tile, kind == "inclusive")
        run_starts[thread] = before if starts is None else starts[i // THREADS] + before
        if total is not None and thread == THREADS - 1:
            total[0] = before + tile[PADDED_TILE - 2] + (0 if kind == "inclusive" else last)
        barrier()
        for k in range(PER_THREAD):
            position = k * THREADS + thread
            if first + position < count:
                target[first + position] = run_starts[position // PER_THREAD] + tile[padded(position)]
