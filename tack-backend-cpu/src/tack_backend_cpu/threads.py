"""How many threads the pool may use."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path

from tack_backend_cpu.layout import MOST_THREADS


def thread_count() -> int:
    """Return `TACK_CPU_THREADS`, or else the processors that the affinity mask and the cgroup quota allow."""
    setting = os.environ.get("TACK_CPU_THREADS", "").strip()
    if not setting:
        return min(_usable_processors(), *cgroup_limits(), MOST_THREADS)
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"TACK_CPU_THREADS must be a positive whole number, not {setting!r}")
    return min(int(setting), MOST_THREADS)


def _usable_processors() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cgroup_limits(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> Iterator[int]:
    """Yield the quota, in whole processors, of this process's cgroup and of each above it. Without cgroups, none."""
    for line in _text(Path(membership)).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        relative = Path(group.lstrip("/"))
        for level in (relative, *relative.parents):
            folder = Path(root, controllers, level)
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            numbers = [word for name in files for word in _text(folder / name).split()]
            # No limit is spelt "max" in version 2, and -1 in version 1.
            if len(numbers) == 2 and all(number.isdecimal() and int(number) for number in numbers):
                yield math.ceil(int(numbers[0]) / int(numbers[1]))


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
