"""A stable radix sort, from the lowest digit up.

Each pass counts the digits in each piece of the keys, scans those counts, and moves each key to its place. Digits on
which all keys agree take no pass.
"""

from __future__ import annotations

from typing import Any

from tack.algorithms.operands import index_type, pieces, require_one_axis, require_one_each, scalar_type, together
from tack.algorithms.scan import scan_into
from tack.algorithms.selection import take
from tack.algorithms.tiles import PADDED_TILE, PER_THREAD, THREADS, TILE, padded, scan_tile
from tack.frontend.definition import func
from tack.frontend.intrinsics import dtype_of, parallel
from tack.frontend.kernel_only import atomic_add, barrier, local_array_like, shared, shared_like, thread_id
from tack.ir import i32, u16, u32, u64
from tack.runtime.array import Array
from tack.runtime.array_kernels import library_kernel
from tack.runtime.constructors import arange, empty, empty_like

# On a GPU each thread counts for itself, and its 16 counters take as long to scan as its 16 keys take to count.
_TILE_BITS, _CHUNK_BITS = 4, 8
_TILE_DIGITS, _CHUNK_DIGITS = 1 << _TILE_BITS, 1 << _CHUNK_BITS
_CHUNK = 1 << 15


def argsort(keys: Any) -> Array:
    """Return the indices that put keys in ascending order. Equal keys keep their order, and NaNs go last."""
    order = _sort(together(keys)[0], with_order=True)[1]
    assert order is not None
    return order


def sort_by_key(keys: Any, values: Any = None) -> Any:
    """Return sorted copies of the keys and the values, in `argsort`'s order. Without values, return the keys alone."""
    if values is None:
        return _sort(together(keys)[0], with_order=False)[0]
    keys, values = together(keys, values)
    require_one_axis("keys", keys)
    require_one_each(keys, values)
    in_order, order = _sort(keys, with_order=True)
    assert order is not None
    return in_order, take(values, order)


def _sort(keys: Array, with_order: bool) -> tuple[Array, Array | None]:
    require_one_axis("keys", keys)
    scalar_type("keys", keys)
    device, indices = keys.device, index_type(len(keys))
    bits, size, count, move = _ON_GRID if device.target.grid else _ON_CPU
    shifts = _shifts(_differing_bits(keys) if len(keys) else 0, bits)
    if not shifts:
        return keys.copy(), arange(len(keys), dtype=indices, device=device) if with_order else None
    places = empty(pieces(len(keys), size) << bits, indices, device=device)
    buffers = [(empty_like(keys), empty_like(keys, indices) if with_order else None) for _ in shifts[:2]]
    order = None
    for number, shift in enumerate(shifts):
        count(keys, places, shift)
        scan_into(places, places, len(places), "exclusive", indices)
        move(keys, order, places, shift, *buffers[number % 2])
        keys, order = buffers[number % 2]
    return keys, order


def _shifts(differing: int, bits: int) -> list[int]:
    """Return where the fewest digits start that cover some bits."""
    shifts = []
    while differing:
        shifts.append((differing & -differing).bit_length() - 1)
        differing &= -1 << (shifts[-1] + bits)
    return shifts


@func
def _rank(key: Any) -> Any:
    """Give an unsigned integer that is ordered as the key is."""
    dtype = dtype_of(key)
    unsigned = u64 if dtype.bits == 64 else u32
    top = unsigned(1 << (dtype.bits - 1))
    if not dtype.is_float:
        return unsigned(key) + top if dtype.is_signed else unsigned(key)
    pattern = (key + 0.0).view(unsigned)  # Adding zero makes -0.0 equal to it.
    return unsigned.max if key != key else ~pattern if pattern >= top else pattern + top


@func
def _digit(key: Any, shift: Any, digits: Any) -> Any:
    rank = _rank(key)
    return i32(rank >> (rank.dtype(shift) & (rank.dtype.bits - 1))) & (digits - 1)


@library_kernel
def _differing_bits(keys: Any) -> Any:
    first = _rank(keys[0])
    differing = first.dtype(0)
    for i in range(len(keys)):
        differing |= _rank(keys[i]) ^ first
    return differing


@func
def _move(keys: Any, order: Any, source: Any, new_keys: Any, new_order: Any, target: Any) -> None:
    new_keys[target] = keys[source]
    if new_order is not None:
        new_order[target] = source if order is None else order[source]


@library_kernel
def _count_chunks(keys: Any, counts: Any, shift: int) -> None:
    chunks = len(counts) // _CHUNK_DIGITS
    for chunk in range(chunks):
        own = local_array_like(counts, _CHUNK_DIGITS)
        own[:] = 0
        for i in range(chunk * _CHUNK, min((chunk + 1) * _CHUNK, len(keys))):
            own[_digit(keys[i], shift, _CHUNK_DIGITS)] += 1
        for digit in range(_CHUNK_DIGITS):
            counts[digit * chunks + chunk] = own[digit]


@library_kernel
def _move_chunks(keys: Any, order: Any, places: Any, shift: int, new_keys: Any, new_order: Any) -> None:
    chunks = len(places) // _CHUNK_DIGITS
    for chunk in range(chunks):
        own = local_array_like(places, _CHUNK_DIGITS)
        for digit in range(_CHUNK_DIGITS):
            own[digit] = places[digit * chunks + chunk]
        for i in range(chunk * _CHUNK, min((chunk + 1) * _CHUNK, len(keys))):
            digit = _digit(keys[i], shift, _CHUNK_DIGITS)
            place = own[digit]
            own[digit] = place + 1
            _move(keys, order, i, new_keys, new_order, place)


@func
def _tile_digit(keys: Any, position: Any, shift: Any) -> Any:
    """Give a key's digit. The places past the end of the last tile get the highest, so they sort to its end."""
    digit = _digit(keys[min(position, len(keys) - 1)], shift, _TILE_DIGITS)
    return digit if position < len(keys) else _TILE_DIGITS - 1


@library_kernel
def _count_tiles(keys: Any, counts: Any, shift: int) -> None:
    tiles = len(counts) // _TILE_DIGITS
    for i in parallel(tiles * THREADS):
        tile, thread = i // THREADS, thread_id()
        # A row for each place in a sub-group, so that threads that run in step never update one counter.
        rows = shared(i32, (_TILE_DIGITS, 33))
        for k in range(_TILE_DIGITS * 32 // THREADS):
            rows[k * (THREADS // 32) + thread // 32, thread % 32] = 0
        digits = [_tile_digit(keys, tile * TILE + k * THREADS + thread, shift) for k in range(PER_THREAD)]
        barrier()
        for digit in digits:
            atomic_add(rows, (digit, thread % 32), 1)
        barrier()
        if thread < _TILE_DIGITS:
            counts[thread * tiles + tile] = rows[thread, :32].sum()


@library_kernel
def _move_tiles(keys: Any, order: Any, places: Any, shift: int, new_keys: Any, new_order: Any) -> None:
    """Sort each tile in shared memory first, so that neighbouring threads store to neighbouring places."""
    tiles = len(places) // _TILE_DIGITS
    for i in parallel(tiles * THREADS):
        tile, thread = i // THREADS, thread_id()
        # Each thread's count of each digit, by digit and then by thread: scanned, they are places in the sorted tile.
        counts, run_starts = shared(u16, PADDED_TILE), shared(u16, THREADS)
        sources, shifts = shared(u16, PADDED_TILE), shared_like(places, _TILE_DIGITS)
        for k in range(PER_THREAD):
            sources[padded(thread) + padded(k * THREADS)] = _tile_digit(keys, tile * TILE + k * THREADS + thread, shift)
        barrier()
        digits = [sources[thread * (PER_THREAD + 1) + k] for k in range(PER_THREAD)]
        ranks = _count_run(digits, counts)
        barrier()
        run_starts[thread] = scan_tile(counts, False)
        barrier()
        if thread < _TILE_DIGITS:
            shifts[thread] = places[thread * tiles + tile] - run_starts[thread * (THREADS // PER_THREAD)]
        for k in range(PER_THREAD):
            counter = i32(digits[k]) * THREADS + thread
            place = i32(run_starts[counter // PER_THREAD] + counts[padded(counter)] + ranks[k])
            sources[place] = i32(digits[k]) * TILE + thread * PER_THREAD + k
        barrier()
        for k in range(PER_THREAD):
            place = k * THREADS + thread
            if tile * TILE + place < len(keys):
                digit, source = divmod(i32(sources[place]), TILE)
                _move(keys, order, tile * TILE + source, new_keys, new_order, shifts[digit] + place)


@func
def _count_run(digits: Any, counts: Any) -> Any:
    """Store this thread's count of each digit, and give how many of its earlier keys have each key's digit."""
    # Four bits count each digit. The last key stays out of them, since a count of 16 would spill.
    ranks, nibbles = digits.copy(), u64(0)
    for k in range(PER_THREAD):
        place = u64(digits[k] & (_TILE_DIGITS - 1)) * 4
        ranks[k] = u16(nibbles >> place & 15)
        nibbles += u64(k < PER_THREAD - 1) << place
    for digit in range(_TILE_DIGITS):
        counts[padded(thread_id()) + padded(digit * THREADS)] = (nibbles >> digit * 4 & 15) + (digits[-1] == digit)
    return ranks


_ON_GRID = _TILE_BITS, TILE, _count_tiles, _move_tiles
_ON_CPU = _CHUNK_BITS, _CHUNK, _count_chunks, _move_chunks
