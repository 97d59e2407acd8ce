"""Has Intel's own driver build and launch conformance kernels, as in `run_on_intels_driver.py 0/8 [PATTERN...]`.

The driver is in the mode in which it writes its commands to a file. It checks each call as it would for a GPU, but
nothing runs, so no result is judged.
"""

import collections
import contextlib
import io
import resource
import signal
import sys

import tack
from tack import conformance
from tack.conformance.stand_ins import realized
from tack.plugin import hookimpl, observing
from tack_backend_levelzero.level_zero.device import LevelZeroDevice
from tack_backend_levelzero.level_zero.loader import ze

#: A loop on the host that waits for a result would never end.
MOST_LAUNCHES = 20


class Enough(BaseException):
    pass


class Launches:
    """Counts a case's launches, and stops it at the most."""

    count = 0

    @hookimpl(wrapper=True)
    def tack_launch(self, device):
        """Wrap a launcher."""
        assert isinstance(device, LevelZeroDevice)
        launcher = yield

        def counted(*arguments):
            launcher(*arguments)
            self.count += 1
            if self.count == MOST_LAUNCHES:
                raise Enough

        return counted


def suit_the_mode():
    """Make up for what the driver cannot do with no GPU."""
    # If its file is not where `with_intels_driver` expects it, the process ends before the disk is full.
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # It has nothing that manages residency.
    ze.zeContextMakeMemoryResident = lambda *arguments: None
    download = LevelZeroDevice.download

    def download_zeros(device, buffer, offset, data):
        # What it leaves there would be read as a kernel's report of an error.
        download(device, buffer, offset, data)
        data[:] = 0

    LevelZeroDevice.download = download_zeros


def launch(case, device):
    """Return what became of a case's first call in plain mode."""
    trial = next((trial for trial in case.trials if trial.calls_kernel and False in trial.modes), None)
    if trial is None:
        return "idle"
    launches = Launches()
    # Some cases pass an array that is too short, on purpose.
    expected = contextlib.suppress(Enough, IndexError)
    try:
        with device, observing(launches), expected, contextlib.redirect_stdout(io.StringIO()):
            case.kernel()(*realized(trial.arguments(False), device))
    except tack.UnsupportedError as error:
        if not error.capability:
            raise
        return "refused"
    device.synchronize()
    return "launched" if launches.count else "idle"


def main(shard, *patterns):
    """Raise the first error that the driver gives."""
    suit_the_mode()
    device, counts = tack.device("level_zero"), collections.Counter()
    for case in conformance.cases(patterns, shard=tuple(map(int, shard.split("/")))):
        print(case.name, end=" ", flush=True)
        outcome = launch(case, device)
        counts[outcome] += 1
        print(outcome)
    print(dict(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
