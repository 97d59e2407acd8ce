"""Buffers, and copies between them and the host.

Tack's own buffers are shared with the host, so a copy is a plain one. Another library's may be private to the GPU.
"""

from __future__ import annotations

import ctypes
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tack.plugin import Buffer
from tack_backend_metal.framework import Metal, Resource, autorelease_pool, objc
from tack_backend_metal.queue import Queue

#: On macOS, a copy between buffers moves whole words.
_WORD = 4
#: Keeps the made-up addresses of private buffers apart from the host's.
_PRIVATE_ADDRESSES = 1 << 62


class Block(Resource, Buffer):
    """All of an `MTLBuffer`. Its address is the host's, if the host can reach it."""

    #: Whether another library allocated it, and so may know it by another `Block` too.
    is_foreign = False

    def __init__(self, handle: Any, owner: object = None) -> None:
        Resource.__init__(self, handle)
        size = handle.length()
        #: The same memory, on the host.
        self.bytes: NDArray[np.uint8] | None = None
        if handle.storageMode() == Metal.MTLStorageModeShared:
            self.bytes = np.frombuffer(handle.contents().as_buffer(size), np.uint8)
        address = _PRIVATE_ADDRESSES + handle.gpuAddress() if self.bytes is None else self.bytes.ctypes.data
        Buffer.__init__(self, address, size, owner)

    def pointer(self, offset: int) -> tuple[Block, int]:
        """Return the block and the offset. These may be kept after the memory has gone, by `release`."""
        return self, offset

    def release(self) -> None:
        """Give the memory back, once queued work is done with it."""
        self.bytes = None
        super().release()


def physical_memory() -> int:
    """Return the bytes of the Mac's memory, in which every shared buffer lies."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def new_block(gpu: Any, size: int) -> Block:
    """Return memory that the host shares, or raise MemoryError."""
    # Metal would promise more than there is, and fail only when a launch needs it.
    if size > gpu.maxBufferLength() or gpu.currentAllocatedSize() + size > physical_memory():
        raise MemoryError
    with autorelease_pool():
        handle = gpu.newBufferWithLength_options_(size, Metal.MTLResourceStorageModeShared)
        if handle is None:
            raise MemoryError
        return Block(handle)


def foreign_block(gpu: Any, identity: int, owner: object) -> Block:
    """Return another library's buffer, given the address of its Objective-C object."""
    with autorelease_pool():
        handle = objc.objc_object(c_void_p=ctypes.c_void_p(identity))
        if handle.device().registryID() != gpu.registryID():
            raise ValueError("the array's Metal buffer belongs to another GPU")
        if handle.length() % _WORD:
            raise ValueError(f"the length of the array's Metal buffer is no multiple of {_WORD} bytes; pass a copy")
        if handle.storageMode() not in (Metal.MTLStorageModeShared, Metal.MTLStorageModePrivate):
            raise ValueError("the array's Metal buffer is neither shared nor private; pass a copy")
        block = Block(handle, owner)
    block.is_foreign = True
    return block


def write(gpu: Any, queue: Queue, block: Block, offset: int, data: NDArray[np.uint8]) -> None:
    """Copy host bytes into a block, after the queued work that uses it."""
    if block.bytes is not None:
        queue.wait(None if block.is_foreign else block.last_batch)
        block.bytes[offset : offset + len(data)] = data
    elif len(data):
        words = _fetch_words(gpu, queue, block, offset, len(data))
        write(gpu, queue, words, offset % _WORD, data)
        _copy(queue, words, 0, block, offset - offset % _WORD, words.size)


def read(gpu: Any, queue: Queue, block: Block, offset: int, data: NDArray[np.uint8]) -> None:
    """Wait for all queued work, and fill host bytes from a block."""
    if block.bytes is not None:
        queue.wait()
        data[:] = block.bytes[offset : offset + len(data)]
    elif len(data):
        read(gpu, queue, _fetch_words(gpu, queue, block, offset, len(data)), offset % _WORD, data)


def _fetch_words(gpu: Any, queue: Queue, private: Block, offset: int, size: int) -> Block:
    """Queue a copy of the words that hold some bytes, into a new block."""
    start, end = offset - offset % _WORD, offset + size + -(offset + size) % _WORD
    words = new_block(gpu, end - start)
    _copy(queue, private, start, words, 0, end - start)
    return words


def _copy(queue: Queue, source: Block, source_offset: int, target: Block, target_offset: int, size: int) -> None:
    def encode(encoder: Any) -> None:
        encoder.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(
            source.handle, source_offset, target.handle, target_offset, size
        )

    queue.copy(source, target, encode)
