"""The cache folder: files that are private, written whole or not at all, checked when read, and bounded in total."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import stat
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

MODES = ("write", "read", "off")
DEFAULT_LIMIT = 256 << 20
# Measuring the folder takes a while, so a process does it on its first write and then after this share of the limit.
_SHARE_BETWEEN_TRIMS = 16
#: A temporary file of this age has lost its writer.
_ABANDONED_SECONDS = 3600
_OWN_FILE = re.compile(r"[0-9a-f]{40}\.(json|bin|reads)(\.[0-9a-f]+\.tmp)?")

_room: dict[tuple[str, int], int] = {}


def cache_mode() -> str:
    """Return `TACK_CACHE`."""
    mode = os.environ.get("TACK_CACHE", "").strip().lower() or MODES[0]
    if mode not in MODES:
        raise ValueError(f"TACK_CACHE must be one of {', '.join(MODES)}, not {mode!r}")
    return mode


def cache_limit() -> int:
    """Return `TACK_CACHE_SIZE` in bytes."""
    text = os.environ.get("TACK_CACHE_SIZE", "").strip()
    if not text:
        return DEFAULT_LIMIT
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt]?)i?b?", text.lower())
    if not match:
        raise ValueError(f"TACK_CACHE_SIZE must be a number of bytes, or a size such as 500M or 2G, not {text!r}")
    return int(float(match[1]) * 1024 ** ("kmgt".index(match[2]) + 1 if match[2] else 0))


def cache_root() -> str:
    """Return `TACK_CACHE_DIR`, or else the platform's place for Tack's cache."""
    chosen = os.environ.get("TACK_CACHE_DIR")
    if chosen:
        return os.path.abspath(os.path.expanduser(chosen))
    import platformdirs

    return platformdirs.user_cache_dir("tack", appauthor=False)


class File(NamedTuple):
    """One file of the cache. Files sort from the least recently used."""

    used: float
    path: str
    size: int


class Folder:
    """The files of the disk cache. Nothing that the file system does makes a method fail."""

    def __init__(self) -> None:
        self.root = cache_root()
        # The user may point the root anywhere. This folder is Tack's own, so it can be kept private.
        self.path = os.path.join(self.root, "kernels")

    def is_trusted(self) -> bool:
        """Tell whether the folder exists and no other user can put code in it."""
        try:
            status = os.stat(self.path)
        except OSError:
            return False
        if not hasattr(os, "geteuid"):
            return True
        return status.st_uid in (0, os.geteuid()) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)

    def create(self) -> bool:
        """Make the folder if need be, and tell whether it can be used."""
        if not os.path.isabs(self.root):
            return False  # The user has no home, and a folder called "~" would be a trap.
        with contextlib.suppress(OSError):
            os.makedirs(self.root, mode=0o700, exist_ok=True)
            os.makedirs(self.path, mode=0o700, exist_ok=True)
        return self.is_trusted()

    def read(self, name: str) -> bytes | None:
        """Return a file's bytes, if it can be read."""
        try:
            with open(os.path.join(self.path, name), "rb") as file:
                return file.read()
        except OSError:
            return None

    def read_json(self, name: str) -> Any:
        """Return what `write_json` put under this name, or None if it is missing or damaged."""
        try:
            sealed = json.loads(self.read(name) or b"")
            return sealed["data"] if sealed["checksum"] == _seal(name, sealed["data"]) else None
        except (ValueError, TypeError, KeyError, RecursionError):
            return None

    def write(self, name: str, data: bytes) -> bool:
        """Replace a file in one step, so that nobody ever sees part of it, and tell whether that worked."""
        path = os.path.join(self.path, name)
        temporary = f"{path}.{os.urandom(8).hex()}.tmp"
        try:
            with open(temporary, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(data)
            os.replace(temporary, path)
        except OSError:
            # The disk is full or read-only, or on Windows someone has the old file open.
            _remove(temporary)
            return False
        for key in _room:
            _room[key] -= len(data)
        return True

    def write_json(self, name: str, data: Any) -> bool:
        """Write data with a checksum."""
        return self.write(name, json.dumps({"checksum": _seal(name, data), "data": data}).encode())

    def touch(self, *names: str) -> None:
        """Mark files as just used."""
        with contextlib.suppress(OSError):
            for name in names:
                os.utime(os.path.join(self.path, name))

    def files(self) -> Iterator[File]:
        """Yield the files that Tack wrote, with any that a killed writer left."""
        with contextlib.suppress(OSError), os.scandir(self.path) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    if _OWN_FILE.fullmatch(entry.name):
                        yield File(entry.stat().st_mtime, entry.path, entry.stat().st_size)

    def trim(self, limit: int) -> None:
        """Remove the least recently used files, if what this process has written may have passed the limit.

        What killed writers have left goes too.
        """
        if _room.get((self.path, limit), -1) >= 0:
            return
        files = sorted(self.files())
        total = sum(file.size for file in files)
        slack = limit // _SHARE_BETWEEN_TRIMS
        goal = limit if total <= limit else limit - slack
        abandoned = time.time() - _ABANDONED_SECONDS
        for file in files:
            if total > goal or (file.path.endswith(".tmp") and file.used < abandoned):
                _remove(file.path)
                total -= file.size
        _room[self.path, limit] = min(limit - total, slack)

    def clear(self) -> None:
        """Remove every file that Tack wrote."""
        for file in list(self.files()):
            _remove(file.path)


def checksum(data: bytes) -> str:
    """Return a hash that shows damage."""
    return hashlib.sha256(data).hexdigest()


def _seal(name: str, data: Any) -> str:
    return checksum(json.dumps([name, data]).encode())


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
