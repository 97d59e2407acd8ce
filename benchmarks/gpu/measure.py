"""Checking the contenders of a case, and then timing them in turns."""

import statistics
import time

#: A turn is as many calls, with one wait at the end, as take about this long.
TURN_SECONDS = 0.01


def check(case, contender):
    """Run a contender once, on its fresh arguments, and raise AssertionError if its result is wrong."""
    returned = contender.call()
    contender.wait()
    case.check(returned if isinstance(returned, float) or hasattr(returned, "dtype") else contender.download())


def measure(contenders, rounds):
    """Return each contender's median seconds a call, on the host's clock, over turns that they take in rotation."""
    calls = {name: max(int(TURN_SECONDS / _turn(contender, 3)), 1) for name, contender in contenders.items()}
    seconds = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            seconds[name].append(_turn(contender, calls[name]))
    return {name: statistics.median(turns) for name, turns in seconds.items()}


def _turn(contender, calls):
    call = contender.call
    # The first call pays for the switch from the last contender's context.
    call()
    contender.wait()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    contender.wait()
    return (time.perf_counter() - start) / calls
