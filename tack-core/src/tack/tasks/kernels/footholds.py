"""From the boxes that pieces touch to the windows that they hold.

A piece has one window on an array, around all its boxes. Where those lie far apart, as the first and last rows do at a
periodic boundary, it has a window for each stretch of rows. Each access is then told which of them are its own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tack.analysis.footprints import Access
from tack.tasks.boxes import Box, contains, hull, joined, size_of, whole
from tack.tasks.kernels.cutting import Piece

#: An array has several windows if one would be this many times as large. With more bands than this, it has one anyway.
_WORTH_PARTING, _MOST_BANDS = 1.25, 8


class Band(NamedTuple):
    """Accesses to one array that use the same windows in every piece, and the most windows that they use in one."""

    leaf: int
    grain: int
    windows: int
    #: Their positions among the phase's accesses.
    accesses: Sequence[int]


class Footholds:
    """The windows of a phase's pieces. `shapes` and `grains` go by leaf. Windows start on multiples of a grain."""

    def __init__(
        self,
        pieces: Sequence[Piece],
        accesses: Sequence[Access],
        shapes: Mapping[int, tuple[int, ...]],
        grains: Mapping[int, int],
    ) -> None:
        self._pieces, self._accesses = pieces, accesses
        #: The leaves of the arrays that any piece touches.
        self.touched = sorted({leaf for piece in pieces for leaf in (*piece.reads, *piece.writes)})
        #: The leaves and axes along which some piece has only a part.
        self.partial: set[tuple[int, int]] = set()
        self.bands: list[Band] = []
        self._windows: dict[int, list[list[Box]]] = {}
        self._choices: list[tuple[tuple[int, ...], ...]] = []
        for leaf in self.touched:
            self._add(leaf, shapes[leaf], grains[leaf])

    def of_piece(self, number: int) -> tuple[list[tuple[int, Box]], list[list[int]]]:
        """Return a piece's windows, with one for each array before the rest, and the positions of each band's."""
        keys = [(leaf, 0) for leaf in self.touched]
        keys += [(leaf, later) for leaf in self.touched for later in range(1, len(self._windows[leaf][number]))]
        chosen = zip(self.bands, self._choices, strict=True)
        positions = [[keys.index((band.leaf, each)) for each in choices[number]] for band, choices in chosen]
        return [(leaf, self._windows[leaf][number][each]) for leaf, each in keys], positions

    def _add(self, leaf: int, shape: tuple[int, ...], grain: int) -> None:
        touched = ([*piece.reads.get(leaf, ()), *piece.writes.get(leaf, ())] for piece in self._pieces)
        stretches = [joined(_lowered(box, grain) for box in boxes) for boxes in touched]
        is_parted = self._parts(leaf, shape, grain, stretches)
        windows = stretches if is_parted else [[hull(own)] if own else [] for own in stretches]
        boxes = [box for own in windows for box in own]
        cut = {axis for box in boxes for axis, length in enumerate(shape) if box[axis] != (0, length)}
        self.partial |= {(leaf, axis) for axis in cut}
        # Every piece gets every array, so that all run the same code. Where it needs none, a sliver will do.
        sliver = tuple((start, start + 1 if axis in cut else stop) for axis, (start, stop) in enumerate(boxes[0]))
        self._windows[leaf] = [own or [sliver] for own in windows]

    def _parts(self, leaf: int, shape: tuple[int, ...], grain: int, stretches: list[list[Box]]) -> bool:
        """Give an array a window for each stretch, if they are whole rows and it pays. Tell whether it did."""
        pays = any(size_of(hull(own)) > _WORTH_PARTING * sum(map(size_of, own)) for own in stretches if own[1:])
        if not pays or any(box[1:] != whole(shape[1:]) for own in stretches for box in own):
            return False
        alike: dict[tuple[tuple[int, ...], ...], list[int]] = {}
        for position, access in enumerate(self._accesses):
            if access.array.attrs.get("leaf") == leaf:
                pairs = zip(self._pieces, stretches, strict=True)
                choices = tuple(_holding(own, piece.boxes.get(access, ())) for piece, own in pairs)
                alike.setdefault(choices, []).append(position)
        if len(alike) > _MOST_BANDS:
            return False
        self.bands += [Band(leaf, grain, max(map(len, choices)), members) for choices, members in alike.items()]
        self._choices += alike
        return True


def _lowered(box: Box, grain: int) -> Box:
    return ((box[0][0] // grain * grain, box[0][1]), *box[1:]) if grain > 1 else box


def _holding(windows: list[Box], boxes: Sequence[Box]) -> tuple[int, ...]:
    """Return the windows in which some boxes lie. An access that never happens may as well have the first."""
    return tuple(at for at, window in enumerate(windows) if any(contains(window, box) for box in boxes)) or (0,)
