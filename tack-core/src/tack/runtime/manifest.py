"""All that the runtime needs to call a compiled variant, in a form that the disk cache can keep."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from tack.ir import as_dtype
from tack.ir.journal import Message
from tack.ir.program import Usage
from tack.ir.signature import Source
from tack.plugin import Entry, Parameter


class Estimate(NamedTuple):
    """How to count a call's work, for the device "auto"."""

    #: Python source of `work`, which gives the operations, span, launches and waits.
    text: str
    #: Where each of its arguments comes from: a scalar or an extent, which `main` takes too.
    sources: tuple[Source, ...]
    #: Whether the data decides how long some loop runs.
    is_guess: bool


class Manifest(NamedTuple):
    """A variant without its IR and without its compiled bytes."""

    main: Entry
    #: The stages that the host launches, which are none for a target that `runs_main`.
    stages: tuple[Entry, ...]
    #: Python source of the host functions.
    host: str
    usage: dict[int, Usage]
    messages: tuple[Message, ...]
    #: None, the index of one of `main`'s results, a sequence of any of these, or {"tensor": such a sequence}.
    returns: Any
    #: The file, line and text of each warning.
    warnings: tuple[tuple[str, int, str], ...]
    #: A variant for a grid has none: the host's variant speaks for the call.
    work: Estimate | None = None

    @property
    def used_leaves(self) -> set[int]:
        """The leaves of which the host functions take anything, if only a length."""
        sources = (parameter.source for parameter in self.main.parameters)
        return {*self.usage, *(source.leaf for source in sources if source and source.field != "journal")}

    def renumbered(self, numbers: Mapping[int, int]) -> Manifest:
        """Return the manifest for the same code, once each used leaf has been given another number."""

        def moved(parameter: Parameter) -> Parameter:
            source = parameter.source
            if source is None or source.field == "journal":
                return parameter
            return dataclasses.replace(parameter, source=source._replace(leaf=numbers[source.leaf]))

        main = dataclasses.replace(self.main, parameters=tuple(map(moved, self.main.parameters)))
        usage = {numbers[leaf]: usage for leaf, usage in self.usage.items()}
        work = self.work and self.work._replace(
            sources=tuple(source._replace(leaf=numbers[source.leaf]) for source in self.work.sources)
        )
        return self._replace(main=main, usage=usage, work=work)

    def to_json(self) -> dict[str, Any]:
        """Return the manifest as plain data."""
        return {
            **self._asdict(),
            "main": _entry_to_json(self.main),
            "stages": [_entry_to_json(stage) for stage in self.stages],
            "usage": [[leaf, *usage] for leaf, usage in self.usage.items()],
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Manifest:
        """Undo `to_json`."""
        return cls(
            main=_entry_from_json(data["main"]),
            stages=tuple(map(_entry_from_json, data["stages"])),
            host=data["host"],
            usage={leaf: Usage(read, written) for leaf, read, written in data["usage"]},
            messages=tuple(Message(*message) for message in data["messages"]),
            returns=data["returns"],
            warnings=tuple(map(tuple, data["warnings"])),
            work=data["work"] and _estimate_from_json(*data["work"]),
        )


def _estimate_from_json(text: str, sources: list[Any], is_guess: bool) -> Estimate:
    return Estimate(text, tuple(Source(*source) for source in sources), is_guess)


def _entry_to_json(entry: Entry) -> dict[str, Any]:
    return {
        **vars(entry),
        "parameters": [{**vars(parameter), "dtype": parameter.dtype.name} for parameter in entry.parameters],
        "results": [dtype.name for dtype in entry.results],
    }


def _entry_from_json(data: dict[str, Any]) -> Entry:
    restored = {
        "parameters": tuple(map(_parameter_from_json, data["parameters"])),
        "workgroup": data["workgroup"] and tuple(data["workgroup"]),
        "results": tuple(map(as_dtype, data["results"])),
    }
    return Entry(**{**data, **restored})


def _parameter_from_json(data: dict[str, Any]) -> Parameter:
    restored = {"dtype": as_dtype(data["dtype"]), "source": data["source"] and Source(*data["source"])}
    return Parameter(**{**data, **restored})
