"""The stand-in refuses what Metal would. `test_over_stand_in.py` runs these, with this folder on the path."""

import ctypes
import signal
import struct
import subprocess
import sys

import Metal
import numpy as np
import objc
import pytest
from Metal.language import CompileError, check_address_spaces, compile_library

PRELUDE = "#include <metal_stdlib>\nusing namespace metal;\n"
GPU, OTHER_GPU = Metal.MTLCopyAllDevices()
ONE = (1, 1, 1)


def source_of(body, before=""):
    return f"{PRELUDE}{before}\nkernel void f(device float* x [[buffer(0)]])\n{{\n    {body}\n}}\n"


@pytest.fixture(autouse=True)
def pool():
    with objc.autorelease_pool():
        yield


@pytest.fixture
def commands():
    return GPU.newCommandQueue().commandBuffer()


@pytest.fixture
def encoder(commands):
    encoder = commands.computeCommandEncoder()
    yield encoder
    if commands.native.is_encoding:
        encoder.endEncoding()


def pipeline_of(source):
    options = Metal.MTLCompileOptions.alloc().init()
    options.setLanguageVersion_(Metal.MTLLanguageVersion3_0)
    options.setFastMathEnabled_(False)
    library, _ = GPU.newLibraryWithSource_options_error_(source, options, None)
    return GPU.newComputePipelineStateWithFunction_error_(library.newFunctionWithName_("f"), None)


HALVE = source_of("x[0] = x[0] / 2;")


@pytest.mark.parametrize(
    ("body", "before", "complaint"),
    [
        ("threadgroup float* p = x;", "", "__local float"),
        ("*(thread float4*)x = float4(0.0f);", "", "address space"),
        ("*(float4*)x = float4(0.0f);", "", "address space"),
        ("g();", "void g() { threadgroup float t[4]; }", "local address space"),
        ("x[0] = n;", "int n = 1;", "constant address space"),
        ("static const int n = 1;", "", "no static variable"),
        ("x[0] = (double)x[1];", "", "no double"),
        ("x[0] = 1LL;", "", "no long long"),
        ("x[0] = erf(x[0]);", "", "undeclared identifier 'erf'"),
        ("x[0] = floorf(x[0]);", "", "undeclared identifier 'floorf'"),
        ("x[0] = fmin(x[0], 1);", "", "deleted"),
        ("x[0] = as_type<float>(1L);", "", "keeps the size"),
        ("x[0] = simd_shuffle_xor(1L, (ushort)1);", "", "deleted"),
        ("atomic_fetch_add_explicit((device atomic_ulong*)x, 1UL, memory_order_relaxed);", "", "atomic_ulong"),
        (
            "threadgroup float t[1];"
            "atomic_fetch_add_explicit((threadgroup atomic_float*)t, 1.0f, memory_order_relaxed);",
            "",
            "no matching",
        ),
    ],
)
def test_the_language_is_refused_what_it_lacks(body, before, complaint):
    with pytest.raises(CompileError, match=complaint):
        check_address_spaces(source_of(body, before))


def test_there_are_31_buffer_slots():
    with pytest.raises(CompileError, match="out of bounds"):
        compile_library(HALVE.replace("buffer(0)", "buffer(31)"), True)


def test_threadgroup_memory_is_limited():
    pipeline, error = pipeline_of(source_of("threadgroup float t[8193];"))
    assert pipeline is None and "(32784) exceeds" in error.localizedDescription()


def test_fast_math_is_refused():
    with pytest.raises(objc.Fault, match="fast math"):
        GPU.newLibraryWithSource_options_error_(HALVE, Metal.MTLCompileOptions.alloc().init(), None)


def commit_one_thread(commands, encoder, source, given):
    """Return the kernel's buffer, and its one element on the host."""
    buffer = GPU.newBufferWithLength_options_(4, 0)
    x = np.frombuffer(buffer.contents().as_buffer(4), np.float32)
    x[0] = given
    encoder.setComputePipelineState_(pipeline_of(source)[0])
    encoder.setBuffer_offset_atIndex_(buffer, 0, 0)
    encoder.dispatchThreadgroups_threadsPerThreadgroup_(ONE, ONE)
    encoder.endEncoding()
    commands.commit()
    return buffer, x


@pytest.mark.parametrize(("given", "halved"), [(3.0, 1.5), (2.0**-126, 0.0)], ids=["normal", "flushed"])
def test_nothing_runs_before_a_wait(commands, encoder, given, halved):
    _buffer, x = commit_one_thread(commands, encoder, HALVE, given)
    assert (commands.status(), x[0]) == (Metal.MTLCommandBufferStatusCommitted, given)
    commands.waitUntilCompleted()
    assert (commands.status(), x[0]) == (Metal.MTLCommandBufferStatusCompleted, halved)


REMAINDER = """
from check_strictness import *
with objc.autorelease_pool():
    commands = GPU.newCommandQueue().commandBuffer()
    commit_one_thread(commands, commands.computeCommandEncoder(), source_of("int a = x[0]; x[0] = a % 3;"), {})
    commands.waitUntilCompleted()
"""


@pytest.mark.parametrize(("dividend", "fails"), [(7, False), (-7, True)])
def test_a_remainder_takes_no_negative_operand(dividend, fails):
    done = subprocess.run([sys.executable, "-c", REMAINDER.format(dividend)], capture_output=True, text=True)
    assert bool(done.returncode) == ("% has a negative operand" in done.stderr) == fails, done.stderr


def new_buffer(gpu=GPU, options=0):
    return gpu.newBufferWithLength_options_(16, options)


MISUSES = {
    "no buffer slot 31": lambda c, e: e.setBuffer_offset_atIndex_(new_buffer(), 0, 31),
    "outside its buffer": lambda c, e: e.setBuffer_offset_atIndex_(new_buffer(), 16, 0),
    "another GPU": lambda c, e: e.setBuffer_offset_atIndex_(new_buffer(OTHER_GPU), 0, 0),
    "no NSUInteger": lambda c, e: e.setBuffer_offset_atIndex_(new_buffer(), -4, 0),
    "takes 3 arguments": lambda c, e: e.setBuffer_offset_atIndex_(new_buffer(), 0),
    "smaller than 4 kilobytes": lambda c, e: e.setBytes_length_atIndex_(bytes(4096), 4096, 0),
    "fewer bytes": lambda c, e: e.setBytes_length_atIndex_(bytes(4), 8, 0),
    "missing buffer binding": lambda c, e: e.dispatchThreadgroups_threadsPerThreadgroup_(ONE, ONE),
    "too many threads": lambda c, e: e.dispatchThreadgroups_threadsPerThreadgroup_(ONE, (65, 1, 1)),
    "dispatch is empty": lambda c, e: e.dispatchThreadgroups_threadsPerThreadgroup_((0, 1, 1), ONE),
    "exceeds 32 bits": lambda c, e: e.dispatchThreadgroups_threadsPerThreadgroup_((1 << 26, 1, 1), (64, 1, 1)),
    "open encoder": lambda c, e: c.commit(),
    "already encoding": lambda c, e: c.blitCommandEncoder(),
    "uncommitted work hangs": lambda c, e: c.waitUntilCompleted(),
    "has ended": lambda c, e: (e.endEncoding(), e.endEncoding()),
    "cannot have 0 bytes": lambda c, e: GPU.newBufferWithLength_options_(0, 0),
    "more bytes are asked for": lambda c, e: new_buffer().contents().as_buffer(17),
    "private buffer": lambda c, e: new_buffer(options=Metal.MTLResourceStorageModePrivate).contents(),
}


@pytest.mark.parametrize("complaint", MISUSES)
def test_a_misuse_is_a_fault(commands, encoder, complaint):
    encoder.setComputePipelineState_(pipeline_of(HALVE)[0])
    with pytest.raises(objc.Fault, match=complaint):
        MISUSES[complaint](commands, encoder)


def test_a_struct_has_its_size_and_addresses_only_of_what_is_in_use(encoder):
    source = f"{PRELUDE}struct S {{ device float* x; }};\nkernel void f(constant S& s [[buffer(0)]])\n{{\n}}\n"
    buffer = new_buffer()
    encoder.setComputePipelineState_(pipeline_of(source)[0])
    address = struct.pack("Q", buffer.gpuAddress())

    def refuses(data, complaint):
        encoder.setBytes_length_atIndex_(data, len(data), 0)
        with pytest.raises(objc.Fault, match=complaint):
            encoder.dispatchThreadgroups_threadsPerThreadgroup_(ONE, ONE)

    refuses(address[:4], "struct of 8 bytes is given 4")
    refuses(address, "no resource that the encoder uses")
    encoder.useResource_usage_(buffer, Metal.MTLResourceUsageRead)
    refuses(address, "only for reading")


def test_untracked_buffers_need_a_fence():
    queue, buffer = GPU.newCommandQueue(), new_buffer(options=Metal.MTLResourceHazardTrackingModeUntracked)

    def copy(size):
        commands = queue.commandBuffer()
        encoder = commands.blitCommandEncoder()
        try:
            encoder.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(buffer, 0, buffer, 8, size)
        finally:
            encoder.endEncoding()
        commands.commit()

    copy(4)
    for size, complaint in ((4, "race"), (3, "whole words"), (12, "exceeds")):
        with pytest.raises(objc.Fault, match=complaint):
            copy(size)


def test_a_freed_object_cannot_be_named():
    identity = objc.pyobjc_id(Metal.MTLCompileOptions.alloc().init())
    with pytest.raises(objc.Fault, match="has been freed"):
        objc.objc_object(c_void_p=ctypes.c_void_p(identity))


OWNING = "objc.registerMetaDataForSelector(b'NSObject', b'%s', {'retval': {'already_retained': True}})"
OWN_BUFFERS = OWNING % "newBufferWithLength:options:"
READ = "gpu.newBufferWithLength_options_(256, 0).contents().as_buffer(256)[0]"


@pytest.mark.parametrize(
    ("script", "status", "output"),
    [
        (f"{READ}; print(gpu.currentAllocatedSize())", 0, "256"),
        (f"{OWN_BUFFERS}; {READ}", -signal.SIGSEGV, ""),
        (f"{READ}; {OWN_BUFFERS}; {READ}; print(gpu.currentAllocatedSize())", 0, "512"),
        ("gpu.newCommandQueue().commandBuffer()", 1, "no pool in place"),
        (
            "with objc.autorelease_pool(): gpu.newCommandQueue().commandBuffer().blitCommandEncoder()",
            -signal.SIGABRT,
            "endEncoding",
        ),
    ],
    ids=["leak", "use_after_free", "registered_too_late", "no_pool", "open_encoder"],
)
def test_lifetimes(script, status, output):
    script = f"import objc, Metal; gpu = Metal.MTLCopyAllDevices()[0]\n{script}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == status and output in done.stdout + done.stderr
