"""Timing contenders in turn, so that whatever else the machine does falls on all alike."""

import math
import time


def best_times(calls, rounds, burst=0.03):
    """Return the least seconds that each of some callables took. Each runs for about `burst` seconds in a round."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            # The threads of the one before may still be spinning.
            time.sleep(0.02)
            end = time.perf_counter() + burst
            while (start := time.perf_counter()) < end:
                call()
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def warm_call_times(kernels, rounds, calls=2000):
    """Return the seconds that a call takes, for kernels of three arguments that are given with them."""

    def repeated(kernel, a, x, y):
        def run():
            for _ in range(calls):
                kernel(a, x, y)

        return run

    times = best_times({name: repeated(kernel, *arguments) for name, (kernel, arguments) in kernels.items()}, rounds)
    return {name: seconds / calls for name, seconds in times.items()}
