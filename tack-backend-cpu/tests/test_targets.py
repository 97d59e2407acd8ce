"""What is made for each architecture, whether or not this processor can run it."""

import dataclasses
import math
import os
import re

import numpy as np
import pytest

import tack
import tack_backend_cpu
from tack.plugin import DriverMissing
from tack_backend_cpu import native
from tack_backend_cpu.compiler import compile_assembly
from tack_backend_cpu.machine import find_machine, host_machine, make_target


@tack.kernel
def everything(x, keys, small, bins):
    total = 0.0
    for i in range(len(x)):
        v = math.exp(x[i]) + math.sqrt(x[keys[i]]) + round(x[i]) + np.floor(x[i])
        n = 0
        while v > 1.0 and n < 100:
            v, n = v * 0.5, n + 1
        if n > 2:
            small[i] = n // keys[i]
            bins[n] += v
        total += v
    return total


ARGUMENTS = np.ones(9, np.float32), np.ones(9, np.int32), np.ones(9, np.uint8), np.ones(101, np.float32)


@pytest.mark.parametrize(
    ("architecture", "instruction"),
    [("sse4", r"\ssqrtps"), ("avx2", r"vsqrtps.*ymm"), ("avx512", r"vsqrtps.*zmm"), ("neon", r"fsqrt\sv\d+\.4s")],
)
def test_code_is_in_whole_registers_and_calls_no_math_library(architecture, instruction):
    assembly = tack.inspect(everything, *ARGUMENTS, mode="optimized", target=f"cpu/{architecture}")
    assert re.search(instruction, assembly)
    called = set(re.findall(r"^\s+(?:callq|bl)\s+_?(\w+)", assembly, re.MULTILINE))
    assert {name for name in called if not name.startswith("tack_")} <= {"malloc", "free", "memset"}
    assert tack.inspect(everything, *ARGUMENTS, mode="binary", target=f"cpu/{architecture}")


@pytest.mark.skipif(os.name == "nt", reason="there llvmlite makes ELF objects, whatever the triple")
@pytest.mark.parametrize(
    ("triple", "architecture", "helpers"),
    [
        ("x86_64-pc-windows-msvc", "avx2", {"chkstk"}),
        ("x86_64-apple-darwin23", "avx2", {"bzero"}),
        ("arm64-apple-darwin23", "neon", {"bzero"}),
    ],
)
def test_code_for_other_systems_calls_only_what_they_have(triple, architecture, helpers, monkeypatch):
    machine = dataclasses.replace(find_machine(architecture), triple=triple)
    target = dataclasses.replace(make_target(architecture), options=dataclasses.asdict(machine))
    assert native.support_object(machine)
    monkeypatch.setattr(native, "compile_object", lambda machine, source, effort: compile_assembly(machine, source))
    assembly = native.support_object.__wrapped__(machine)
    assembly += tack.inspect(everything, *ARGUMENTS, mode="optimized", target=target)
    called = set(re.findall(r'^\s+(?:callq|bl)\s+"?_*([\w-]+)', assembly, re.MULTILINE))
    defined = set(re.findall(r"^[_.Ll]*(\w+):", assembly, re.MULTILINE))
    foreign = {name for name in called if name.lstrip("Ll_") not in defined and not name.startswith(("tack_", "Py"))}
    assert foreign <= {"malloc", "free", "memset", *helpers}


def test_windows_on_arm_is_refused(monkeypatch):
    machine = dataclasses.replace(find_machine("neon"), triple="aarch64-pc-windows-msvc")
    monkeypatch.setattr(tack_backend_cpu, "host_machine", lambda: machine)
    with pytest.raises(DriverMissing, match="Windows on ARM"):
        tack_backend_cpu.tack_devices({})


def test_with_vectors_off_nothing_is_a_vector():
    def double(x):
        for i in range(len(x)):
            x[i] *= 2.0

    sources = [tack.inspect(tack.kernel(double), ARGUMENTS[0], target=f"cpu/{name}") for name in ("scalar", "avx2")]
    assert ["x float>" in source for source in sources] == [False, True]


def test_the_report_names_lanes_and_gathers():
    report = str(tack.inspect(everything, *ARGUMENTS, mode="report", target="cpu/avx2"))
    assert re.search(r"for i in range.*vectorized, \d+ lanes", report)
    assert re.search(r"x\[keys\[i\]\].*gathered", report)


def test_code_stays_scalar_where_gathers_dominate():
    @tack.kernel
    def sparse(starts, columns, values, x, y):
        for i in range(len(y)):
            s = 0.0
            for k in range(starts[i], starts[i + 1]):
                s += values[k] * x[columns[k]]
            y[i] = s

    arrays = *np.zeros((2, 3), np.int32), *np.zeros((3, 2), np.float32)
    assert "scalar" in str(tack.inspect(sparse, *arrays, mode="report", target="cpu/avx2"))


def test_wrong_options_are_refused():
    foreign = next(name for name in ("neon", "avx2") if not host_machine().runs(find_machine(name)))
    with pytest.raises((ValueError, RuntimeError), match="cannot run"):
        tack.device("cpu", architecture=foreign)
    with pytest.raises((ValueError, RuntimeError), match="the choices are"):
        tack.device("cpu", architecture="z80")
    with pytest.raises(TypeError, match="no option 'lanes'"):
        tack.device("cpu", lanes=4)


def test_device_memory_starts_on_a_cache_line():
    device, data = tack.device("cpu"), np.arange(8, dtype=np.uint8)
    buffer, back = device.allocate(11), np.zeros(7, np.uint8)
    device.upload(buffer, 3, data)
    device.download(device.adopt(buffer.address + 2, 9, buffer), 2, back)
    assert buffer.address % 64 == 0 and back.tolist() == data[1:].tolist()


def test_a_hit_in_the_disk_cache_imports_no_code_generator(run_script, tmp_path):
    script = """
        import sys

        @tack.kernel
        def total(x):
            s = 0.0
            for i in range(len(x)):
                s += x[i]
            return s

        generators = [f"tack_backend_cpu.{name}" for name in ("codegen", "planning", "native")]
        print(total(np.ones(1 << 20, np.float32)), sum(name in sys.modules for name in generators))
    """
    outputs = [run_script(script, TACK_CACHE="write", TACK_CACHE_DIR=str(tmp_path / "cache")) for _ in range(2)]
    assert outputs == ["1048576.0 3", "1048576.0 0"]
