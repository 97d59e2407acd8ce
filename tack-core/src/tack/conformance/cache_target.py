"""Checks that `tack_cache_target` changes whenever the compiled code does, so that the disk cache is never stale.

The core keys its cache on the target and on the backend's source, so a stale entry takes a setting from elsewhere.
There are two such places. What this process has been told shows against a new process. And each environment variable
that the backend reads is tried with other values.
"""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import tack
from tack.ir import Target
from tack.plugin.discovery import BACKENDS, open_backend
from tack.plugin.entry_points import entry_points

#: Between them, these change a switch, a level, and the flags of most compilers.
_TRIAL_VALUES = ("0", "1", "-O0")
#: The modules between a caller and `os.environ`.
_MIDDLEMEN = ("os", "collections.abc", "_collections_abc")


class _Build(NamedTuple):
    key: str
    binary: bytes
    #: The environment variables that the backend's own code read on the way.
    variables: frozenset[str]

    def is_stale_for(self, other: _Build) -> bool:
        return self.key == other.key and self.binary != other.binary


def check_cache_target(target: Target) -> None:
    """Raise AssertionError, naming the setting, if two builds for a target differ though their cache keys agree."""
    here, fresh = _build(target), _build_afresh(target, {})
    if isinstance(fresh, str):
        raise AssertionError(f"a new process cannot compile for {target}, though that should need no device:\n{fresh}")
    if here[:2] != fresh[:2]:
        again = _build_afresh(target, {})
        if isinstance(again, str) or again.key != fresh.key:
            raise AssertionError(f"tack_cache_target changes from run to run, so the cache never hits: {fresh.key}")
        if again.binary != fresh.binary:
            return  # This compiler stamps its output, so a difference proves nothing.
        if here.is_stale_for(fresh):
            raise _ignores("an option that this process has set, outside the Target", here)
    for variable in sorted(fresh.variables):
        _try_values(target, variable, fresh)


def _try_values(target: Target, variable: str, usual: _Build) -> None:
    for value in _TRIAL_VALUES:
        changed = _build_afresh(target, {variable: value})
        if isinstance(changed, str):
            continue  # The backend rejects this value.
        if changed.is_stale_for(usual):
            raise _ignores(f"the option {variable}={value} in the environment", usual)
        if changed.key != usual.key:
            return


def _ignores(setting: str, build: _Build) -> AssertionError:
    return AssertionError(
        f"tack_cache_target ignores {setting}: it changes the compiled code, yet the hook still gives {build.key}, "
        "so the disk cache would hand out stale code"
    )


def _scale(x: Any, factor: int) -> None:
    for i in range(len(x)):
        x[i] = x[i] * factor + 1


def _build(target: Target) -> _Build:
    with _noting_reads() as reads:
        backend = open_backend(target.backend)
        key = backend.hook.tack_cache_target(target=target)
        element = np.float32 if tack.f32 in target.dtypes else np.int32
        binary = tack.inspect(tack.kernel(_scale), np.ones(8, element), element(3), mode="binary", target=target)
    plugin = getattr(backend.plugin, "__module__", None) or getattr(backend.plugin, "__name__", "")
    own = frozenset(variable for module, variable in reads if _package(module) == _package(plugin) != "tack")
    try:
        return _Build(json.dumps(key, sort_keys=True), binary, own)
    except TypeError as error:
        raise AssertionError(f"tack_cache_target must give JSON data: {error}") from None


def _package(module: str) -> str:
    return module.partition(".")[0]


@contextlib.contextmanager
def _noting_reads() -> Iterator[set[tuple[str, str]]]:
    """Collect each environment variable that is read, with the module that reads it."""
    reads: set[tuple[str, str]] = set()
    look_up = type(os.environ).__getitem__

    def noting(environment: Any, variable: Any) -> Any:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in _MIDDLEMEN and not _copies_all(frame):
            frame = frame.f_back
        reads.add((frame.f_globals.get("__name__", ""), os.fsdecode(variable)))
        return look_up(environment, variable)

    with mock.patch.object(type(os.environ), "__getitem__", noting):
        yield reads


def _copies_all(frame: FrameType) -> bool:
    return frame.f_code.co_name in ("__iter__", "copy")


def _build_afresh(target: Target, settings: Mapping[str, str]) -> _Build | str:
    """Build in a new process with some more environment variables, or return why that failed."""
    if target.backend not in entry_points(BACKENDS):
        return _build_with(target, settings)
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "exchange")
        exchange.write_bytes(pickle.dumps(target))
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        environment = {**os.environ, "PYTHONPATH": path, **settings}
        command = [sys.executable, "-c", f"import {__name__} as check; check._serve({str(exchange)!r})"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
        return done.stderr if done.returncode else pickle.loads(exchange.read_bytes())


def _build_with(target: Target, settings: Mapping[str, str]) -> _Build | str:
    """Do the next best for a backend with no entry point, which no other process can find."""
    with mock.patch.dict(os.environ, settings):
        try:
            return _build(target)
        except Exception as error:
            return repr(error)


def _serve(exchange: str) -> None:
    file = Path(exchange)
    file.write_bytes(pickle.dumps(_build(pickle.loads(file.read_bytes()))))
