"""The size and the limits of a simulated mesh."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

Place: TypeAlias = tuple[int, int]

#: The home memory is attached to the west of the first unit.
HOME_PLACE: Place = (-1, 0)

#: What the words can express, and what leaves room for a small task.
_RANGES = {
    "columns": (1, 15),
    "rows": (1, 15),
    "lanes": (2, 1 << 16),
    "memory": (1 << 12, 1 << 24),
    "credits": (1, 1 << 16),
    "staging": (1 << 8, 1 << 24),
}


@dataclass(frozen=True)
class Design:
    """The keywords of `tack.device("mesh", ...)`."""

    columns: int = 4
    rows: int = 4
    #: The iterations that a unit runs side by side, which is the most in one task.
    lanes: int = 1024
    #: The bytes of each unit's own memory.
    memory: int = 1 << 20
    #: The windows that one unit's tasks may open in a round.
    credits: int = 128
    #: The bytes of task records that a round may have, over all units.
    staging: int = 1 << 14

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if type(value) is not int or not least <= value <= most:
                raise ValueError(f"the {name} of a mesh must be an int from {least} to {most}, not {value!r}")

    @property
    def places(self) -> list[Place]:
        """The x and y of each unit, row by row."""
        return [(x, y) for y in range(self.rows) for x in range(self.columns)]
