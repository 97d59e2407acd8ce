"""Runs a shard of the conformance suite, as in `run_conformance.py 0/8 [PATTERN...]`, and makes machine code too."""

import collections
import sys
import traceback

from machine_code import machine_code

import tack
from tack import conformance
from tack.plugin import hookimpl, observing

counts = collections.Counter()


class Assembler:
    """Has Intel's compiler finish each module of plain mode. Debug mode adds no other kind of instruction."""

    @hookimpl(wrapper=True)
    def tack_compile(self, target):
        """Count a module."""
        spirv = yield
        counts["modules"] += 1
        if not tack.get_debug():
            assert b"tack_kernel_" in machine_code(target, spirv)
            counts["in machine code"] += 1
        return spirv


def main(shard, *patterns):
    """Return whether any case failed."""
    with observing(Assembler()):
        for case in conformance.cases(patterns, shard=tuple(map(int, shard.split("/")))):
            for debug in case.modes:
                print(case.name, "debug" if debug else "plain", end=" ", flush=True)
                try:
                    outcome = conformance.check(case, "level_zero", debug)
                except Exception:
                    outcome = "failed"
                    traceback.print_exc(limit=-3)
                print(outcome)
                counts[outcome] += 1
    print(dict(counts))
    return "failed" in counts


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
