"""Draw docs/pictures/speed.svg from the tables of the performance pages, so that it shows no other figure."""

import re
from collections.abc import Iterator
from pathlib import Path

from matplotlib import pyplot
from matplotlib.axes import Axes

DOCS = Path(__file__).resolve().parent.parent / "docs"
#: For each panel: its title, its page, Tack's column, and the columns of the peers that compile the same loop.
PANELS = [
    ("Two CPU cores, against Numba or Taichi", "performance-cpu.md", "Tack", ("Numba", "Numba, fast math", "Taichi")),
    (
        "An H200, against numba-cuda or plain CUDA C",
        "performance-gpu.md",
        "cuda",
        ("Plain C", "numba-cuda", "with fast math"),
    ),
]


def rows(page: str) -> Iterator[dict[str, str]]:
    """Yield each row of each table of a page, by its columns' names."""
    for table in re.findall(r"(?:^\|.*\n)+", (DOCS / page).read_text(encoding="utf-8"), re.MULTILINE):
        header, _, *lines = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines())
        yield from (dict(zip(header, line, strict=True)) for line in lines)


def speeds(page: str, ours: str, peers: tuple[str, ...]) -> dict[str, float]:
    """Return Tack's speed against the fastest peer, for each kernel that a page has their times for."""
    found = {}
    for row in rows(page):
        times = [float(row[peer]) for peer in peers if re.fullmatch(r"[\d.]+", row.get(peer, ""))]
        if times and row.get("Kernel", "").isidentifier():
            found[row["Kernel"]] = min(times) / float(row[ours])
    return found


def draw(axes: Axes, title: str, ratios: dict[str, float]) -> None:
    """Draw a bar for each ratio, from 1 on a logarithmic scale."""
    names = sorted(ratios, key=ratios.__getitem__)
    colours = ["#2a7ab0" if ratios[name] >= 1 else "#d9822b" for name in names]
    bars = axes.barh(names, [ratios[name] - 1 for name in names], left=1, color=colours)
    axes.bar_label(bars, [f"{ratios[name]:.{int(ratios[name] < 10)}f}x" for name in names], padding=3)
    axes.set(title=title, xscale="log", xlim=(0.12, 400), xlabel="Tack's speed against the fastest of them")
    axes.set_xticks([0.25, 1, 4, 16, 64], ["1/4", "1", "4", "16", "64"])
    axes.minorticks_off()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    """Write the picture."""
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tack", "font.size": 9})
    figure, panels = pyplot.subplots(1, len(PANELS), figsize=(10, 5), layout="constrained")
    for axes, (title, *source) in zip(panels, PANELS, strict=True):
        draw(axes, title, speeds(*source))
    figure.savefig(DOCS / "pictures" / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
