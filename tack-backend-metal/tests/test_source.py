"""What can be checked on any system with nothing but pip: the source, the targets and the errors."""

import re
import subprocess
import sys

import numpy as np
import pytest

import tack
from tack_backend_metal import tack_target

pytestmark = pytest.mark.quick

X = np.ones(64, np.float32)


def source_of(kernel, *arguments, architecture=None, **options):
    return tack.inspect(kernel, *arguments, target=tack_target(architecture, options))


@tack.kernel
def scale(x, out):
    for i in range(len(out)):
        out[i] = 2 * x[i]


@tack.kernel
def running_sums(x, out):
    for i in range(len(out)):
        total = 0.0
        for j in range(out.shape[1]):
            total += x[j]
            out[i, j] = total


@tack.kernel
def prefix_sums(x, out):
    for i in range(len(out)):
        total = 0.0
        for j in range(i):
            total += x[int(x[j])]
        out[i] = total


@tack.kernel
def weigh(keys, weights, bins):
    for i in range(len(keys)):
        bins[int(keys[i])] += weights[i]


def test_a_target_needs_no_device():
    source = tack.inspect(scale, X, X.copy(), target="metal")
    assert source.startswith("#include <metal_stdlib>") and "kernel void tack_kernel_" in source
    assert tack.inspect(scale, X, X.copy(), mode="binary", target="metal/apple7") == source.encode()


def test_only_a_body_that_stores_in_a_loop_moves_out():
    rows = np.zeros((9, 64), np.float32)
    assert "noinline" in source_of(running_sums, X, rows)
    assert "noinline" not in source_of(running_sums, X, rows, noinline=False)
    assert "noinline" not in source_of(prefix_sums, X, X.copy())


def test_a_bounds_check_counts_as_a_store():
    tack.set_debug(True)
    try:
        assert "noinline" in source_of(prefix_sums, X, X.copy())
    finally:
        tack.set_debug(False)


@tack.kernel
def add_all(arrays, out):
    for i in range(len(out)):
        total = 0.0
        for array in arrays:
            total += array[i]
        out[i] = total


@pytest.mark.parametrize("count", [29, 30, 40])
def test_arrays_beyond_the_slots_go_by_address(count):
    source = source_of(add_all, tuple(X.copy() for _ in range(count)), X.copy())
    assert list(map(int, re.findall(r"\[\[buffer\((\d+)\)", source))) == list(range(31))
    assert source.partition("};")[0].count("device ") == count - 29


def test_an_old_gpu_is_refused_more_arrays_than_slots():
    with pytest.raises(tack.UnsupportedError, match="at most 30 arrays on a GPU without Metal 3"):
        source_of(add_all, tuple(X.copy() for _ in range(30)), X.copy(), architecture="mac2")


@pytest.mark.parametrize(
    ("architecture", "adds_floats", "shuffles"),
    [("apple7", True, True), ("metal3", True, False), ("mac2", False, False)],
)
def test_each_family_gets_only_what_it_has(architecture, adds_floats, shuffles):
    source = source_of(weigh, X, X, X.copy(), architecture=architecture)
    assert ("device atomic_float" in source) == adds_floats and "threadgroup atomic_float" not in source
    assert tack_target(architecture, {}).has("shuffle_xor", tack.f32) == shuffles


def test_f64_is_refused_with_its_line():
    with pytest.raises(tack.UnsupportedError, match=r"(?s)has no f64.*out\[i\] = 2 \* x\[i\].*narrow=True"):
        source_of(scale, np.ones(4), np.ones(4))


def test_f64_is_narrowed_on_request():
    source = source_of(scale, np.ones(4), np.ones(4), narrow=True)
    assert "device const ulong*" in source and "double" not in source


@pytest.mark.parametrize(
    ("architecture", "options", "error", "text"),
    [
        ("m9", {}, ValueError, "unknown metal architecture 'm9'; there are apple7"),
        (None, {"fast": True}, TypeError, "only narrow, noinline, but got fast"),
        (None, {"narrow": "no"}, TypeError, "True or False"),
    ],
)
def test_a_wrong_architecture_or_option_is_named(architecture, options, error, text):
    with pytest.raises(error, match=text):
        tack_target(architecture, options)


@pytest.mark.parametrize(
    ("system", "advice"), [("linux", "Metal exists only on macOS"), ("darwin", "pip install pyobjc-framework-Metal")]
)
def test_a_missing_framework_says_why(system, advice):
    script = f"import sys, tack; sys.modules['Metal'] = None; sys.platform = {system!r}; tack.device('metal')"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert re.search(rf"'metal' is unavailable \(no driver\): .*{advice}", output)
