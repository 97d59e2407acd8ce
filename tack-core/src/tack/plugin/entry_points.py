"""Lists entry points without importing what they name.

Importing `importlib.metadata` takes longer than loading a cached kernel does, so ordinary installations, which are
folders on `sys.path`, are read directly. Anything else goes through that library.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from typing import Any


def entry_points(group: str) -> dict[str, str]:
    """Return what each name in a group refers to. Of two with one name, the earlier on `sys.path` wins."""
    found: dict[str, str] = {}
    for name, reference in _from_folders(group) if _only_folders() else _from_library(group):
        found.setdefault(name, reference)
    return found


def load(reference: str) -> Any:
    """Import what `package.module` or `package.module:attribute` names."""
    module, _, attributes = reference.partition("[")[0].partition(":")
    return functools.reduce(getattr, attributes.replace(".", " ").split(), importlib.import_module(module.strip()))


def _only_folders() -> bool:
    other_finders = any(finder is not PathFinder and hasattr(finder, "find_distributions") for finder in sys.meta_path)
    return not other_finders and not any(os.path.isfile(entry) or str(entry).endswith(".egg") for entry in sys.path)


def _from_library(group: str) -> Iterator[tuple[str, str]]:
    from importlib import metadata

    return ((point.name, point.value) for point in metadata.entry_points(group=group))


def _from_folders(group: str) -> Iterator[tuple[str, str]]:
    texts: dict[str, str] = {}
    for folder in map(os.path.abspath, sys.path):
        with contextlib.suppress(OSError):
            for distribution, text in _read_folder(folder, tuple(os.listdir(folder)), os.stat(folder).st_mtime_ns):
                texts.setdefault(distribution, text)
    return (entry for text in texts.values() if group in text for entry in _section(text, group))


@functools.lru_cache(maxsize=64)
def _read_folder(folder: str, names: tuple[str, ...], changed: int) -> list[tuple[str, str]]:
    """Return each distribution in a folder, with the text of its entry points. An install changes the arguments."""
    return [
        (name.rpartition(".")[0].partition("-")[0].lower(), _read(os.path.join(folder, name, "entry_points.txt")))
        for name in sorted(names)
        if name.endswith((".dist-info", ".egg-info"))
    ]


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def _section(text: str, group: str) -> Iterator[tuple[str, str]]:
    inside = False
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            inside = line == f"[{group}]"
        elif inside and "=" in line and not line.startswith("#"):
            name, _, reference = line.partition("=")
            yield name.strip(), reference.strip()
