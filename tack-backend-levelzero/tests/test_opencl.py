"""What is particular to `opencl`. tests/gpu and tests/conformance check how it runs kernels."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import tack
from tack.plugin import Entry
from tack_backend_levelzero import opencl
from tack_backend_levelzero.abilities import Abilities
from tack_backend_levelzero.opencl.target import build_options, make_target


@tack.kernel
def count(keys, bins):
    for i in range(len(keys)):
        bins[keys[i]] += 1


def source_for(target, dtype):
    return tack.inspect(count, np.zeros(9, np.int32), np.zeros(9, dtype), target=target)


def modest_target(exact_division=True, takes_ptx=False):
    limits = {"group_size": 64, "shared_bytes": 32768, "resident_threads": 4096}
    abilities = Abilities(has_f64=False, has_long_atomics=False, exact_division=exact_division, **limits)
    return make_target(abilities, takes_ptx=takes_ptx)


@pytest.mark.quick
def test_source_needs_no_device_and_has_only_the_helpers_that_it_uses():
    source = source_for("opencl", np.int32)
    assert "FP_CONTRACT OFF" in source and "atomic_add(" in source
    assert "get_global_id" not in source and "static inline" not in source
    assert "static inline" in source_for("opencl", np.uint8)


def test_what_a_device_lacks_is_refused():
    assert "reqd_work_group_size(64, 1, 1)" in source_for(modest_target(), np.float32)
    with pytest.raises(tack.UnsupportedError, match="f64"):
        source_for(modest_target(), np.float64)

    @tack.kernel
    def raise_to(keys, highest):
        for i in range(len(keys)):
            tack.atomic_max(highest, keys[i], i)

    with pytest.raises(tack.UnsupportedError, match="atomic"):
        tack.inspect(raise_to, np.zeros(9, np.int32), np.zeros(9, np.int64), target=modest_target())


@tack.kernel
def scaled_root(x):
    for i in range(len(x)):
        x[i] = np.sqrt(x[i]) / x[i]


def test_inexact_division_is_never_used():
    assert "-cl-fp32-correctly-rounded-divide-sqrt" in build_options(modest_target())
    inexact = modest_target(exact_division=False)
    assert not inexact.has("div", tack.f32) and not inexact.has("sqrt", tack.f32)
    source = tack.inspect(scaled_root, np.ones(9, np.float32), target=inexact)
    assert "rsqrt(" in source and "1.0f / " in source and "double" not in source


def test_nvidias_own_instruction_adds_floats():
    source = source_for(modest_target(takes_ptx=True), np.float32)
    assert "atom.shared.add.f32" in source and "atom.global.add.f32" in source and "cmpxchg" not in source


@pytest.mark.device("opencl")
def test_an_unknown_architecture_or_option_is_refused():
    with pytest.raises(ValueError, match="unknown opencl architecture 'pvc'"):
        source_for("opencl/pvc", np.int32)
    with pytest.raises(TypeError, match="takes no options, but got fast"):
        tack.device("opencl", fast=True)


@pytest.mark.device("opencl")
def test_a_compilers_complaint_is_passed_on():
    with pytest.raises(RuntimeError, match=r"(?s)could not compile.*nonsense"):
        opencl.tack_launch(tack.device("opencl"), b"__kernel void f() { nonsense; }", Entry("f", "f", (), (1, 1, 1)))


@tack.kernel
def put(out, value):
    for i in range(len(out)):
        out[i] = value


@pytest.mark.device("opencl")
def test_a_launch_sees_whichever_argument_changed():
    first, second = (tack.ones(600, device="opencl") for _ in range(2))
    expected = np.ones((2, 600), np.float32)
    for which, stop, value in ((0, 8, 0.0), (0, 8, -0.0), (1, 8, -0.0), (1, 600, -0.0), (0, 600, 2.0), (0, 8, 3.0)):
        put((first, second)[which][:stop], value)
        expected[which, :stop] = value
        assert np.array([first.numpy(), second.numpy()]).tobytes() == expected.tobytes()


def test_a_missing_driver_says_what_to_do(tmp_path):
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
    command = [sys.executable, "-c", "import tack; tack.device('opencl')"]
    errors = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert re.search(r"\(no driver\): no OpenCL driver was found.*pocl-opencl-icd", errors)
