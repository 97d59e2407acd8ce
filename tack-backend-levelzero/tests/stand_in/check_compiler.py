"""What Intel's compiler makes of Tack's source, read in the GPU's own assembly."""

import os
import re
import subprocess

import numpy as np
import pytest
from level_zero_stand_in import intel_files
from machine_code import machine_code

import tack
from tack_backend_levelzero import level_zero
from tack_backend_levelzero.level_zero import compiler
from tack_backend_levelzero.level_zero.target import make_target, named_target

X = np.ones(64, np.float32)


@pytest.fixture
def assembly(tmp_path):
    """Gives the instructions of a kernel on an architecture."""
    # The disassembler looks for this library under a name that only a package for developers has.
    (tmp_path / "libiga64.so").symlink_to(intel_files() / "lib" / "x86_64-linux-gnu" / "libiga64.so.1")
    environment = os.environ | {"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ['LD_LIBRARY_PATH']}"}

    def disassemble(architecture, kernel, *arguments):
        target, folder = named_target(architecture, False), tmp_path / kernel.py_func.__name__
        spirv = tack.inspect(kernel, *arguments, mode="binary", target=target)
        (tmp_path / "binary").write_bytes(machine_code(target, spirv))
        command = [intel_files() / "bin" / "ocloc", "disasm", "-file", "binary", "-device", architecture]
        subprocess.run([*command, "-dump", folder], env=environment, cwd=tmp_path, check=True, capture_output=True)
        return "".join(path.read_text() for path in folder.glob("*.asm"))

    return disassemble


@tack.kernel
def fused(a, x, y):
    for i in range(len(x)):
        y[i] = a * x[i] + y[i]


@tack.kernel
def rounded(a, x, y):
    for i in range(len(x)):
        product = a * x[i]
        y[i] = product + y[i]


@pytest.mark.parametrize("architecture", ["pvc", "dg2"])
def test_only_one_expression_fuses(assembly, architecture):
    multiply_add = re.compile(r"\bmad \(.*:f\b")
    assert multiply_add.search(assembly(architecture, fused, 2.0, X, X.copy()))
    apart = assembly(architecture, rounded, 2.0, X, X.copy())
    assert re.search(r"\bmul \(.*:f\b", apart) and not multiply_add.search(apart)


def test_division_and_square_roots_take_the_exact_instructions(assembly):
    @tack.kernel
    def scaled_root(x, y):
        for i in range(len(x)):
            y[i] = np.sqrt(x[i]) / y[i]

    instructions = assembly("pvc", scaled_root, X, X.copy())
    assert "math.invm" in instructions and "math.rsqtm" in instructions


def test_floats_are_added_by_one_atomic_instruction(assembly):
    @tack.kernel
    def weigh(keys, weights, bins):
        for i in range(len(keys)):
            bins[keys[i]] += weights[i]

    assert "atomic_fadd.ugm" in assembly("pvc", weigh, np.zeros(64, np.int32), X, X.copy())


def test_a_gpu_that_libocloc_does_not_know_gets_portable_spirv():
    target = make_target("0xe20b", tack.device("level_zero").adapter.abilities(), False)
    spirv = compiler.spirv(target, "__kernel void f(__global double* x, __read_only image3d_t image) { *x = 1; }")
    assert spirv.startswith(b"\x03\x02\x23\x07")


def test_the_cache_knows_the_compilers_release():
    assert re.fullmatch(r"\d+\.\d+\.\d+", level_zero.tack_cache_target(named_target("pvc", False))["ocloc"])
