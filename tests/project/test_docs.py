"""The pages' code runs, their links lead somewhere, and the README lists them all."""

import os
import re
import sys

import pytest

from . import pages


def name_of(page):
    return page.relative_to(pages.ROOT).as_posix()


@pytest.fixture
def run_page(run, tmp_path):
    def run_in_new_process(page, status=0):
        devices = os.environ["TACK_TEST_DEVICES"]
        return run(sys.executable, pages.__file__, page, cwd=tmp_path, status=status, TACK_TEST_DEVICES=devices)

    return run_in_new_process


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=name_of(page), marks=[pytest.mark.quick] * (name_of(page) == "README.md"))
        for page in pages.PAGES
        if pages.python_blocks(page)
    ],
)
def test_the_python_blocks_run(run_page, page):
    run_page(page)


@pytest.mark.parametrize(
    ("mark", "code", "complaint"),
    [
        ("", "assert first == 2", "line 7"),
        ("<!-- needs: json -->", "1 / 0", "ZeroDivisionError"),
        ("<!-- needs: json no_such_module -->", "1 / 0", None),
        ("<!-- raises: ZeroDivisionError -->", "first / 0", None),
        ("<!-- raises: ZeroDivisionError -->", "first / 1", "did not raise"),
        ("<!-- fragment -->", "unknown()", None),
        ("<!-- fragment -->", "unknown(", "SyntaxError"),
        ("<!-- skip -->", "pass", "unknown mark"),
    ],
)
def test_a_faulty_block_is_found(run_page, tmp_path, mark, code, complaint):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nfirst = 1\n```\n\n{mark}\n```python\n{code}\n```\n")
    assert (complaint or "") in run_page(page, status=1 if complaint else 0)


def links(page):
    text = re.sub(r"`[^`\n]*`", "", pages.prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", pages.prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.quick
def test_every_link_leads_somewhere():
    broken = []
    for page in pages.PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name_of(page)}: {link}")
    assert not broken


@pytest.mark.quick
def test_the_readme_lists_every_page(root):
    assert {name_of(page) for page in root.glob("docs/*.md")} <= set(links(root / "README.md"))
