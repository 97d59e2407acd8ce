"""Reuses compiled code for objects that differ only in attributes that the kernel never reads.

A signature lists all of an object's numbers and arrays, since nobody knows which a kernel reads until it is compiled.
So a new attribute, or an unused int that became a float, makes another signature. The code for the old one is still
right, and only the numbers of its leaves change.
"""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Iterator, Mapping

from tack.frontend.captures import Captures
from tack.frontend.definition import Definition
from tack.ir.signature import Argument, ArrayArgument, ConstantArgument, Leaf, ObjectArgument, Signature, TupleArgument
from tack.runtime.build import Compiled
from tack.runtime.fingerprints import is_same


def adapted(compiled: Compiled, old: Signature, new: Signature) -> Compiled | None:
    """Return what was compiled for one signature as if for another, or None if the kernel could tell them apart."""
    if old.debug != new.debug or old.kernel_float is not new.kernel_float:
        return None
    matcher = _Matcher(_mentioned_names(compiled.captures))
    agree = matcher.match(TupleArgument(old.arguments), 0, TupleArgument(new.arguments), 0)
    if not agree or not compiled.manifest.used_leaves <= matcher.numbers.keys():
        return None
    return compiled._replace(manifest=compiled.manifest.renumbered(matcher.numbers))


def renumbered(leaf: Leaf, numbers: Mapping[int, int]) -> Leaf:
    """Return a leaf as it is once all have been given other numbers."""
    if isinstance(leaf, ArrayArgument) and leaf.same_as is not None:
        return dataclasses.replace(leaf, same_as=numbers.get(leaf.same_as, -1))
    return leaf


def _mentioned_names(captures: Captures) -> set[str]:
    """Return every name in the functions that were compiled. A kernel has no `getattr`, so it reads no others."""
    functions = (value.py_func for value in captures.values() if isinstance(value, Definition))
    return {name for function in functions for name in _names(function.__code__)}


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)


class _Matcher:
    """Walks two trees of arguments together, to tell whether they agree in all that a kernel may read."""

    def __init__(self, mentioned: set[str]) -> None:
        self._mentioned = mentioned
        #: The new number of each old leaf that the kernel may read.
        self.numbers: dict[int, int] = {}

    def match(self, old: Argument, old_leaf: int, new: Argument, new_leaf: int) -> bool:
        """Compare two arguments, given the number of each one's first leaf."""
        if isinstance(old, ObjectArgument | TupleArgument) and isinstance(new, ObjectArgument | TupleArgument):
            before, now = self._parts(old, old_leaf), self._parts(new, new_leaf)
            alike = _form(old) == _form(new) and before.keys() == now.keys()
            return alike and all(self.match(*before[key], *now[key]) for key in before)
        if isinstance(old, ConstantArgument):
            return isinstance(new, ConstantArgument) and is_same(new.value, old.value)
        self.numbers[old_leaf] = new_leaf
        return not isinstance(old, ObjectArgument | TupleArgument) and renumbered(old, self.numbers) == new

    def _parts(self, argument: ObjectArgument | TupleArgument, leaf: int) -> dict[int | str, tuple[Argument, int]]:
        """Return the items by position, or the mentioned attributes by name, each with its first leaf."""
        parts: dict[int | str, tuple[Argument, int]] = {}
        for position, item in enumerate(argument.items):
            if isinstance(argument, TupleArgument):
                parts[position] = item, leaf
            elif argument.fields[position] in self._mentioned:
                parts[argument.fields[position]] = item, leaf
            leaf += len(Signature((item,)).leaves)
        return parts


def _form(argument: ObjectArgument | TupleArgument) -> object:
    return (argument.fields, argument.is_tensor) if isinstance(argument, TupleArgument) else None
