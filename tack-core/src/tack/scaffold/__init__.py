"""`tack new-backend`: a working backend to start from.

The template is the distribution in this folder, which is real code for a device called "acme". A new backend is a copy
under another name.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

from tack.plugin.discovery import backend_names
from tack.runtime.devices import AUTOMATIC

__all__ = ["write_backend"]

_TEMPLATE = "tack-backend-acme"
#: What suits a device's name, a Python package, a distribution and an environment variable at once.
_NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")


def write_backend(name: str, parent: Path) -> Path:
    """Write a distribution for the device type `name` in a new folder of `parent`, and return that folder.

    Raise ValueError for a name that will not do, and FileExistsError rather than write into a folder that exists.
    """
    if not _NAME.fullmatch(name):
        rule = "lower-case letters and digits, which start with a letter and may have single underscores between them"
        raise ValueError(f"{name!r} cannot name a backend: use {rule}, such as 'acme' or 'acme_x1'")
    folder = parent / _renamed(_TEMPLATE, name)
    if folder.exists() or folder.is_symlink():
        raise FileExistsError(f"{folder} already exists: remove it, or choose another name")
    if name in (AUTOMATIC, *backend_names()):
        raise ValueError(f"there is already a device called {name!r}: choose another name")
    folder.mkdir()
    for path, text in _files(resources.files(__name__) / _TEMPLATE, Path()):
        file = folder / _renamed(path.as_posix(), name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_renamed(text, name), encoding="utf-8")
    return folder


def _files(folder: Traversable, place: Path) -> Iterator[tuple[Path, str]]:
    for entry in folder.iterdir():
        if entry.is_file():
            yield place / entry.name, entry.read_text(encoding="utf-8")
        elif entry.name != "__pycache__":  # Installers compile every Python file that they see.
            yield from _files(entry, place / entry.name)


def _renamed(text: str, name: str) -> str:
    spellings = {_TEMPLATE: f"tack-backend-{name.replace('_', '-')}", "acme": name, "ACME": name.upper()}
    return re.sub("|".join(spellings), lambda match: spellings[match[0]], text)
