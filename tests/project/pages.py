"""Reading the Markdown pages. As a script, it runs the Python blocks of one, in order and in one namespace.

A comment on the line before a block changes how it runs:

    <!-- needs: cuda torch -->          only if TACK_TEST_DEVICES names these device types, and these modules exist
    <!-- raises: tack.CompileError -->  it must raise this
    <!-- fragment -->                   never: it is an excerpt, and only its syntax is checked
"""

import importlib.util
import linecache
import os
import re
import sys
import textwrap
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
#: The folder of each distribution, by its name.
FOLDERS = {
    path.parent.name: path.parent
    for pattern in ("tack-*/pyproject.toml", "examples/tack-*/pyproject.toml")
    for path in sorted(ROOT.glob(pattern))
}
PROJECTS = {name: tomllib.loads((folder / "pyproject.toml").read_text())["project"] for name, folder in FOLDERS.items()}
DEVICE_TYPES = {name for project in PROJECTS.values() for name in project["entry-points"]["tack.backends"]}
READMES = [folder / "README.md" for folder in FOLDERS.values()]
PAGES = sorted([*ROOT.glob("*.md"), *READMES, *ROOT.glob("examples/*.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(
    r"^(?: *<!-- (?P<mark>\w+):? ?(?P<detail>.*?) ?-->\n+)? *(?P<fence>```+)(?P<language>\w*)\n"
    r"(?P<code>(?:.*\n)*?) *(?P=fence)$",
    re.MULTILINE,
)


class Block(NamedTuple):
    #: After as many empty lines as stand before it in the page, so that errors name the page's own lines.
    source: str
    mark: str | None
    detail: str | None


def python_blocks(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(
            "\n" * text.count("\n", 0, found.start("code")) + textwrap.dedent(found["code"]),
            found["mark"],
            found["detail"],
        )
        for found in FENCE.finditer(text)
        if found["language"] == "python"
    ]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def is_at_hand(need):
    if need in DEVICE_TYPES:
        return need in re.split("[,:/]", os.environ.get("TACK_TEST_DEVICES", ""))
    return importlib.util.find_spec(need) is not None


def run_block(block, name, namespace):
    # Kernels are compiled from their source, which they find as they would in IPython.
    linecache.cache[name] = (len(block.source), None, block.source.splitlines(keepends=True), name)
    code = compile(block.source, name, "exec")
    if block.mark is None or (block.mark == "needs" and all(map(is_at_hand, block.detail.split()))):
        exec(code, namespace)
    elif block.mark == "raises":
        try:
            exec(code, namespace)
        except eval(block.detail, namespace):
            return
        raise AssertionError(f"{name} did not raise {block.detail}")
    elif block.mark not in ("needs", "fragment"):
        raise ValueError(f"{name} has the unknown mark {block.mark!r}")


if __name__ == "__main__":
    page, namespace = Path(sys.argv[1]), {"__name__": "__main__"}
    for number, block in enumerate(python_blocks(page), 1):
        run_block(block, f"<block {number} of {page.name}>", namespace)
