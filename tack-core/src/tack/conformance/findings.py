"""What comes of running a case, in this process or in one that a faulty backend is free to crash."""

from __future__ import annotations

import faulthandler
import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Literal, NamedTuple

from tack.conformance.case import Case
from tack.conformance.catalogue import cases
from tack.conformance.runner import judge
from tack.plugin import Device


class Finding(NamedTuple):
    """A verdict, with the capability that a refusal is for, or the account of a failure."""

    verdict: Literal["passed", "refused", "failed"]
    detail: str = ""


def examine(case: Case, device: Device, debug: bool) -> Finding:
    """Run a case in one mode."""
    try:
        lacked = judge(case, device, debug)
    except AssertionError as error:
        return Finding("failed", str(error))
    except Exception as error:
        return Finding("failed", f"{type(error).__name__}: {error}")
    return Finding("refused", lacked) if lacked else Finding("passed")


class Worker:
    """Examines cases in another process, and starts a new one after a crash."""

    def __init__(self) -> None:
        self._pool = self._new_pool()

    @staticmethod
    def _new_pool() -> ProcessPoolExecutor:
        # A driver does not survive a fork.
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_prepare_worker)

    def examine(self, case: Case, device: Device, debug: bool) -> Finding:
        """Run one of the suite's own cases, on a device whose backend is installed."""
        try:
            return self._pool.submit(_examine_by_name, case.name, device, debug).result()
        except BrokenProcessPool:
            self.close()
            self._pool = self._new_pool()
            return Finding("failed", "the process crashed; the signal and the traceback are on standard error")

    def close(self) -> None:
        """End the process."""
        self._pool.shutdown()


def _prepare_worker() -> None:
    faulthandler.enable()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Keep a worker from holding its device for ever, once the command has been killed."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _examine_by_name(name: str, device: Device, debug: bool) -> Finding:
    return examine(next(case for case in cases() if case.name == name), device, debug)
