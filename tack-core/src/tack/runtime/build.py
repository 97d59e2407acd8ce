"""Gets a variant's compiled form from the disk cache, or else from the compiler.

Which globals a kernel reads is known only once it has been lowered, so a look-up takes two steps. What is known
beforehand names `KEY.reads`, which lists the paths that earlier lowerings read. The values now at those paths then
name `ENTRY.json`, the manifest, and `ENTRY.bin`, the backend's bytes.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tack.frontend.captures import Captures, Path, Step, resolve
from tack.frontend.definition import Definition
from tack.plugin.backend import Backend
from tack.plugin.discovery import open_backend
from tack.runtime import fingerprints
from tack.runtime.arguments import Call
from tack.runtime.disk import Folder, cache_limit, cache_mode, checksum
from tack.runtime.manifest import Manifest
from tack.runtime.settings import Counters

#: How many different sets of paths are remembered for a key. Branches on captured constants make them differ.
MOST_READS = 16


class Compiled(NamedTuple):
    """A variant that is ready to load, and what it was made from."""

    manifest: Manifest
    binary: bytes
    captures: Captures


def build(definition: Definition, call: Call, counters: Counters) -> Compiled:
    """Return the compiled variant that a call needs."""
    backend = open_backend(call.target.backend)
    mode = cache_mode()
    slot = None if mode == "off" else _Slot(definition, call, backend, writable=mode == "write")
    compiled = slot.load() if slot else None
    if compiled:
        counters.disk_hit += 1
        return compiled
    compiled = _compile(definition, call, backend)
    counters.compiled += 1
    if slot and slot.writable:
        slot.store(compiled)
    return compiled


def is_on_disk(definition: Definition, call: Call) -> bool:
    """Tell whether `build` would need no compiler."""
    backend = open_backend(call.target.backend)
    return cache_mode() != "off" and _Slot(definition, call, backend, writable=False).load() is not None


def _compile(definition: Definition, call: Call, backend: Backend) -> Compiled:
    from tack.runtime.compiler import translate

    lowered, program, manifest = translate(definition, call)
    source = backend.require("tack_codegen", target=call.target, module=program.module)
    binary = backend.require("tack_compile", target=call.target, source=source)
    return Compiled(manifest, binary, lowered.captures)


class _Slot:
    """The disk cache's entries for one kernel, signature and target."""

    def __init__(self, definition: Definition, call: Call, backend: Backend, writable: bool) -> None:
        self.writable = writable
        self._definition = definition
        self._arguments = call.arguments
        self._signature = call.signature
        self._folder = Folder()
        plugin = getattr(backend.plugin, "__module__", None) or getattr(backend.plugin, "__name__", "")
        self._key = fingerprints.digest(
            [
                [sys.version, np.__version__, fingerprints.of_package(__name__), fingerprints.of_package(plugin)],
                [fingerprints.of_target(call.target), backend.hook.tack_cache_target(target=call.target)],
                [definition.__name__, fingerprints.of_definition(definition)],
                [call.debug, *map(fingerprints.of_argument, self._signature.arguments)],
            ]
        )
        self._reads_file = f"{self._key}.reads"

    def load(self) -> Compiled | None:
        if not self._folder.is_trusted():
            return None
        for paths in self._known_reads():
            try:
                captures = {path: resolve(path, self._definition, self._arguments) for path in paths}
            except Exception:
                continue  # A property has raised. If lowering still reads it, that is where to report it.
            compiled = self._load_entry(captures)
            if compiled:
                return compiled
        return None

    def _load_entry(self, captures: Captures) -> Compiled | None:
        name = self._entry_name(captures)
        entry = self._folder.read_json(f"{name}.json") if name else None
        binary = self._folder.read(f"{name}.bin") if entry else None
        if entry is None or binary is None or checksum(binary) != entry["binary"]:
            return None
        if self.writable:
            self._folder.touch(f"{name}.bin", f"{name}.json", self._reads_file)
        return Compiled(Manifest.from_json(entry["manifest"]), binary, captures)

    def store(self, compiled: Compiled) -> None:
        name, limit = self._entry_name(compiled.captures), cache_limit()
        if name is None or not self._folder.create():
            return
        entry = {"manifest": compiled.manifest.to_json(), "binary": checksum(compiled.binary)}
        if self._folder.write(f"{name}.bin", compiled.binary) and self._folder.write_json(f"{name}.json", entry):
            # Racing writers may lose each other's paths here, which costs a miss and nothing more.
            paths = list(compiled.captures)
            others = [known for known in self._known_reads() if known != paths]
            self._folder.write_json(self._reads_file, [paths, *others][:MOST_READS])
        self._folder.trim(limit)

    def _known_reads(self) -> list[list[Path]]:
        return [[_path(steps) for steps in paths] for paths in self._folder.read_json(self._reads_file) or ()]

    def _entry_name(self, captures: Captures) -> str | None:
        described = fingerprints.of_captures(captures)
        if described is None:
            return None
        identities = fingerprints.of_identities([*self._signature.arguments, *captures.values()])
        return fingerprints.digest([self._key, described, identities])


def _path(steps: Sequence[Any]) -> Path:
    return tuple(Step(*step) for step in steps)
