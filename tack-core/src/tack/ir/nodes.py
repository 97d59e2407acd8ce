"""The IR's data: ops in nested regions, functions made of them, and the module that a backend compiles."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from tack.ir.errors import Location
from tack.ir.types import ArrayType, DType, Space, Type

NO_ATTRIBUTES: Mapping[str, Any] = MappingProxyType({})


class Op:
    """One operation, and the value that it gives. Ops are immutable, and compare by identity.

    The op table says what each `code` takes and means. `type` is None for an op that gives no value.
    """

    __slots__ = ("args", "attrs", "code", "loc", "regions", "type")
    code: str
    args: tuple[Op, ...]
    attrs: Mapping[str, Any]
    regions: tuple[Region, ...]
    type: Type | None
    loc: Location | None

    def __init__(
        self,
        code: str,
        args: tuple[Op, ...] = (),
        attrs: Mapping[str, Any] = NO_ATTRIBUTES,
        regions: tuple[Region, ...] = (),
        type: Type | None = None,
        loc: Location | None = None,
    ) -> None:
        assign = object.__setattr__
        assign(self, "code", code)
        assign(self, "args", args)
        assign(self, "attrs", MappingProxyType(dict(attrs)) if attrs else NO_ATTRIBUTES)
        assign(self, "regions", regions)
        assign(self, "type", type)
        assign(self, "loc", loc)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("an Op is immutable: build a new one")

    @property
    def dtype(self) -> DType:
        """The scalar type of this value, or of what this cell, array or pack holds."""
        assert self.type is not None, f"'{self.code}' gives no value"
        return self.type if isinstance(self.type, DType) else self.type.dtype

    @property
    def constant(self) -> Any:
        """The Python number that a `const` op stands for, and None for any other op."""
        return self.attrs["value"] if self.code == "const" else None

    def __repr__(self) -> str:
        return f"<Op {self.code} {dict(self.attrs) or ''}: {self.type}>"


@dataclass(frozen=True, slots=True, eq=False)
class Region:
    """Ops that run in order. Each sees the values before it, here and in enclosing regions.

    `params` are the indices of the loop that owns the region.
    """

    ops: tuple[Op, ...] = ()
    params: tuple[Op, ...] = ()

    def walk(self) -> Iterator[Op]:
        """Yield every op at any depth in program order, each before the ops that it contains."""
        for op in self.ops:
            yield op
            for region in op.regions:
                yield from region.walk()


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    """A named region, whose `params` are the function's.

    With a `workgroup` it is a grid stage: every thread of a grid of groups of that size runs it.
    """

    name: str
    body: Region
    workgroup: tuple[int, int, int] | None = None
    #: A hint: it hides the memory's latency by itself, so only this many of its groups need share a core's registers.
    groups_per_core: int | None = None

    @property
    def params(self) -> tuple[Op, ...]:
        """The `param` ops, in the order of a call's arguments."""
        return self.body.params

    @property
    def results(self) -> tuple[Op, ...]:
        """The values that the function gives."""
        ops = self.body.ops
        return ops[-1].args if ops and ops[-1].code == "result" else ()

    def walk(self) -> Iterator[Op]:
        """Yield every op of the body, at any depth."""
        return self.body.walk()


@dataclass(frozen=True, slots=True, eq=False)
class Module:
    """One variant of a kernel, split into the stages that a device runs and the host code that sequences them.

    A stage is one of three kinds:

    - serial: it runs once, on one thread.
    - parallel: its body holds one `parallel` op. The ops before that one change no memory, so every thread may
      repeat them. The ops after it run once, when all iterations are done.
    - grid: it has a `workgroup`. A target with a `grid` gets this kind alone.

    Arrays that a stage writes share no element with its other arrays. `main` launches the stages. `check` takes the
    same parameters, runs first, and holds only scalar arithmetic and `check` ops. The core runs both, unless
    the target says `runs_main`.
    """

    name: str
    stages: tuple[Function, ...]
    main: Function
    check: Function

    @property
    def functions(self) -> tuple[Function, ...]:
        """The stages, then `main` and `check`."""
        return (*self.stages, self.main, self.check)


def parameter(name: str, type: Type, loc: Location | None = None, **attrs: Any) -> Op:
    """Make a parameter of a function, or the index of a loop."""
    return Op("param", (), {"name": name, **attrs}, (), type, loc)


def walk(op: Op) -> Iterator[Op]:
    """Yield an op and then every op inside it."""
    yield op
    for region in op.regions:
        yield from region.walk()


def space_of(value: Op) -> Space | None:
    """Return the memory in which an array lies, and None for any other value."""
    return value.type.space if isinstance(value.type, ArrayType) else None
