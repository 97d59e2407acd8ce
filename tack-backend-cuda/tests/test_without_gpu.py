"""What can be checked with no GPU: NVRTC's output, the errors, and the whole backend over a stand-in driver."""

import ctypes
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tack
from tack_backend_cuda import compiler
from tack_backend_cuda.driver import cuda, error_for
from tack_backend_cuda.launcher import LAUNCH_CONFIG
from tack_backend_cuda.target import make_target

HERE = Path(__file__).parent
X = np.ones(64, np.float32)


@tack.kernel
def fused(a, x, y):
    for i in range(len(x)):
        y[i] = a * x[i] + y[i]


@tack.kernel
def rounded(a, x, y):
    for i in range(len(x)):
        product = a * x[i]
        y[i] = (product + y[i]) / a


def inspect(kernel, mode, target="cuda/sm_90"):
    return tack.inspect(kernel, 2.0, X, X.copy(), mode=mode, target=target)


@pytest.mark.quick
@pytest.mark.parametrize("capability", [compiler.capabilities()[0], 90, compiler.capabilities()[-1]])
def test_a_cubin_needs_no_driver(capability):
    cubin = inspect(fused, "binary", f"cuda/sm_{capability}")
    assert cubin.startswith(b"\x7fELF") and b"tack_kernel_" in cubin
    assert f".target sm_{capability}\n" in inspect(fused, "optimized", f"cuda/sm_{capability}")


def test_only_one_expression_fuses_and_nothing_is_approximate():
    assert "fma.rn.f32" in inspect(fused, "optimized")
    assembly = inspect(rounded, "optimized")
    assert {"mul.rn.f32", "add.rn.f32", "div.rn.f32"} <= set(assembly.split())
    assert not re.search(r"fma\.|\.ftz|\.approx", assembly)


@tack.kernel
def round_up(x, out):
    for i in range(len(x)):
        out[i] += -x[i] // 16


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_negations_are_isolated_for_an_old_assembler(monkeypatch, dtype):
    """tests/gpu checks on a GPU that this gives the right results."""
    x = np.zeros(9, dtype)
    source, target = tack.inspect(round_up, x, x.copy(), target="cuda"), make_target(90)
    monkeypatch.setattr(compiler, "SOUND_ASSEMBLER", [0, 0])
    plain, plain_cubin = compiler.assembly(target, source), compiler.binary(target, source)
    monkeypatch.setattr(compiler, "SOUND_ASSEMBLER", [99, 0])
    repaired, cubin = compiler.assembly(target, source), compiler.binary(target, source)
    assert repaired.count("prmt") - plain.count("prmt") > 0
    assert cubin.startswith(b"\x7fELF") and b"tack_kernel_" in cubin and cubin != plain_cubin


@tack.kernel
def either_array(table, choice, out):
    for i in range(len(choice)):
        for k in range(1, len(out)):
            out[k, i] = 1 + (table[k] if choice[i] == k else out[k - 1, i])
            out[choice[i], i] += 100


def test_a_load_from_either_of_two_arrays_avoids_the_read_only_cache():
    x = np.zeros(9, np.int32)
    assembly = tack.inspect(either_array, x, x.copy(), np.zeros((2, 9), np.int32), mode="optimized", target="cuda")
    chosen = re.findall(r"selp\.b64\s+(%\w+),", assembly)
    loads = [code for code, address in re.findall(r"(ld\.global\S*).*\[(%\w+)", assembly) if address in chosen]
    assert loads and not any(".nc" in code for code in loads)


def test_only_stages_that_fetch_ahead_ask_for_registers():
    def row_sums(a, out):
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                out[i] += a[i, j]

    assembly = tack.inspect(tack.kernel(row_sums), np.zeros((9, 9)), np.zeros(9), mode="optimized", target="cuda")
    entries = assembly.split(".entry ")[1:]
    assert {entry.partition("(")[0].endswith("rows"): ".minnctapersm" in entry for entry in entries} == {
        False: False,
        True: True,
    }


@tack.kernel
def waves(x, out):
    for i in range(len(x)):
        out[i] = np.sin(x[i]) + np.cos(x[i]) + np.log(x[i]) + np.exp(x[i])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_common_math_functions_need_no_second_assembly(monkeypatch, dtype):
    monkeypatch.setattr(compiler, "SOUND_ASSEMBLER", [99, 0])
    x = np.zeros(9, dtype)
    assert "negated" not in tack.inspect(waves, x, x.copy(), mode="optimized", target="cuda")


@pytest.mark.parametrize("architecture", ["sm_9", "sm_90 -G", "gfx942"])
def test_an_unknown_architecture_lists_the_known_ones(architecture):
    with pytest.raises(ValueError, match=r"unknown cuda architecture.*sm_90"):
        inspect(fused, "source", f"cuda/{architecture}")


def test_a_gpu_newer_than_nvrtc_gets_ptx_and_an_older_one_advice():
    assert re.search(rb"\.entry tack_kernel_.*\0$", inspect(fused, "binary", make_target(990)), re.DOTALL)
    with pytest.raises(tack.UnsupportedError, match=r"(?s)sm_35.*pip install"):
        inspect(fused, "binary", make_target(35))


def test_a_compilers_complaint_is_passed_on():
    with pytest.raises(RuntimeError, match='identifier "nonsense" is undefined'):
        compiler.binary(make_target(90), "__global__ void f() { nonsense(); }")


def test_the_launch_config_has_the_drivers_layout():
    config = cuda.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX, config.blockDimY, config.blockDimZ = range(
        1, 7
    )
    packed = struct.pack(LAUNCH_CONFIG, *range(1, 7))
    assert ctypes.string_at(config.getPtr(), len(packed)) == packed
    config.numAttrs = 0x01010101
    assert ctypes.string_at(config.getPtr(), len(packed)).rstrip(b"\0")[-4:] == b"\1\1\1\1"


def test_a_kernels_fault_points_to_debug_mode():
    assert "TACK_DEBUG=1" in str(error_for(cuda.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS))
    assert isinstance(error_for(2), MemoryError)


def python(*arguments, **environment):
    path = os.pathsep.join(filter(None, [str(HERE / "stand_in"), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path} | environment
    command = [sys.executable, *arguments]
    done = subprocess.run(command, env=environment, cwd=HERE.parents[1], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


OPEN = "import tack; tack.device('cuda')"


def test_a_missing_driver_says_what_to_do():
    if python("-c", "import ctypes; ctypes.CDLL('libcuda.so.1')")[0] == 0:
        pytest.skip("this machine has the driver")
    assert re.search(r"\(no driver\): the NVIDIA driver was not found.*nvidia-smi", python("-c", OPEN)[1])


def test_missing_bindings_say_what_to_do():
    _, output = python("-c", f"import sys; sys.modules['cuda'] = None; {OPEN}")
    assert re.search(r"\(no driver\): NVIDIA's Python bindings are not installed.*pip install", output)


@pytest.mark.stand_in
def test_an_old_driver_says_what_to_do():
    _, output = python("-c", f"import cuda_stand_in; {OPEN}", STAND_IN_DRIVER_VERSION="11080")
    assert "(no driver): the NVIDIA driver supports CUDA 11" in output and "Update the driver" in output


@pytest.mark.stand_in
def test_the_runtime_over_the_stand_in_driver():
    command = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/gpu", "tests/runtime/test_textures.py"]
    status, output = python(*command, TACK_TEST_DEVICES="cuda", PYTEST_PLUGINS="cuda_stand_in")
    assert status == 0, output[-8000:]


# Debug mode changes the IR and not how it is spelt, so a sample of it is enough here. On a GPU all of it runs.
CONFORMANCE = """
import sys, cuda_stand_in, tack
from tack import conformance

for number, case in enumerate(conformance.cases(shard=(int(sys.argv[1]), int(sys.argv[2])))):
    for debug in case.modes if number % 8 == 0 else case.modes[:1]:
        print(case.name, "debug" if debug else "plain", end=" ", flush=True)
        print(conformance.check(case, tack.device("cuda"), debug))
"""
PARTS = 2
#: A fixed third of the cases, unless the variable names others: 0/1 is the whole.
FIRST, STEP = map(int, os.environ.get("TACK_TEST_SHARD", "0/3").split("/"))


@pytest.mark.stand_in
@pytest.mark.parametrize("part", range(PARTS))
def test_conformance_over_the_stand_in_driver(part):
    """NVRTC compiles each kernel, which then runs as host C++ under the backend's real runtime."""
    status, output = python("-c", CONFORMANCE, str(FIRST + part * STEP), str(PARTS * STEP))
    assert status == 0 and " passed" in output and " refused" not in output, output[-4000:]
