"""Chooses the host or the GPU for each call of one job, runs it there, and learns from how long that took."""

from __future__ import annotations

import contextlib
import math
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

from tack.ir import UnsupportedError
from tack.plugin import Device
from tack.runtime.auto.costs import LEAST_STAGED_SECONDS, Work, computing_seconds, moving_seconds
from tack.runtime.auto.gpus import Automatic
from tack.runtime.auto.history import History, Outlook
from tack.runtime.staging import PartlyWritten
from tack.runtime.variant import loads

Result = TypeVar("Result")

#: A job is taken to go on for this many times as long as it has so far. The GPU is set up once that would repay it.
_FUTURE = 4
#: Weighing takes some 20 us, in which the host's threads may park. Once the host has plainly won, more calls of that
#: very size skip it: this many, times the factor by which it won.
_REPEATS = 15


@contextlib.contextmanager
def refusing_on_failure(name: str, gpu: Device) -> Iterator[None]:
    """Surround a job's compiling and loading for the GPU. If that fails, warn, and have its chooser use the host."""
    try:
        yield
    except RuntimeError as error:
        # The program did not ask for this GPU, so a fault of its compiler or driver must not end the program.
        warnings.warn(f"{name}() stays on the host, since {gpu} failed: {error}", RuntimeWarning, stacklevel=3)
        raise UnsupportedError(str(error)) from error


class _Forecast(NamedTuple):
    """One call on each device: the model's seconds on the host, and what experience expects of both."""

    modelled_host: float
    host: Outlook
    gpu: Outlook


class Chooser:
    """Places the calls of one job, such as a kernel's variant or a graph's plan. `name` is for the log."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._automatic: Automatic | None = None
        #: A call of at most this many operations ends on the host before a GPU could have started it, if one could.
        self._few_operations = -1.0
        #: The operations of a call that the host has just won, the seconds to beat, and how many repeats are left.
        self._won_operations, self._seconds_to_beat, self._repeats = -1.0, 0.0, 0

    def _start(self, automatic: Automatic) -> None:
        self._histories: defaultdict[tuple[int, ...], History] = defaultdict(History)
        #: The host's time as a multiple of the model's, at the latest size.
        self._host_ratio: float | None = None
        #: The seconds that this job would have saved, had it been compiled for the GPU.
        self._forgone = 0.0
        #: Why the GPU cannot run this job, and the fewest bytes for which it has had no room.
        self._refusal = ""
        self._too_many_bytes = math.inf
        self._few_operations, self._repeats = -1.0, 0
        self._automatic = automatic

    def is_plain(self, automatic: Device, operations: float) -> bool:
        """Tell whether a call belongs on the host so plainly that `run_plain` may take it."""
        is_repeat = operations == self._won_operations and self._repeats > 0
        return (is_repeat or operations <= self._few_operations) and automatic is self._automatic

    def run_plain(self, operations: float, run: Callable[..., Result], arguments: Sequence[Any]) -> Result:
        """Make a call on the host. If it takes longer than it should, the next one like it is weighed."""
        start = perf_counter()
        result = run(*arguments)
        seconds = perf_counter() - start
        if operations > self._few_operations:
            self._repeats = self._repeats - 1 if seconds < self._seconds_to_beat else 0
        elif seconds > LEAST_STAGED_SECONDS and self._few_operations < math.inf:
            self._repeats = 0
            self._few_operations = operations * LEAST_STAGED_SECONDS / seconds - 1
        return result

    def run(
        self, automatic: Device, work: Work, run: Callable[[Device], Result], is_ready: Callable[[Device], bool]
    ) -> Result:
        """Return what `run` gives for the better device. `is_ready` tells whether it has nothing to compile there.

        If the GPU raises UnsupportedError or MemoryError, `run` is called again for the host. A result of
        NotImplemented means that nothing ran.
        """
        assert isinstance(automatic, Automatic)
        if self.is_plain(automatic, work.operations):
            return self.run_plain(work.operations, run, (automatic.host,))
        if automatic is not self._automatic:
            self._start(automatic)
        sizes = work.operations, work.span, work.bytes_held
        history = self._histories[tuple([math.frexp(size)[1] for size in sizes])]
        forecast = self._forecast(automatic, work, history)
        gpu, reason = self._choose(automatic, work, history, forecast, is_ready)
        if gpu is not None:
            self._log(automatic, gpu, reason, work, forecast)
            try:
                return self._run_on_gpu(gpu, run, work, history)
            except PartlyWritten:
                raise
            except MemoryError:
                self._too_many_bytes = work.bytes_held
            except UnsupportedError as error:
                self._refusal = error.message
            reason = self._obstacle(automatic, work)
        self._log(automatic, automatic.host, reason, work, forecast)
        return self._run_on_host(automatic, run, work, history, forecast)

    def _forecast(self, automatic: Automatic, work: Work, history: History) -> _Forecast:
        figures = automatic.gpu or Device
        on_host = computing_seconds(work, automatic.host)
        moving, computing = moving_seconds(work, figures), computing_seconds(work, figures)
        host = history.host.outlook(on_host, on_host * (self._host_ratio or 1))
        # If the host found more work in the data than was guessed, so will the GPU.
        presumed = moving + computing * (host.expected / on_host if work.is_guess else 1)
        return _Forecast(on_host, host, history.gpu.outlook(moving + computing, presumed))

    def _choose(
        self,
        automatic: Automatic,
        work: Work,
        history: History,
        forecast: _Forecast,
        is_ready: Callable[[Device], bool],
    ) -> tuple[Device | None, str]:
        """Return the GPU, or None for the host, and why."""
        gpu = automatic.gpu
        if obstacle := self._obstacle(automatic, work):
            return None, obstacle
        if automatic.overrides.force_gpu:
            return gpu, "TACK_FORCE_GPU is set"
        if work.is_guess and self._host_ratio is None:
            return None, "its loops depend on its data, so it is timed first"
        saving = forecast.host.expected - forecast.gpu.expected
        on_gpu = history.prefers_gpu(forecast.host, forecast.gpu, work.is_guess)
        if on_gpu and not (gpu and (history.gpu.ratios or is_ready(gpu))):
            if saving <= 0:
                return None, "it should be faster"
            if not self._repays_setting_up(automatic, saving):
                return None, "the GPU would not yet repay setting it up"
            if gpu is None:
                automatic.search()
                return self._choose(automatic, work, history, self._forecast(automatic, work, history), is_ready)
        return gpu if on_gpu else None, "it should be faster" if on_gpu == (saving > 0) else "to time it"

    def _obstacle(self, automatic: Automatic, work: Work) -> str:
        """Return why the GPU cannot take a call, if it cannot."""
        gpu = automatic.gpu
        if gpu is None:
            return "" if automatic.may_find_gpu else "TACK_NO_GPU is set" if automatic.overrides.no_gpu else "no GPU"
        if self._refusal:
            return f"{gpu} cannot run it: {self._refusal}"
        is_too_large = not gpu.uses_host_memory and work.bytes_held > (gpu.memory_bytes or math.inf)
        return f"{gpu} has no room" if is_too_large or work.bytes_held >= self._too_many_bytes else ""

    def _repays_setting_up(self, automatic: Automatic, saving: float) -> bool:
        """Tell whether to pay for compiling, and for opening the GPU, which all jobs share. If not, note the loss."""
        compiling = (automatic.gpu or Device).compile_seconds
        everything = compiling + automatic.opening_seconds()
        if saving + _FUTURE * self._forgone >= compiling and saving + _FUTURE * automatic.forgone >= everything:
            return True
        self._forgone += saving
        automatic.forgone += saving
        return False

    def _run_on_gpu(self, gpu: Device, run: Callable[[Device], Result], work: Work, history: History) -> Result:
        loaded, start = loads.count, perf_counter()
        result = run(gpu)
        if not work.bytes_out:
            gpu.synchronize()
        if loads.count == loaded:
            history.add(True, perf_counter() - start, moving_seconds(work, gpu) + computing_seconds(work, gpu))
        return result

    def _run_on_host(
        self, automatic: Automatic, run: Callable[[Device], Result], work: Work, history: History, forecast: _Forecast
    ) -> Result:
        loaded, start = loads.count, perf_counter()
        result = run(automatic.host)
        seconds = max(perf_counter() - start, 1e-7)
        if result is NotImplemented or loads.count != loaded:
            return result
        history.add(False, seconds, forecast.modelled_host)
        self._host_ratio = history.host.lesson(forecast.modelled_host)
        if not (automatic.overrides.verbose or automatic.overrides.force_gpu):
            self._note_plain(automatic, work.operations, seconds, forecast.gpu)
        return result

    def _note_plain(self, automatic: Automatic, operations: float, seconds: float, outlook: Outlook) -> None:
        """Let later calls skip the weighing, as far as this one shows that they may."""
        gpu = automatic.gpu
        # A GPU that has not been started gets no benefit of the doubt.
        to_beat = outlook.hoped if gpu in loads.devices else outlook.expected
        if self._refusal or not (gpu or automatic.may_find_gpu):
            self._few_operations = math.inf
        elif seconds <= LEAST_STAGED_SECONDS:
            self._few_operations = max(self._few_operations, operations * LEAST_STAGED_SECONDS / seconds)
        elif seconds < to_beat:
            self._won_operations, self._seconds_to_beat = operations, to_beat
            self._repeats = int(_REPEATS * to_beat / seconds)

    def _log(self, automatic: Automatic, device: Device, reason: str, work: Work, forecast: _Forecast) -> None:
        if automatic.overrides.verbose:
            amount = f"{'perhaps ' * work.is_guess}{work.operations:.3g} operations"
            moved = f"{work.bytes_in:,} bytes in and {work.bytes_out:,} out"
            times = f"{automatic.host} {1e3 * forecast.host.expected:.3g} ms"
            if automatic.gpu or automatic.may_find_gpu:
                times += f", {automatic.gpu or 'a typical GPU'} {1e3 * forecast.gpu.expected:.3g} ms"
            print(f"tack: {self._name} runs on {device} ({reason}): {amount}, {moved}; {times}", file=sys.stderr)
