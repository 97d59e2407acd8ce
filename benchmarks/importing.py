"""Times what importing Tack adds to importing NumPy, in new processes. The target is under 50 ms.

python -m benchmarks.importing
"""

import os
import subprocess
import sys

from tack.plugin.discovery import backend_names

ROUNDS = 9
STATEMENTS = ("import tack", "from tack import kernel", "from tack import *")
SCRIPT = """
import sys, time, numpy
start = time.perf_counter()
{statement}
print(time.perf_counter() - start, sum(name.startswith("tack_backend") for name in sys.modules))
"""


def measure(statement):
    """Return the seconds of a statement in a process that has imported NumPy."""
    seconds, backends = subprocess.check_output([sys.executable, "-c", SCRIPT.format(statement=statement)]).split()
    assert int(backends) == 0
    return float(seconds)


def main():
    """Print the best time of each statement."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    print(f"Installed: {', '.join(backend_names())}. None is loaded.")
    rounds = [[measure(statement) for statement in STATEMENTS] for _ in range(ROUNDS)]
    for statement, times in zip(STATEMENTS, zip(*rounds, strict=True), strict=True):
        print(f"{statement:26}{1e3 * min(times):6.1f} ms")


if __name__ == "__main__":
    main()
