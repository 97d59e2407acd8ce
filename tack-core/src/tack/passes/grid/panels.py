"""Finding inner loops like a matrix product's, which combine what a row of iterations loads with what a column does."""

from __future__ import annotations

from dataclasses import dataclass

from tack.analysis.effects import JUMPS
from tack.analysis.polynomials import ONE
from tack.ir import Op, i32, i64
from tack.passes.grid.axes import Axes
from tack.passes.grid.offsets import Offsets
from tack.passes.grid.owners import Survey
from tack.passes.grid.stage import ParallelStage
from tack.passes.idioms import runs_anywhere


@dataclass(frozen=True, eq=False)
class Panel:
    """A load that changes with the trip, and with one `index` of the stage's last two."""

    load: Op
    index: Op
    #: Whether it is from trip to trip, not along the index, that it reads neighbouring elements.
    runs_along_trips: bool


def is_harmless(op: Op, survey: Survey[list[Panel]]) -> bool:
    """Tell whether a spare iteration may run an op, with the indices of a real one but with any other values."""
    return op in survey.positional or op.code in ("var", "get", "set", "if", *JUMPS) or runs_anywhere(op)


class PanelFinder:
    """Finds the panels in the loops of a stage with several axes."""

    def __init__(self, stage: ParallelStage, axes: Axes) -> None:
        self._axes = axes
        self._indices = frozenset(stage.indices[-2:])
        self._offsets = Offsets(stage)

    def plan(self, survey: Survey[list[Panel]], loop: Op) -> list[Panel] | None:
        """Return a loop's panels, if the host knows its length and each of the two axes has some."""
        (count,), (trip,) = loop.args, loop.regions
        in_step = self._indices.isdisjoint(self._axes.of(loop) | self._axes.control(loop))
        if not in_step or count not in survey.on_host or count.type not in (i32, i64):
            return None
        if not all(is_harmless(op, survey) for op in trip.walk()):
            return None
        panels = []
        for load in (op for op in trip.ops if op.code == "load" and trip.params[0] in survey.positional[op]):
            indices = self._indices & survey.positional[load]
            if len(indices) > 1:
                return None  # What no other iteration loads takes longer than all that they share.
            slope = self._offsets[load.args[1]].slope(self._offsets.symbol(trip.params[0]))
            panels += [Panel(load, index, slope in (ONE, -ONE)) for index in indices]
        return panels if {panel.index for panel in panels} == self._indices else None
