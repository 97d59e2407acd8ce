"""Runs random kernels on devices by the thousand, in processes that may crash, and shrinks those that fail.

python -m tack.conformance.generated.hunt cpu vulkan,narrow=True --count 2000
"""

from __future__ import annotations

import argparse
import ast
import collections
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np

import tack
from tack.conformance.data import Data
from tack.conformance.generated.shrinking import shrink
from tack.conformance.random_kernels import random_case, random_program
from tack.conformance.runner import check
from tack.ir import i32

#: More steps than any program's plain function takes. Shrinking can make a loop endless.
_MOST_STEPS = 3_000_000


class Verdict(NamedTuple):
    """`passed`, `refused`, `invalid` if Python cannot run the program, or a kind of failure with its text."""

    kind: str
    text: str = ""

    @property
    def is_failure(self) -> bool:
        """Whether Tack or the device is at fault."""
        return self.kind not in ("passed", "refused", "invalid")


class Worker:
    """Judges programs in another process, and starts a new one after a crash or a hang."""

    def __init__(self, patience_seconds: float = 120) -> None:
        self._patience = patience_seconds
        self._start()

    def judge(self, device: str, seed: int, source: str | None = None) -> Verdict:
        """Run the program of a seed, or other source with its arguments, on a device."""
        try:
            self._connection.send((device, seed, source))
            verdict: Verdict = self._connection.recv() if self._connection.poll(self._patience) else Verdict("hang")
        except (EOFError, ConnectionError):
            verdict = Verdict("crash")
        # A RuntimeError may be a GPU that this process can no longer use.
        if verdict.kind in ("hang", "crash", "RuntimeError"):
            self.close()
            self._start()
        return verdict

    def close(self) -> None:
        """End the process."""
        self._process.kill()
        self._process.join()
        self._connection.close()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, name="hunt", args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()


def shrunk(worker: Worker, device: str, seed: int, verdict: Verdict, deadline: float) -> str:
    """Cut a program down while it fails in the same way, and the interpreter's view of it stays the same."""
    reference = worker.judge("interpreter", seed).kind

    def still_fails(source: str) -> bool:
        # The interpreter goes first, since it catches an index that the cut has put out of bounds.
        if time.monotonic() > deadline or worker.judge("interpreter", seed, source).kind != reference:
            return False
        return worker.judge(device, seed, source).kind == verdict.kind

    return shrink(random_program(seed).source, still_fails)


def main(arguments: Sequence[str] | None = None) -> int:
    """Hunt, print each failure and then the counts, and return 1 if anything failed."""
    options = _parser().parse_args(arguments)
    for device in options.devices:
        _open(device)
    seeds = range(options.first, options.first + options.count * options.step, options.step)
    jobs = iter([(device, seed) for seed in seeds for device in options.devices])
    deadline = time.monotonic() + options.seconds
    outcomes: list[tuple[str, Verdict]] = []
    with ThreadPoolExecutor(options.jobs) as threads:
        shares = [threads.submit(_hunt, jobs, deadline, options, outcomes) for _ in range(options.jobs)]
        try:
            for share in shares:
                share.result()
        finally:
            # After Ctrl-C the counts so far are still worth having, and no further program should start.
            finished = list(outcomes)
            collections.deque(jobs, maxlen=0)
            _print_counts(options.devices, finished)
    return int(any(verdict.is_failure for _, verdict in finished))


def _print_counts(devices: Sequence[str], outcomes: Sequence[tuple[str, Verdict]]) -> None:
    for device in devices:
        counts = collections.Counter(verdict.kind for each, verdict in outcomes if each == device)
        print(f"{device}: {', '.join(f'{count} {kind}' for kind, count in counts.most_common())}", flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("devices", nargs="+", metavar="DEVICE", help="perhaps with options: interpreter,grid=True")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many programs to run on each device")
    parser.add_argument("--step", type=int, default=1, help="from one seed to the next; 7 keeps to one kind of program")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="how many processes to use")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start nothing after this long")
    parser.add_argument("--shrink", type=float, default=60, metavar="SECONDS", help="the most to spend on each failure")
    parser.add_argument("--patience", type=float, default=120, metavar="SECONDS", help="what counts as a hang")
    return parser


def _hunt(
    jobs: Iterator[tuple[str, int]], deadline: float, options: argparse.Namespace, outcomes: list[tuple[str, Verdict]]
) -> None:
    worker = Worker(options.patience)
    try:
        for device, seed in jobs:
            if time.monotonic() > deadline:
                break
            verdict = worker.judge(device, seed)
            outcomes.append((device, verdict))
            if verdict.is_failure or verdict.kind == "invalid":
                print(f"Seed {seed} on {device}: {verdict.kind}: {verdict.text}", flush=True)
            if verdict.is_failure and options.shrink:
                source = shrunk(worker, device, seed, verdict, min(deadline, time.monotonic() + options.shrink))
                print(f"Seed {seed} on {device}, cut down:\n{source}", flush=True)
    finally:
        worker.close()


def _serve(connection: Connection) -> None:
    os.environ["TACK_CACHE"] = "off"
    # Ctrl-C reaches the whole group of processes, and would pass for a crash here.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        device, seed, source = connection.recv()
        connection.send(judged(device, seed, source))


def judged(device: str, seed: int, source: str | None) -> Verdict:
    """Run the program of a seed, or other source with its arguments, on a device in this process."""
    try:
        case = random_case(seed, source)
        if source:
            _require_valid(seed, source)
    except Exception as error:
        return Verdict("invalid", repr(error))
    try:
        return Verdict(check(case, _open(device), case.modes[0]))
    except Exception as error:
        # The suite's other complaints, such as that nothing ran, must not pass for the same fault while shrinking.
        is_wrong = isinstance(error, AssertionError) and str(error).startswith("at size")
        return Verdict("wrong" if is_wrong else type(error).__name__, str(error))


def _require_valid(seed: int, source: str) -> None:
    """Raise whatever plain Python raises on cut-down source, or TimeoutError if it does not end."""
    program, steps = random_program(seed, source), iter(range(_MOST_STEPS))

    def count_step(*event: object) -> object:
        if next(steps, None) is None:
            raise TimeoutError
        return count_step

    function = program.plain_function("candidate")
    calls = [program.make(Data(size, i32, None)) for size in program.sizes]
    sys.settrace(count_step if "while" in source else None)  # type: ignore[arg-type]
    try:
        with np.errstate(all="ignore"):
            for call in calls:
                function(*call)
    finally:
        sys.settrace(None)


def _open(device: str) -> tack.Device:
    name, _, keywords = device.partition(",")
    call = ast.parse(f"device({keywords})", mode="eval").body
    assert isinstance(call, ast.Call)
    return tack.device(name, **{str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords})


if __name__ == "__main__":
    sys.exit(main())
