"""Kernels work wherever their source can be had, and otherwise say what to do."""

import functools
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import tack

KERNEL = """\
@tack.kernel
def triple(x):
    for i in range(len(x)):
        x[i] *= 3

"""
SCRIPT = f"import numpy, tack\n{KERNEL}x = numpy.arange(4)\ntriple(x)\nprint('sum', x.sum())\n"
ENVIRONMENT = {**os.environ, "TACK_DEVICE": "interpreter"}


def tripled(kernel, *more):
    x = np.arange(4)
    kernel(x, *more)
    return x.tolist() == [0, 3, 6, 9]


def python(*arguments, **keywords):
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=ENVIRONMENT, timeout=100, **keywords
    )
    return done.stdout + done.stderr


def test_python_dash_c():
    assert python("-c", SCRIPT) == "sum 18\n"


def test_the_repl(tmp_path):
    controller, terminal = pty.openpty()
    environment = {**ENVIRONMENT, "HOME": str(tmp_path), "TERM": "dumb", "PYTHON_BASIC_REPL": "1"}
    with subprocess.Popen([sys.executable, "-q"], stdin=terminal, stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        stale = SCRIPT.replace("*= 3", "*= 2")
        os.write(controller, f"{stale}{SCRIPT}exit()\n".encode())
        with open(controller, "rb", buffering=0) as screen:
            shown = b"".join(until_closed(screen)).decode()
    assert "sum 12" in shown and "sum 18" in shown, shown


def until_closed(screen):
    try:
        yield from iter(lambda: screen.read(4096), b"")
    except OSError:
        return


def test_ipython_cells_that_run_again(tmp_path):
    cells = [SCRIPT.replace("*= 3", "*= 2"), SCRIPT, "triple(x); print('sum', x.sum())"]
    script = (
        "from IPython.core.interactiveshell import InteractiveShell\n"
        f"shell = InteractiveShell.instance(ipython_dir={str(tmp_path)!r})\n"
        f"for cell in {cells!r}: shell.run_cell(cell)"
    )
    assert python("-c", script) == "sum 12\nsum 18\nsum 54\n"


def test_source_that_is_gone_says_what_to_do():
    names = {"tack": tack}
    exec(compile(KERNEL, "<nowhere>", "exec"), names)
    with pytest.raises(tack.CompileError, match=r"(?s)source of 'triple' is not available.*Hint: .*file"):
        tripled(names["triple"])


@pytest.mark.parametrize(
    "data",
    [
        f"import tack\n{KERNEL}".replace("    ", "\t").encode(),
        f"import tack\n{KERNEL}".replace("\n", "\r\n").encode(),
        f"import tack\n{KERNEL}".encode("utf-8-sig"),
        f"import tack\n\f\n{KERNEL}".rstrip().encode(),
        f"# coding: latin-1\nimport tack\n{KERNEL}".replace("x", "é").encode("latin-1"),
        f"from __future__ import annotations\nimport tack\n{KERNEL}".replace(
            "(x):", "(x: Unknown) -> None:", 1
        ).encode(),
        f"from tack import kernel as jit\n{KERNEL}".replace("tack.kernel", "jit").encode(),
    ],
    ids=["tabs", "crlf", "bom", "form feed", "latin-1", "annotations", "alias"],
)
def test_files_as_people_have_them(tmp_path, data):
    path = tmp_path / "größe.py"
    path.write_bytes(data)
    names = {}
    exec(compile(data, path, "exec"), names)
    assert tripled(names["triple"])


@pytest.mark.parametrize(
    "source",
    [
        'if True:\n    @tack.kernel\n    def triple(x):\n        """A text\nat the margin."""\n# A comment too.\n'
        "        for i in range(\nlen(x)):\n            x[i] *= \\\n3\n",
        "@tack.kernel\ndef triple(x): x[1] = 3; x[2] = 6; x[3] = 9\n",
        "thrice, twice = tack.func(lambda v: v * 3), tack.func(lambda v: v * 2)\n"
        + KERNEL.replace("*= 3", "= thrice(x[i]) + twice(0)"),
        "def mark(f):\n    return f\n" + KERNEL.replace("@tack.kernel", "@mark\n@tack.kernel\n@(\n  mark\n)"),
        KERNEL.replace("*= 3", "*= 2") + KERNEL,
        KERNEL.replace("x[i] *= 3", "factor: int = 3\n        unused: float\n        ...\n        x[i] *= factor"),
    ],
    ids=["margins", "one line", "lambdas", "decorators", "redefined", "annotated"],
)
def test_layouts_of_source(run_file, source):
    assert tripled(run_file(source)["triple"])


def test_a_file_that_changes_after_it_ran_keeps_its_old_meaning(run_file):
    names = run_file(KERNEL)
    with open(names["__file__"], "w") as file:
        file.write("\n" + KERNEL.replace("*= 3", "*= 20"))
    assert tripled(names["triple"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x[i] *= 3", "x[i] *= 20"),
        ("x[i] *= 3; x[i] += 0", "x[i] += 0; x[i] *= 3"),
        ("x[i] *= i and 3", "x[i] *= i or  3"),
        ("x[i] *= x.ndim + x.size - x.ndim", "x[i] *= x.size + x.ndim - x.size"),
        ("print('old')", "print('new')"),
        ("if i: x[i] *= 3\n        x[i] += 1", "if i: x[i] *= 3; x[i] += 1"),
        ("x[i] *= sum(k for k in (1, 2))", "x[i] *= sum(2 for k in (1, 2))"),
        ("while i: break", "while i: continue"),
    ],
)
def test_a_file_that_changed_before_the_decorator_ran_is_refused(run_file, old, new):
    plain = KERNEL.replace("@tack.kernel\n", "")
    names = run_file(plain.replace("x[i] *= 3", old))
    with open(names["__file__"], "w") as file:
        file.write("\n" + plain.replace("x[i] *= 3", new))
    with pytest.raises(tack.CompileError, match="has changed"):
        tripled(tack.kernel(names["triple"]))


def test_closures_share_code_but_not_values():
    def scaling(factor):
        @tack.kernel
        def scale(x):
            for i in range(len(x)):
                x[i] *= factor

        return scale

    assert [tripled(scaling(factor)) for factor in (3, 2, 3.0)] == [True, False, True]


def test_kernels_in_classes():
    class Filter:
        @staticmethod
        @tack.kernel
        def triple(x):
            for i in range(len(x)):
                __private = x[i]
                x[i] = __private * 3

        def method(self, x, factor):
            @tack.kernel
            def scale(x):
                for i in range(len(x)):
                    x[i] *= factor

            scale(x)

    assert tripled(Filter.triple) and tripled(Filter().triple) and tripled(Filter().method, 3)


def test_what_is_no_function_is_refused_at_once():
    for thing in (len, functools.partial(tripled), 3):
        with pytest.raises(TypeError, match="def"):
            tack.kernel(thing)
