"""Running the whole suite for a person: each failure as it happens, and then the tables."""

from __future__ import annotations

import contextlib
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import tack
from tack.conformance.capabilities import needed_by
from tack.conformance.case import Case
from tack.conformance.catalogue import cases
from tack.conformance.findings import Finding, Worker, examine
from tack.ir.target import CAPABILITIES
from tack.plugin import Device

_VERDICTS = ("passed", "refused", "failed")


def main(
    device: Device | str, patterns: Sequence[str] = (), shard: tuple[int, int] = (0, 1), isolated: bool = False
) -> int:
    """Run the `cases` on a device, in plain and in debug mode, and return 0 if all do what they should, else 1.

    If `isolated`, they run in a process that `multiprocessing` spawns, so that a crash fails one case and no more.
    """
    device = tack.device(device)
    chosen = cases(patterns, shard)
    if not chosen:
        print(f"No case matches {' or '.join(patterns)}.")
        return 1
    print(f"Checking {device} ({device.name}, {device.target}) with {len(chosen)} cases.", flush=True)
    tally = _Tally(device)
    with contextlib.ExitStack() as stack:
        run = stack.enter_context(contextlib.closing(Worker())).examine if isolated else examine
        for number, case in enumerate(chosen):
            _show_progress(f"{number + 1}/{len(chosen)} {case.name}")
            tally.add(case, run)
    _show_progress("")
    print("\n".join(tally.lines()))
    return 1 if tally.totals["failed"] else 0


class _Tally:
    """Counts each run of a case by its topic and by the capabilities that it needs. A refusal counts for its cause."""

    def __init__(self, device: Device) -> None:
        self.totals: Counter[str] = Counter()
        self._device = device
        self._by_topic: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._by_capability: dict[str, Counter[str]] = {name: Counter() for name in CAPABILITIES}

    def add(self, case: Case, run: Callable[[Case, Device, bool], Finding]) -> None:
        needs = needed_by(case)
        for debug in case.modes:
            verdict, detail = run(case, self._device, debug)
            if verdict == "failed":
                _print_failure(case, debug, needs, detail)
            self.totals[verdict] += 1
            self._by_topic[case.topic][verdict] += 1
            for capability in [detail] if verdict == "refused" else needs:
                self._by_capability[capability][verdict] += 1

    def lines(self) -> Iterator[str]:
        declared = self._device.target.capabilities
        yield from _table("topic", self._by_topic)
        labels = {name: name if name in declared else f"{name} (undeclared)" for name in CAPABILITIES}
        yield from _table("capability", {labels[name]: counts for name, counts in self._by_capability.items()})
        yield ""
        for name, counts in self._by_capability.items():
            if name in declared and _mostly_failed(counts) and _mostly_passed(self.totals - counts):
                share = f"{counts['failed']} of {counts['failed'] + counts['passed']}"
                yield f"{name} may be a false capability: it is declared, but {share} runs that need it failed."
        yield f"{self._device}: {', '.join(f'{self.totals[verdict]} {verdict}' for verdict in _VERDICTS)}"


def _mostly_failed(counts: Counter[str]) -> bool:
    return counts["failed"] > counts["passed"]


def _mostly_passed(counts: Counter[str]) -> bool:
    return counts["passed"] > counts["failed"]


def _print_failure(case: Case, debug: bool, needs: set[str], text: str) -> None:
    _show_progress("")
    listed = ", ".join(name for name in CAPABILITIES if name in needs)
    heading = f"FAILED {case.name}{' in debug mode' if debug else ''}{f' (needs {listed})' if listed else ''}"
    print(f"{heading}\n{textwrap.indent(text, '    ')}", flush=True)


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _table(heading: str, rows: Mapping[str, Counter[str]]) -> Iterator[str]:
    yield f"\n{heading:30}{''.join(f'{verdict:>9}' for verdict in _VERDICTS)}"
    for name, counts in rows.items():
        yield f"{name:30}{''.join(f'{counts[verdict]:9}' for verdict in _VERDICTS)}"
