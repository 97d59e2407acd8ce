"""Running the whole suite for a person: each failure as it happens, and then a table."""

from __future__ import annotations

import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import tack
from tack.conformance.case import Case, declared_capabilities
from tack.conformance.catalogue import cases
from tack.conformance.runner import check
from tack.ir import SCALARS
from tack.plugin import Device

_VERDICTS = ("passed", "refused", "failed")


def main(device: Device | str, patterns: Sequence[str] = (), shard: tuple[int, int] = (0, 1)) -> int:
    """Run the `cases` on a device, in plain and in debug mode, and return 0 if all do what they should, else 1."""
    device = tack.device(device)
    runs = [(case, debug) for case in cases(patterns, shard) for debug in case.modes]
    if not runs:
        print(f"No case matches {' or '.join(patterns)}.")
        return 1
    print(f"Checking {device} ({device.name}, {device.target}) with {len(runs)} kernels.", flush=True)
    by_topic: defaultdict[str, Counter[str]] = defaultdict(Counter)
    by_capability: dict[str, Counter[str]] = {name: Counter() for name in (*map(str, SCALARS), "atomics")}
    for number, (case, debug) in enumerate(runs):
        _show_progress(f"{number + 1}/{len(runs)} {case.name}")
        verdict = _verdict(case, device, debug)
        by_topic[case.topic][verdict] += 1
        for capability in case.capabilities():
            by_capability[capability][verdict] += 1
    _show_progress("")
    declared = declared_capabilities(device.target)
    _print_table("topic", by_topic)
    _print_table("capability", {k if k in declared else f"{k} (undeclared)": v for k, v in by_capability.items()})
    totals = sum(by_topic.values(), Counter())
    print(f"\n{device}: {', '.join(f'{totals[verdict]} {verdict}' for verdict in _VERDICTS)}")
    return 1 if totals["failed"] else 0


def _verdict(case: Case, device: Device, debug: bool) -> str:
    try:
        return check(case, device, debug)
    except Exception as error:
        _show_progress("")
        text = str(error) if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
        print(f"FAILED {case.name}{' in debug mode' if debug else ''}\n{textwrap.indent(text, '    ')}", flush=True)
        return "failed"


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _print_table(heading: str, rows: Mapping[str, Counter[str]]) -> None:
    print(f"\n{heading:22}{''.join(f'{verdict:>9}' for verdict in _VERDICTS)}")
    for name, counts in rows.items():
        print(f"{name:22}{''.join(f'{counts[verdict]:9}' for verdict in _VERDICTS)}")
