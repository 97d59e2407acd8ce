"""A target refuses exactly the kernels that need what it does not declare, and names the line."""

import inspect
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest

import tack
from tack import conformance
from tack.conformance.runner import judge
from tack.interpreter import make_target
from tack.ir import SCALARS
from tack.ir.target import CAPABILITIES, FEATURES

NO_WIDE_ATOMICS = tuple(f"{code}:{dtype}" for code in ("atomic", "atomic_cas") for dtype in ("i64", "u64", "f64"))


def elementwise(x, out):
    for i, j in tack.ndindex(2, len(out) // 4):
        out[4 * j + i] = max(x[len(x) - 1 - 2 * j], 0) + x[0] * i


def reports(x, out):
    for i in range(len(x)):
        print(x[i])  # refused


def workgroups(x, out):
    for i in range(len(x)):  # refused
        out[i] = tack.thread_id()


def local_arrays(x, out):
    for i in range(len(x)):
        recent = tack.local_array(tack.i32, 100)  # refused
        recent[x[i]] = i
        out[i] = recent[out[i]]


def reductions(x, out):
    total = 0
    for i in range(len(x)):
        total += x[i]  # refused
    return total


def loops(x, out):
    for i in range(len(x)):
        for k in range(x[i]):  # refused
            out[i] += k * k % 7


def branches(x, out):
    for i in range(len(x)):
        if x[i] > 3:  # refused
            out[i] = 1


def gathers(x, out):
    for i in range(len(x)):
        out[i] = x[i * i % len(x)]  # refused


def compiled(function, features, **options):
    target = replace(make_target(features=features, **options), always_checks_bounds=False)
    return tack.inspect(tack.kernel(function), np.arange(8, dtype=np.int32), np.zeros(8, np.int32), target=target)


def test_an_elementwise_kernel_needs_no_feature():
    assert compiled(elementwise, ())


@pytest.mark.parametrize("feature", FEATURES)
def test_a_missing_feature_is_refused_at_its_line(feature):
    function = globals()[feature]
    lines, first = inspect.getsourcelines(function)
    with pytest.raises(tack.UnsupportedError, match=f"has no {feature}") as caught:
        compiled(function, FEATURES.keys() - {feature})
    assert "# refused" in lines[caught.value.location.line - first]
    assert pickle.loads(pickle.dumps(caught.value)).capability == feature


@pytest.mark.parametrize("function", [reductions, branches, gathers])
def test_a_feature_needs_no_other(function):
    assert compiled(function, [function.__name__])


def test_a_backend_never_sees_the_loops_of_an_expansion():
    def remainders(x, out):
        for i in range(len(x)):
            out[i] = int(np.float32(x[i]) % np.float32(out[i]))

    assert compiled(remainders, FEATURES.keys() - {"loops"})
    with pytest.raises(tack.UnsupportedError, match="has no loops"):
        compiled(remainders, FEATURES.keys() - {"loops"}, expand=True)


def test_a_misspelt_feature_is_an_error():
    with pytest.raises(ValueError, match="'reduction' is not one of the features"):
        make_target(features=["reduction"])


@pytest.mark.parametrize(
    ("options", "lacked"),
    [
        ({}, set()),
        ({"grid": True}, set()),
        ({"grid": True, "max_group_size": 256}, {"large_workgroups"}),
        ({"features": FEATURES.keys() - {"workgroups"}}, {"workgroups", "large_workgroups"}),
        ({"without": NO_WIDE_ATOMICS}, {"wide_atomics"}),
        ({"without": ["atomic_cas"]}, {"atomics", "wide_atomics"}),
    ],
)
def test_capabilities_follow_from_the_fields(options, lacked):
    assert make_target(**options).capabilities == set(CAPABILITIES) - lacked


@pytest.mark.parametrize(
    ("options", "name", "lacked"),
    [
        ({"without": ("atomic", "atomic_cas", "accumulate")}, "updates.histogram", "atomics"),
        ({"grid": True, "without": NO_WIDE_ATOMICS}, "atomics.float_atomics_combine.f64", "wide_atomics"),
        ({"grid": True, "without": NO_WIDE_ATOMICS}, "atomics.float_atomics_combine.f32", None),
        ({"grid": True, "without": NO_WIDE_ATOMICS}, "reductions.reductions_of_bools", None),
        ({"grid": True, "max_group_size": 512}, "limits.*", "large_workgroups"),
        ({"grid": True, "shared_bytes": 32764}, "limits.*", "large_workgroups"),
        ({"dtypes": SCALARS[:-1]}, "vectors.elements_of_other_types_and_tensors_as_arguments", None),
        ({"features": ()}, "host.arrays_reduce_on_their_device", "reductions"),
    ],
)
def test_conformance_counts_a_refusal_for_its_cause(options, name, lacked):
    assert judge(conformance.cases([name])[0], tack.device("interpreter", **options), debug=False) == lacked


def test_a_device_of_elementwise_and_reduction_kernels_passes(capsys, monkeypatch):
    device = tack.device("interpreter", features=("reductions",), dtypes=("bool", "i32", "u32", "f32"))
    monkeypatch.setattr(device, "target", replace(device.target, always_checks_bounds=False))
    assert conformance.main(device, ["reductions.*", "textures.samples*"]) == 0
    table = capsys.readouterr().out
    assert re.search(r"(?m)^reductions +[1-9]\d* +0 +0$", table)
    assert re.search(r"(?m)^gathers \(undeclared\) +0 +[1-9]\d* +0$", table)


def test_a_target_with_no_64_bits_refuses_doubles_as_such():
    def total(x):
        result = 0.0
        for i in range(len(x)):
            result += x[i]
        return result

    target = make_target(grid=True, dtypes=("bool", "i32", "u32", "f32"))
    with pytest.raises(tack.UnsupportedError, match="has no f64"):
        tack.inspect(tack.kernel(total), np.ones(8), target=target)
