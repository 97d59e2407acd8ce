"""A profile's events as a table, and in the Trace Event Format that Perfetto and Chrome read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tack.profiling.events import Event, Row, rows_of, total_of

_HEADINGS = ("Kernel", "Device", "Launches", "Compile ms", "Copy ms", "Device ms", "Copied")
_TEXT_COLUMNS = 2
_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")


def table(events: Sequence[Event]) -> str:
    """Lay out the totals by kernel and device."""
    lines = [_HEADINGS, *map(_cells, [*rows_of(events), total_of(events)])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligners = [str.ljust] * _TEXT_COLUMNS + [str.rjust] * (len(widths) - _TEXT_COLUMNS)
    return "\n".join(
        "  ".join(align(cell, width) for align, cell, width in zip(aligners, line, widths, strict=True))
        for line in lines
    )


def _cells(row: Row) -> tuple[str, ...]:
    times = (f"{1e3 * seconds:.3f}" for seconds in (row.compile_seconds, row.copy_seconds, row.device_seconds))
    return row.kernel, row.device, str(row.launches), *times, _size(row.copied_bytes)


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{count / 1024**power:.{1 if power else 0}f} {_UNITS[power]}"


def chrome_trace(events: Sequence[Event]) -> dict[str, Any]:
    """Show each device as a process, with a track for each Python thread that used it."""
    processes: dict[str, int] = {}
    tracks: dict[tuple[int, str], int] = {}
    spans = []
    for event in events:
        process = processes.setdefault(event.device, len(processes) + 1)
        track = tracks.setdefault((process, event.thread), len(tracks) + 1)
        spans.append({**_span(event), "pid": process, "tid": track})
    names = [_name("process_name", device, process, 0) for device, process in processes.items()]
    names += [_name("thread_name", thread, process, track) for (process, thread), track in tracks.items()]
    return {"traceEvents": names + spans, "displayTimeUnit": "ms"}


def _span(event: Event) -> dict[str, Any]:
    prefix = {"launch": "", "compile": "compile ", "copy": f"{event.detail} "}[event.kind]
    details = {"launch": {"entry": event.detail}, "compile": {"from": event.detail}}
    return {
        "name": prefix + event.kernel,
        "cat": event.kind,
        "ph": "X",
        "ts": 1e6 * event.start,
        "dur": 1e6 * event.seconds,
        "args": details.get(event.kind, {"bytes": event.size}),
    }


def _name(kind: str, name: str, process: int, track: int) -> dict[str, Any]:
    return {"name": kind, "ph": "M", "pid": process, "tid": track, "args": {"name": name}}
