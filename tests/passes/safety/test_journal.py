"""Prints come out as plain Python's would, through the journal."""

import numpy as np
import pytest

from tack.ir import SCALARS, journal
from tack.passes.journal import lower_reports

from .support import define, lines, lower, run


def assert_prints_as_python(text, device, capsys, **given):
    function, arguments = define(lines(text), **given)
    function(**arguments)
    expected = capsys.readouterr().out
    run(lines(text), device, **given)
    assert expected
    assert capsys.readouterr().out == expected


@pytest.mark.parametrize(
    "text",
    [
        "print('start', n); for i in range(40): print('a', i); print('b', i); < print('end')",
        "for i, j in tack.ndindex(3, 20): if (i + j) % 3: print(i, j)",
        "for i in range(20, 0, -1): for k in range(i % 3): print(i, k, sep='-', end=' ')",
        "for i in range(n): print('first', i); < for i in range(n): print('second', i)",
        "for t in range(3): print('step', t); for i in tack.parallel(n): print(t, i)",
        "for t in range(3): for i in tack.parallel(n): print(t, i)",
        "for t in range(3): x[t] = t; print(x[t]); < for i in tack.parallel(n): print('{}', i)",
    ],
)
def test_prints_keep_pythons_order(text, device, capsys):
    assert_prints_as_python(text, device, capsys)


@pytest.mark.parametrize("dtype", SCALARS, ids=str)
def test_every_type_prints_as_numpy_does(dtype, device, capsys):
    values = [0.1, -0.0, np.nan, -np.inf, 1e30] if dtype.is_float else [dtype.min, 1, dtype.max]
    assert_prints_as_python("for i in range(len(x)): print(x[i])", device, capsys, x=np.array(values, dtype))


@pytest.mark.parametrize("room", [12, 13, 17])
def test_what_does_not_fit_is_dropped_with_a_warning(room, monkeypatch, capsys):
    monkeypatch.setattr(journal, "PRINT_WORDS", room)
    with pytest.warns(RuntimeWarning, match="printed more"):
        run(lines("for i in tack.serial(9): print(i)"))
    assert capsys.readouterr().out == "0\n1\n"


def test_a_kernel_with_nothing_to_report_takes_no_journal():
    function, _ = lower(lines("for i in range(n): a[i] = 1"))
    assert lower_reports(function) == (function, ())


def test_equal_messages_share_a_number():
    function, messages = lower_reports(lower("print(n)\nprint(m)")[0])
    assert len(messages) == 1
    assert function.params[-1].attrs == {"name": "journal"}
