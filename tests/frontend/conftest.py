"""Kernels from source text, run on the interpreter."""

import itertools
import textwrap

import pytest

import tack

IMPORTS = "import math; import numpy as np; import tack\n"


@pytest.fixture(autouse=True)
def on_the_interpreter():
    with tack.device("interpreter"):
        yield


@pytest.fixture
def run_file(tmp_path):
    """Give a function that writes source to a new file, after one line of imports, and returns its globals."""
    numbers = itertools.count()

    def run(source):
        path = tmp_path / f"user{next(numbers)}.py"
        path.write_text(IMPORTS + textwrap.dedent(source), encoding="utf-8")
        names = {"__name__": path.stem, "__file__": str(path)}
        exec(compile(path.read_bytes(), path, "exec"), names)
        return names

    return run
