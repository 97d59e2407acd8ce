"""What calls of one size have taken on the host and on the GPU, and so which of the two to use or to try next.

The model is wrong by a few times for any kernel, and by any amount for one whose loops depend on its data. So a device
that has seldom run a size gets the benefit of the doubt, and the slower device is tried again now and then.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

#: How much faster than it seems a device may be, by how many calls it has run. The first ones find its caches cold.
_DOUBT = (3.0, 2.0, 1.2, 1.0)
#: The longest that a busy system is expected to hold up one call.
_HICCUP_SECONDS = 0.02
#: The most that a call's Python and the waking of threads are expected to add.
_OVERHEAD_SECONDS = 2e-4
#: The slower device is tried again once the faster has run this many times as long as that will take.
_PATIENCE = 25
#: Unless the work is a guess, it is tried only if it seems at most this many times as slow.
_HOPELESS = 4
#: The first call after a change of device may be this many times as slow: threads have parked, and caches are cold.
_COLD = 2
#: A call that is this many times as quick as any of the last few has other data, and so has a long one as slow.
_SUDDEN = 1.5


class Outlook(NamedTuple):
    """How long a call should take on a device, and how long it might take at best."""

    expected: float
    hoped: float


class Timings:
    """The latest calls on one device, each as a multiple of what the model said."""

    def __init__(self) -> None:
        self.ratios: deque[float] = deque(maxlen=len(_DOUBT) - 1)

    def outlook(self, modelled: float, presumed: float) -> Outlook:
        """Correct the model's seconds. `presumed` is what to expect if no call has been timed."""
        ratios = self.ratios.copy()  # Another thread may be adding one.
        expected = modelled * min(ratios) if ratios else presumed
        hoped = expected / _DOUBT[len(ratios)]
        if len(ratios) == 1:
            hoped = min(hoped, max(presumed, expected - _HICCUP_SECONDS))
        return Outlook(expected, hoped)

    def add(self, seconds: float, modelled: float) -> bool:
        """Note a call, and tell whether it was suddenly quick."""
        count, best = len(self.ratios), modelled * min(self.ratios.copy(), default=0)
        if seconds > _SUDDEN * best + _HICCUP_SECONDS:
            self.ratios.clear()
        self.ratios.append(seconds / modelled)
        return count == self.ratios.maxlen and seconds * _SUDDEN < best

    def lesson(self, modelled: float) -> float:
        """Return the multiple to presume for other sizes. Time that may not have been the kernel's does not count."""
        ratios = self.ratios.copy()
        best = min(ratios, default=1)
        unexplained = _HICCUP_SECONDS if len(ratios) == 1 else _OVERHEAD_SECONDS
        return min(best, max(1, best - unexplained / modelled))


class History:
    """The calls of one job at about one size."""

    def __init__(self) -> None:
        self.host, self.gpu = Timings(), Timings()
        self._was_on_gpu = False
        #: The seconds for which the latest device has run every call.
        self._streak = 0.0
        #: Whether that is only one call.
        self._has_just_moved = False
        self._has_changed = False
        #: Whether a change of data may have the other device tried at once. Otherwise changing data could do so always.
        self._may_react = True

    def prefers_gpu(self, host: Outlook, gpu: Outlook, is_guess: bool) -> bool:
        """Tell where the next call should run."""
        on_gpu = gpu.hoped < host.hoped
        best, other = (gpu, host) if on_gpu else (host, gpu)
        if on_gpu != self._was_on_gpu:
            deserves_another = self._has_just_moved and other.expected < _COLD * best.expected
            return self._was_on_gpu if deserves_another else on_gpu
        if self._streak > _PATIENCE * other.expected and (is_guess or other.expected < _HOPELESS * best.hoped):
            self._may_react = True
            return not on_gpu
        if self._has_changed and self._may_react and is_guess and on_gpu:
            # Less work helps the host more than the GPU, which still has as much to copy.
            self._may_react = False
            return False
        return on_gpu

    def add(self, on_gpu: bool, seconds: float, modelled: float) -> None:
        """Note how long a call took."""
        self._has_changed = (self.gpu if on_gpu else self.host).add(seconds, modelled)
        self._has_just_moved = on_gpu != self._was_on_gpu
        if on_gpu == self._was_on_gpu:
            self._streak += seconds
            self._may_react |= not on_gpu
        else:
            self._was_on_gpu, self._streak = on_gpu, seconds
