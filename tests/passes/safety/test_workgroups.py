"""The safety passes on scratch memory, workgroups, the user's own atomics and arrays of vectors."""

import pytest

import tack
from tack.analysis.footprints import footprints
from tack.passes.bounds import check_every_access
from tack.passes.dependences import refuse_dependences
from tack.passes.element_cells import keep_elements_in_cells
from tack.passes.journal import lower_reports

from .support import lines, lower, protections

GROUP = "for i in range(len(x)): tile = tack.shared(tack.f32, 512); t = tack.thread_id(); "
TREE = "k = 128; while k > 0: if t < k: tile[t] += tile[t + k]; < tack.barrier(); k //= 2; < "


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"tile[t] = x[i]; tack.barrier(); {TREE}y[i] = tile[0]", []),
        ("tile[t] += 1; tile[tack.thread_id()] += 2", []),
        ("tile[i % 256] += 1", []),
        ("tile[i % 128] += 1", ["atomic add"]),
        ("if t == 0: tile[0] += 1", []),
        ("tile[t] += 1; tile[t + 1] += 1", ["atomic add"] * 2),
        ("tile[t] += 1; tack.barrier(); tile[t + 1] += 1", []),
        ("tile[t] += 1; y[i] = tack.block_sum(x[i]); tile[t + 1] += 1", []),
        ("tile[t] += 1; if n > 0: tack.barrier(); < tile[t + 1] += 1", ["atomic add"] * 2),
        ("for k in range(n): tile[t] += 1; tack.barrier(); tile[t + 1] += 1", ["atomic add"] * 2),
        ("for k in range(n): tile[t] += 1; tack.barrier(); tile[t + 1] += 1; tack.barrier()", []),
        ("tile[keys[i]] += 1", ["atomic add"]),
        ("a[t] += x[i]", ["atomic add"]),
    ],
)
def test_an_update_is_protected_from_the_threads_that_can_meet_it(text, expected):
    assert protections(GROUP + text) == expected


def test_a_local_array_needs_no_protection_and_carries_no_dependence():
    text = "for i in range(n): own = tack.local_array(tack.f32, 4); own[0] = x[i]; own[keys[i]] += 1; y[i] = own[0]"
    refuse_dependences(lower(lines(text))[0])
    assert protections(text) == []


@pytest.mark.parametrize(
    "text",
    [
        GROUP + "tile[0] = x[i]; y[i] = tile[0]",
        GROUP + "a[i] = x[i]; tack.barrier(); y[i] = a[i ^ 1]",
        GROUP + "a[i] = x[i]; total = tack.block_sum(x[i]); y[i] = a[i ^ 1] + total",
        "for i in range(n): if x[i] > a[0]: tack.atomic_max(a, 0, x[i])",
    ],
)
def test_sharing_that_the_user_arranged_is_no_dependence(text):
    assert refuse_dependences(lower(lines(text))[0]) is None


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("tack.atomic_add(bins, keys[i], 1)", ["accumulate add"]),
        ("tack.atomic_add(bins, keys[i], 1); bins[0] += 1", ["accumulate add"] * 2),
        ("x[i] = tack.atomic_add(bins, keys[i], 1)", ["atomic add"]),
        ("tack.atomic_exchange(bins, keys[i], 1)", ["atomic exchange"]),
    ],
)
def test_an_atomic_whose_result_is_unused_accumulates(statement, expected):
    assert protections(f"for i in range(n): {statement}") == expected


def test_each_component_of_a_vector_is_an_update():
    field = tack.zeros(8, tack.vec3(), device="interpreter")
    assert protections("for i in range(n): a[i] += tack.vec3(1.0, 2.0, x[i])", a=field) == []
    scatter = "for i in range(n): a[keys[i]] += tack.vec3(1.0, 2.0, x[i]); a[keys[i] + 1] -= x[i]"
    assert protections(scatter, a=field) == ["accumulate add"] * 6


@pytest.mark.parametrize(
    "text",
    [
        GROUP + "for k in range(n): a[i] += x[k]; tack.barrier()",
        GROUP + "for k in range(n): a[i] += tack.block_sum(x[i])",
        "for i in range(n): own = tack.local_array(tack.f32, 1); "
        "for k in range(m): own[0] = x[k]; if k > i: y[i] = own[0]",
    ],
)
def test_no_element_is_promoted_across_a_barrier_or_before_it_is_written(text):
    function, _ = lower(lines(text))
    assert len(footprints(keep_elements_in_cells(function)).accesses) == len(footprints(function).accesses)


@pytest.mark.parametrize(
    ("text", "stops"),
    [
        ("k = keys[i]; while x[k] > 0: k += 1; < tack.barrier(); y[i] = k", True),
        ("k = 1; while k < n: k *= 2; y[keys[i]] = 1; tack.barrier()", False),
        ("k = 1; while k < n: k *= 2; < for j in range(k): y[keys[i]] = 1; tack.barrier()", False),
    ],
)
def test_a_failure_ends_a_while_loop_only_if_every_thread_still_reaches_each_barrier(text, stops):
    function, _ = lower_reports(check_every_access(*lower(lines(GROUP + text))))
    assert any(op.code == "load" and op.args[0] is function.params[-1] for op in function.walk()) == stops
