"""An element that a serial loop keeps updating stays in a cell, unless something else may touch it."""

import numpy as np
import pytest

from tack.analysis.footprints import footprints
from tack.ir import Target, verify
from tack.passes.element_cells import keep_elements_in_cells

from .support import assert_as_python, lines, lower

#: Each kernel, with the number of stores that are left in its innermost loop.
KERNELS = {
    "for i, j in tack.ndindex(n, n): for k in range(m): c[i, j] += u[i, k] * v[k, j]": 0,
    "for i in range(n): for k in range(i): a[2 * i + 1] = a[2 * i + 1] * 0.5 + x[k]": 0,
    "for i in range(n): for k in range(m): u[i, 0] += x[k]; u[i, 1] -= u[i, 0]": 0,
    "for i in range(n): for k in range(m): a[i] += 1; if x[k] > 2: a[i] *= 2; break": 0,
    "for i in range(n): for j in range(n): for k in range(j): u[i, j] -= u[i, k]": 0,
    "for i in range(n): for j in range(n): a[i] += 1; for k in range(m): a[i] += x[k]": 0,
    "for k in tack.serial(m): a[0] += x[k]": 0,
    "for i in range(n): for k in range(m): u[i, 1] += u[i, k]": 1,
    "for i in range(n): for k in range(m): u[i, 1] += 1; u[i, keys[k]] *= 2": 2,
    "for i in range(n): for k in range(m): u[i, k] += 1": 1,
    "for i in range(n): for k in range(m): if x[k] < 0: u[i, 99] += 1": 0,
    "for i in range(n): for k in range(m): if x[k] > i: a[i] += x[k]": 0,
    "for i in range(n): for k in range(m): for j in range(k): a[i] += x[j]": 0,
    "for i in range(n): for k in range(m): if i == 2: a[0] += x[k]": 1,
    "for i in range(n): for k in range(m): if x[k] == 2 * i: a[keys[i]] = a[keys[i]] * 0 + 1": 1,
    "for i in range(n): for k in range(m): if x[k] >= 0: break; < u[i, 99] += 1": 0,
}


@pytest.mark.parametrize(("text", "stores"), KERNELS.items())
def test_stores_leave_the_loop_where_that_is_safe(text, stores):
    function = keep_elements_in_cells(lower(lines(text))[0])
    verify(function)
    assert sum(access.writes for access in footprints(function).loops[-1].accesses) == stores


@pytest.mark.parametrize("text", KERNELS)
@pytest.mark.parametrize("m", [0, 5])
def test_the_result_is_pythons(text, m, monkeypatch):
    # Checks of every access would keep each one where it is. The interpreter still refuses a bad offset.
    monkeypatch.setattr(Target, "always_checks_bounds", property(lambda self: False))
    square = np.arange(64, dtype=np.float32).reshape(8, 8)
    keys = np.arange(8, dtype=np.int32) % 2
    assert_as_python(lines(text), u=square, v=square.T.copy(), x=square[0].copy(), keys=keys, m=m)


def test_a_loop_that_never_runs_touches_nothing():
    function = keep_elements_in_cells(lower(lines("for i in range(n): for k in range(m): a[i] += x[k]"))[0])
    accesses = [access for access in footprints(function).accesses.values() if access.array.attrs["name"] == "a"]
    assert [[guard.condition.code for guard in access.scope.guards] for access in accesses] == [["lt"], ["lt"]]


def test_an_element_that_one_iteration_owns_only_by_an_inner_count_stays_inside_the_outer_loop():
    text = "for i in range(n): for k in range(m): for j in range(1 - i): a[0] += x[k]"
    outer = footprints(keep_elements_in_cells(lower(lines(text))[0])).loops[1]
    assert any(access.writes for access in outer.accesses)
