"""What AMD's compiler makes of Tack's source. `test_without_gpu.py` runs these, in a process that has hipRTC."""

import itertools
import os
import re
from collections import Counter

import numpy as np
import pytest

import tack
from tack import conformance
from tack_backend_hip import comgr, compiler
from tack_backend_hip.target import PROCESSORS, make_target, named_target

X = np.ones(4096, np.float32)
SHARD = tuple(map(int, os.environ["TACK_TEST_SHARD"].split("/")))


@tack.kernel
def fused(a, x, y):
    for i in range(len(x)):
        y[i] = a * x[i] + y[i]


@tack.kernel
def rounded(a, x, y):
    for i in range(len(x)):
        product = a * x[i]
        y[i] = product + y[i]


@tack.kernel
def quotient(a, x, y):
    for i in range(len(x)):
        y[i] = x[i] / a


def inspect(kernel, mode, processor="gfx942"):
    return tack.inspect(kernel, 2.0, X, X.copy(), mode=mode, target=f"hip/{processor}")


@pytest.mark.parametrize("processor", ["gfx942", "gfx1100"])
def test_only_one_expression_fuses_and_division_is_exact(processor):
    fusing = r"v_(pk_|dual_)?(fma|mad|mac)\w*_f32"
    assert re.search(fusing, inspect(fused, "optimized", processor))
    assert not re.search(fusing, inspect(rounded, "optimized", processor))
    assert "v_div_fixup_f32" in inspect(quotient, "optimized", processor)


def test_a_thread_moves_16_bytes_at_once():
    assert {"global_load_dwordx4", "global_store_dwordx4"} <= set(inspect(fused, "optimized").split())


@pytest.mark.parametrize("processor", PROCESSORS)
def test_each_processor_compiles_for_its_targets_wavefront_or_is_refused(processor):
    if processor in ("gfx950", "gfx1153"):
        with pytest.raises(tack.UnsupportedError, match=f"(?s)cannot compile for {processor}.*newer ROCm.*gfx942"):
            inspect(fused, "binary", processor)
        return
    code = inspect(fused, "binary", processor)
    assert code.startswith(b"\x7fELF") and f"amdgcn-amd-amdhsa--{processor}".encode() in code
    # The metadata is MessagePack, in which a small number is its own byte.
    assert set(re.findall(rb"\.wavefront_size(.)", code)) == {bytes([named_target(processor).grid.subgroup_size])}


def test_a_gpus_modes_reach_the_compiler():
    code = tack.inspect(fused, 2.0, X, X.copy(), mode="binary", target=make_target("gfx90a:sramecc-:xnack+"))
    assert b"gfx90a:sramecc-:xnack+" in code


def test_a_compilers_complaint_is_passed_on():
    with pytest.raises(RuntimeError, match="undeclared identifier 'nonsense'"):
        compiler.code_object(named_target(None), "__global__ void f() { nonsense(); }")


def test_a_texture_is_sampled_by_an_instruction():
    @tack.kernel
    def look(texture, out):
        for i in range(len(out)):
            out[i] = texture.sample(i / 8, 0.5, 0.5)

    with tack.device("hip:1"):
        assert "image_sample" in tack.inspect(look, tack.texture3d(X.reshape(16, 16, 16)), X, mode="optimized")


def test_amds_header_serves_where_the_lean_one_fails(monkeypatch):
    target, source = named_target(None), inspect(fused, "source")
    monkeypatch.setattr(compiler, "_lean_header", lambda: "#error\n")
    assert compiler.code_object(target, source).startswith(compiler.with_full_header(target, source))


def test_a_function_that_the_library_lacks_fails_the_build_and_not_the_load():
    source = (
        'LIBRARY float __ocml_absent_f32(float); extern "C" __global__ void f(float* x) { *x = __ocml_absent_f32(*x); }'
    )
    with pytest.raises(RuntimeError, match="could not compile"):
        compiler.with_lean_header(named_target(None), source)


#: Float arithmetic, atomics, barriers and cache control. The rest varies with the order of the compiler's passes.
TELLING = re.compile(
    r"\b(?:v_(?!cmp|pk_|dual_)\w*f(?:32|64)|\w+_atomic\w*|ds_(?!read|write|load|store)\w+|s_barrier|buffer_\w+)"
)


def telling_instructions(target, code):
    return Counter(TELLING.findall(comgr.disassemble(target.architecture, code)))


KERNELS = [
    pytest.param(case, arguments, id=case.name)
    for case in conformance.cases(shard=SHARD)
    for arguments in itertools.islice(case.examples(), 1)
]


@pytest.mark.parametrize(("case", "arguments"), KERNELS)
def test_the_lean_header_gives_the_instructions_that_amds_does(case, arguments):
    target = named_target(None)
    source = tack.inspect(case.kernel(), *arguments, target=target)
    lean, full = compiler.with_lean_header(target, source), compiler.with_full_header(target, source)
    assert telling_instructions(target, lean) == telling_instructions(target, full)
