"""Random programs over the pixels and the rows of an image: windows with edges, channels, and passes along long rows.

The optimizers give each of these a second form, and choose between the two at run time. Numbers are small and whole.
"""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from tack.conformance.case import Arguments
from tack.conformance.data import Data
from tack.conformance.generated.program import LAYOUTS, Program, indented, laid_out
from tack.ir import NUMBERS, f32, f64, i32, u8

#: Heights and widths. Several gangs fit across each, and a pass along rows also meets the lengths of tiles.
_FOR_WINDOWS = ((1, 300), (5, 200), (3, 257), (9, 70), (16, 33), (70, 9), (4, 129))
_FOR_ROWS = ((33, 193), (17, 256), (40, 65), (5, 1100), (70, 17), (35, 200), (200, 35), (1, 385))
#: Ways to keep the position `p` below the length `n`.
_BOUNDARIES = (
    "min(max({p}, 0), {n} - 1)",
    "max(0, min({n} - 1, {p}))",
    "({p}) % {n}",
    "({p} + 3 * {n}) % {n}",
    "min(abs({p}), {n} - 1)",
    "({p} if 0 <= {p} < {n} else 0)",
    "(2 * {n} - 1 - ({p}) if {p} >= {n} else {p}) % {n}",
    "min(max(i32({p}), 0), {n} - 1)",
    "int(u8({p})) % {n}",
    "({n} - 1 - ({p})) % {n}",
)


def image_program(draw: random.Random) -> Program:
    """Draw a program of one parallel loop."""
    images = _Images(draw)
    has_windows = draw.random() < 0.5
    body = list(images.pixels() if has_windows else images.rows())
    head = f"def generated({', '.join(images.arrays)}, radius):"
    lines = [head, *indented(["h, w = image.shape", "total = 0", *body, "return total"])]
    shapes = dict(enumerate(draw.sample(_FOR_WINDOWS if has_windows else _FOR_ROWS, 2), 1))
    radii = {size: draw.choice([1, 1, 2, 2, 0, -1]) for size in shapes}

    def make(data: Data) -> Arguments:
        return *images.values(data, *shapes[data.n]), radii[data.n]

    return Program("\n".join(lines) + "\n", make, list(shapes), has_loose_zeros=True)


class _Images:
    def __init__(self, source: random.Random) -> None:
        self._random = source
        self._dtype = source.choice([*NUMBERS, f32, f32, f32, f64, i32, u8, u8])
        self._zero = f"{self._dtype}(0)"
        #: Each array's layout, and its axes: `h`, `w` or a number.
        self.arrays: dict[str, tuple[str, tuple[str | int, ...]]] = {}
        self._new("h", "w", name="image")

    def values(self, data: Data, height: int, width: int) -> Iterator[NDArray[Any]]:
        least = 0 if self._dtype.numpy_dtype.kind == "u" else -3
        for layout, axes in self.arrays.values():
            shape = [axis if isinstance(axis, int) else {"h": height, "w": width}[axis] for axis in axes]
            yield laid_out(data.whole(self._dtype, least, 4, shape), layout)

    def _new(self, *axes: str | int, name: str | None = None) -> str:
        name = name or f"a{len(self.arrays)}"
        self.arrays[name] = self._random.choice(LAYOUTS), axes
        return name

    def pixels(self) -> Iterator[str]:
        choose = self._random.choice
        heads = [["for i, j in tack.ndindex(h, w):"]] * 3 + [["for i in range(h):", "    for j in range(w):"]]
        heads += [["for flat in range(h * w):", "    i, j = flat // w, flat % w"]]
        heads += [["for i, back in tack.ndindex(h, w):", "    j = w - 1 - back"]]
        head = choose(heads)
        body = self._channels() if self._random.random() < 0.3 else self._window("image", self._new("h", "w"), "")
        yield from head
        yield from indented(body, sum(line.endswith(":") for line in head))

    def _channels(self) -> Iterator[str]:
        """Draw work on some of each pixel's channels."""
        used = self._random.choice([2, 3, 3, 4])
        source, target = (self._new("h", "w", used + self._random.choice([0, 0, 0, 1])) for _ in range(2))
        yield f"for c in range({used}):"
        yield from indented(self._window(source, target, ", c"))

    def _window(self, source: str, target: str, channel: str) -> Iterator[str]:
        choose = self._random.choice
        spans = ["range(-1, 2)", "range(-radius, radius + 1)", "range(2)", "range(radius, -2, -2)"]
        loops = [f"for di in {choose([*spans, 'range(1)'])}:", f"for dj in {choose(spans)}:"]
        row, column = (choose(_BOUNDARIES).format(p=f"{p} + d{p}", n=n) for p, n in ("ih", "jw"))
        near = f"{source}[i + di, j + dj{channel}]"
        forms = [[*loops, self._step(f"{source}[{row}, {column}{channel}]")]] * 3
        forms += [[*loops, "if 0 <= i + di < h and 0 <= j + dj < w:", self._step(near)]]
        skipped = "if j + dj < 0 or j + dj >= w or i + di < 0 or i + di > h - 1: continue"
        forms += [[*loops, f"{skipped}\n{self._step(near)}"]]
        clipped = [f"for {p}{p} in range(max({p} - radius, 0), min({p} + radius + 1, {n})):" for p, n in ("ih", "jw")]
        forms += [[*clipped, self._step(f"{source}[ii, jj{channel}]")]]
        nest = [line for level, lines in enumerate(choose(forms)) for line in indented(lines.split("\n"), level)]
        if self._random.random() < 0.35:
            edges = ["0 < j < w - 1", "j != 0 and j != w - 1", "j <= 8 * i", "j == i", "j // 64 != 1", "j % 70 < 66"]
            nest = [f"if {choose(edges)}:", *indented(nest)]
        yield from [f"s = {self._zero}", *nest, f"{target}[i, j{channel}] = s"]

    def _step(self, value: str) -> str:
        return self._random.choice(["s += {}", "s += {}", "s = max(s, {})", "s = {} - s"]).format(value)

    def rows(self) -> Iterator[str]:
        yield "for i in range(h):"
        if (kind := self._random.random()) < 0.3:
            yield from indented(self._product() if kind < 0.12 else self._ragged())
            return
        yield f"    s = {self._zero}"
        targets: list[str] = []
        for _ in range(self._random.choice([1, 1, 2, 3])):
            yield from indented(self._pass(targets))
        yield f"    {self._new('h')}[i] = s"
        if self._random.random() < 0.2:
            yield "    total += int(s % 3)"

    def _product(self) -> Iterator[str]:
        """Draw updates of a whole row, several times over."""
        target, other = self._new("h", "w"), self._new(3, "w")
        if self._random.random() < 0.5:
            yield from ["for j in range(w):", f"    {target}[i, j] = image[i, j]"]
        seen = self._random.choice([*[f"{other}[k, j]"] * 3, f"{target}[i, 0] % 2", f"{target}[i, j // 2] % 2"])
        yield from ["for k in range(radius + 1):", "    scale = image[i, k]", "    for j in range(w):"]
        yield f"        {target}[i, j] += scale * ({seen})"

    def _ragged(self) -> Iterator[str]:
        """Draw a loop over a row of a sparse matrix. Most such rows end where the next one begins."""
        choose, whole, values = self._random.choice, self._random.choice(["int", "i32"]), self._new("h", "w")
        pitch = choose(["3", "w // 2", "w - 4"])
        start, stop = (f"{row} * ({pitch}) + {whole}(abs(image[{row} % h, 0]))" for row in ("i", "(i + 1)"))
        operands = [f"{values}.flat[k]", f"image[int(abs({values}.flat[k])) % h, k % w]", "image[i, k % w]"]
        yield f"s = {self._zero}"
        yield f"for k in range({start}, {stop}{choose(['', '', '', ' - 1', ' - (i == 33)'])}):"
        yield f"    {self._step(' * '.join([operands[0], *self._random.sample(operands, choose([0, 1]))]))}"
        yield f"{self._new('h')}[i] = s"

    def _pass(self, targets: list[str]) -> Iterator[str]:
        """Draw a loop along the row. It may read what the `targets` of earlier ones hold."""
        choose = self._random.choice
        bounds = [*["w"] * 8, "1, w", "w - 1, -1, -1", "i + 1, w", "min(i, w)", "i % 5, 9 * int(abs(image[i, 0])) % w"]
        body = [self._step(f"{self._along(targets)}{choose(['', f' * {self._along(targets)}'])}")]
        if self._random.random() < 0.45:
            targets.append(target := choose([*targets, self._new("h", "w")]))
            written = ["s % 4", f"{target}[i, j] // 2", f"{target}[i, max(j - 1, 0)] // 2 + 1"]
            body.append(f"{choose(['', '', '', 'if s > 1: '])}{target}[i, j] = {choose(written)}")
        loop = [f"for j in range({choose(bounds)}):", *indented(body)]
        around = choose([*[""] * 5, "for k in range(radius + 1):", "if radius > 0:", "if image[i, 0] > 0:"])
        yield from [around, *indented(loop)] if around else loop
        if self._random.random() < 0.3:
            yield "s = image[i, int(abs(s % 5)) % w]"

    def _along(self, targets: list[str]) -> str:
        kind = self._random.choice(["image"] * 4 + ["row", "common", "column", "gathered", "target", "target"])
        if kind == "common":
            return f"{self._new('w')}[j]"
        if kind == "column":
            return f"{self._new('w', 'h')}[j, i]"
        if kind == "gathered":
            return "image[int(abs(image[i, 1])) % h, j]"
        if kind == "target" and targets:
            return f"{self._random.choice(targets)}[i, j]"
        return f"{self._new('h', 'w') if kind == 'row' else 'image'}[i, j]"
