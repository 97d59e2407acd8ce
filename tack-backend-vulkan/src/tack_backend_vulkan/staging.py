"""Copies between the host and a device's own memory, through buffers that both can reach."""

from __future__ import annotations

import threading

import numpy as np
from numpy.typing import NDArray

from tack_backend_vulkan.memory import ALIGNMENT, ON_HOST, Slab
from tack_backend_vulkan.queue import Queue, copy_bytes

#: Each direction has two pieces of this size, so that the host works on one while the device works on the other.
PIECE_BYTES = 2 << 20


class _Piece:
    def __init__(self, queue: Queue) -> None:
        self.slab = Slab(queue.logical, PIECE_BYTES, ON_HOST)
        self.bytes = self.slab.map()
        self.used = 0
        #: The last batch that copies from it or to it.
        self.batch = 0


class Uploader:
    """Queues copies to the device, and waits only when both of its pieces are full."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._lock = threading.Lock()
        self._pieces = [_Piece(queue), _Piece(queue)]

    def copy(self, buffer: int, offset: int, data: NDArray[np.uint8]) -> None:
        """Copy bytes to an offset in a VkBuffer."""
        queue = self._queue
        with self._lock:
            for start in range(0, len(data), PIECE_BYTES):
                part = data[start : start + PIECE_BYTES]
                piece = self._piece_with_room(len(part))
                place = piece.used
                piece.used += len(part) + -len(part) % ALIGNMENT
                piece.bytes[place : place + len(part)] = part
                with queue.lock:
                    copy_bytes(queue, piece.slab.buffer, place, buffer, offset + start, len(part))
                    piece.batch = queue.latest
                    if piece.used == PIECE_BYTES:
                        queue.submit()

    def _piece_with_room(self, size: int) -> _Piece:
        current, other = self._pieces
        if current.used + size <= PIECE_BYTES:
            return current
        self._queue.wait(other.batch)
        other.used = 0
        self._pieces.reverse()
        return other


class Downloader:
    """Copies from the device, after all queued work."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._lock = threading.Lock()
        self._pieces = [_Piece(queue), _Piece(queue)]

    def copy(self, buffer: int, offset: int, data: NDArray[np.uint8]) -> None:
        """Fill bytes from an offset in a VkBuffer."""
        parts = [data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES)]
        with self._lock:
            for number, part in enumerate(parts):
                self._request(self._pieces[number % 2], buffer, offset + number * PIECE_BYTES, len(part))
                if number:
                    self._collect(self._pieces[(number - 1) % 2], parts[number - 1])
            if parts:
                self._collect(self._pieces[(len(parts) - 1) % 2], parts[-1])

    def _request(self, piece: _Piece, buffer: int, offset: int, size: int) -> None:
        with self._queue.lock:
            copy_bytes(self._queue, buffer, offset, piece.slab.buffer, 0, size)
            piece.batch = self._queue.submit_for_host()

    def _collect(self, piece: _Piece, part: NDArray[np.uint8]) -> None:
        self._queue.wait(piece.batch)
        part[:] = piece.bytes[: len(part)]
