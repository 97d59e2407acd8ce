"""A round as each unit sees it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from tack.tasks.boxes import Box
from tack.tasks.machine import HOME
from tack.tasks.program import Copy, Launch, Program, Round
from tack.tasks.window import Window

#: Takes a launch's encoding and its windows, and gives what runs it.
Runner: TypeAlias = Callable[[Any, Sequence[Window]], Callable[[], object]]
#: Takes the number of rounds that are done.
Report: TypeAlias = Callable[[int], object]
#: A box of one of the unit's buffers.
Part: TypeAlias = tuple[int, Box]


@dataclass
class Share:
    """What a unit does in a round, in the order of these fields."""

    #: By the other unit, the parts that go to it, and then those that come from it. Both list them in one order.
    sends: dict[int, list[Part]] = field(default_factory=dict)
    receives: dict[int, list[Part]] = field(default_factory=dict)
    #: The parts that come from the home.
    fetches: list[Part] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    #: The parts that go to the home.
    stores: list[Part] = field(default_factory=list)

    @property
    def changed(self) -> set[int]:
        """The buffers whose contents it changes."""
        arriving = [*self.fetches, *(part for parts in self.receives.values() for part in parts)]
        written = {operand.buffer for launch in self.launches for operand in launch.operands if operand.written}
        return written | {buffer for buffer, _ in arriving}

    @property
    def used(self) -> set[int]:
        """The buffers that it needs in any way."""
        leaving = [*self.stores, *(part for parts in self.sends.values() for part in parts)]
        operands = {operand.buffer for launch in self.launches for operand in launch.operands}
        return self.changed | operands | {buffer for buffer, _ in leaving}


def shares_of(program: Program) -> dict[int, list[Share]]:
    """Return, by the `id` of each round, a share for each unit. A verified round's waits say only to keep its order."""
    return {id(round): _shares(program, round) for round in program.walk(Round)}


def _shares(program: Program, round: Round) -> list[Share]:
    shares = [Share() for _ in program.machine.units]
    for node in round.body:
        if isinstance(node, Launch):
            shares[node.unit].launches.append(node)
        elif isinstance(node, Copy):
            sender = program.place_of(node.source)
            for target in node.targets:
                receiver = program.place_of(target)
                if receiver == HOME:
                    shares[sender].stores.append((node.source, node.box))
                elif sender == HOME:
                    shares[receiver].fetches.append((target, node.box))
                else:
                    shares[sender].sends.setdefault(receiver, []).append((node.source, node.box))
                    shares[receiver].receives.setdefault(sender, []).append((target, node.box))
    return shares
