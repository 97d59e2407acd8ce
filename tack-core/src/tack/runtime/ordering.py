"""Orders a device's work with that of other libraries on the same memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tack.plugin import Device
from tack.runtime.view import Peer


def in_order(device: Device, peers: Iterable[Peer | None], work: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Queue work after what the peers have queued so far, and before whatever they queue later."""
    own = device.stream
    streams: tuple[int, ...] = ()
    must_finish = False
    for peer in peers:
        if peer is not None:
            stream = peer(device)
            if stream is None:
                must_finish = True
            elif stream != own and stream not in streams:
                device.wait_for_stream(stream)
                streams += (stream,)
    try:
        return work(*arguments)
    finally:
        if must_finish:
            device.synchronize()
        else:
            for stream in streams:
                device.make_stream_wait(stream)
