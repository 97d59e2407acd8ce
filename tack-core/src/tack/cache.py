"""The caches of compiled kernels: how often they have served, and what is on disk."""

from __future__ import annotations

from typing import Any

from tack.runtime.disk import Folder, cache_limit, cache_mode
from tack.runtime.settings import counters

__all__ = ["clear", "info", "stats"]


def stats() -> dict[str, int]:
    """Count this process's calls by where they found their code: `compiled`, `disk_hit` or `variant_hit`."""
    return {name: getattr(counters, name) for name in counters.__slots__}


def info() -> dict[str, Any]:
    """Return the disk cache's `folder` and `mode`, its number of `entries`, and its `size` and `limit` in bytes."""
    folder = Folder()
    files = list(folder.files())
    return {
        "folder": folder.root,
        "mode": cache_mode(),
        "entries": sum(file.path.endswith(".json") for file in files),
        "size": sum(file.size for file in files),
        "limit": cache_limit(),
    }


def clear() -> None:
    """Empty the disk cache. Kernels that this process has loaded stay loaded."""
    Folder().clear()
