"""Code generation, which needs no device. Khronos's own tools judge the modules."""

import math
import subprocess
import sys

import numpy as np
import pytest

import tack
from tack import conformance
from tack.plugin.discovery import open_backend
from tack_backend_vulkan.spirv.assembler import MAGIC, assemble
from tack_backend_vulkan.spirv.interface import Note, read_notes
from tack_backend_vulkan.spirv.literals import float_bits, float_text


def run_tool(*command, data):
    done = subprocess.run([*command, "--target-env", "vulkan1.2", "-"], input=data, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def judge(source):
    binary = assemble(source)
    run_tool("spirv-val", data=binary)
    theirs = run_tool("spirv-as", "-o", "-", data=source.encode())
    # The third word names the tool.
    assert (binary[:8], binary[12:]) == (theirs[:8], theirs[12:])


@tack.kernel
def saxpy(a, x, y):
    for i in range(len(x)):
        y[i] += a * x[i]


@pytest.mark.quick
def test_inspect_shows_assembly_and_gives_its_module():
    arguments = 2.0, np.ones(8, np.float32), np.ones(8, np.float32)
    source = tack.inspect(saxpy, *arguments, target="vulkan")
    binary = tack.inspect(saxpy, *arguments, mode="binary", target="vulkan")
    assert binary == assemble(source) and int.from_bytes(binary[:4], sys.byteorder) == MAGIC
    assert list(read_notes(binary).values()) == [Note("tack_kernel_a_saxpyZ00", (), 0)]


def test_no_float_op_may_be_contracted_or_lose_its_special_values():
    @tack.kernel
    def mixed(x, y):
        for i in range(len(x)):
            product = x[i] * x[i]
            y[i] = math.sqrt(product - y[i]) / (-x[i] + 2) + x[i] * product

    lines = tack.inspect(mixed, np.ones(8, np.float32), np.ones(8), target="vulkan/nvidia").splitlines()
    arithmetic = {"OpFAdd", "OpFSub", "OpFMul", "OpFDiv", "Fma", "Sqrt"}
    results = [words[0] for words in map(str.split, lines) if arithmetic.intersection(words)]
    assert len(results) >= 5 and all(f"OpDecorate {result} NoContraction" in lines for result in results)
    assert {line.split()[-1] for line in lines if "Mode %" in line and "SignedZeroInfNanPreserve" in line} == {
        "32",
        "64",
    }


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_literals_keep_their_bits(dtype):
    limits = np.finfo(dtype)
    edges = np.array([0, math.inf, math.nan, 0.1, limits.max, limits.smallest_subnormal, limits.tiny], dtype)
    drawn = np.frombuffer(np.random.default_rng(0).bytes(8000), dtype)
    values = np.concatenate([edges, -edges, drawn[~np.isnan(drawn)]])
    found = [float_bits(float_text(value, limits.bits), limits.bits) for value in values.tolist()]
    assert found == values.view(f"u{values.itemsize}").tolist()


SHARDS = 12


# A device's own modules are judged by the validation layer. These targets are those that no test device may have.
@pytest.mark.stand_in
@pytest.mark.parametrize(("target", "shard"), [("vulkan", 0), ("vulkan/nvidia", 4), ("vulkan/nvidia", 9)])
def test_modules_for_absent_devices_are_valid(target, shard):
    judged = 0
    for case in conformance.cases(shard=(shard, SHARDS)):
        for arguments in list(case.examples(case.modes[0]))[:1]:
            try:
                source = tack.inspect(case.kernel(), *arguments, target=target)
            except tack.UnsupportedError as error:
                assert "groups of at most" in str(error) or "shared memory" in str(error)
            else:
                judge(source)
                judged += 1
    assert judged > 10


def test_a_target_needs_no_driver_and_names_what_it_knows():
    backend = open_backend("vulkan")
    assert backend.target(None, {}).dtypes == tack.ir.SCALARS
    assert max(dtype.bits for dtype in backend.target(None, {"narrow": True}).dtypes) == 32
    with pytest.raises(ValueError, match=r"unknown vulkan architecture '1\.0'.*1\.2"):
        backend.target("1.0", {})
    with pytest.raises(TypeError, match="narrow, every_rewrite, without, not wide"):
        backend.target(None, {"wide": True})
    with pytest.raises(ValueError, match="shaderInt8"):
        backend.target(None, {"without": ("int8",)})


def test_on_nvidia_only_additions_use_a_negation():
    @tack.kernel
    def negations(a, b, out):
        for i in range(len(a)):
            out[i] = min(b[i], -a[i]) + (abs(a[i]) >> 2) + max(3 - b[i], a[i])

    def users_of_negations(target):
        array = np.ones(8, np.int32)
        source = tack.inspect(negations, array, array.copy(), array.copy(), target=target)
        lines = [line.split() for line in source.splitlines() if " = " in line]
        negated = {words[0] for words in lines if words[2] == "OpSNegate" or "%u32_3" in words[4:5]}
        return {words[2] for words in lines if negated.intersection(words[3:])}

    assert users_of_negations("vulkan/nvidia") == {"OpIAdd"} != users_of_negations("vulkan")
