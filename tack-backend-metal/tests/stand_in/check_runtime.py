"""What only the stand-in can show of the runtime: its selectors, its calls, and how it meets failures."""

import ast
import dis
import itertools
import re
import subprocess
import sys
from pathlib import Path

import Metal
import numpy as np
import objc
import pytest
from pyobjc_metadata import METADATA, PLAIN_SELECTORS

import tack
from tack_backend_metal import framework, launcher, queue, target
from tack_backend_metal.device import find_devices

NODES = [
    node for path in Path(framework.__file__).parent.glob("*.py") for node in ast.walk(ast.parse(path.read_text()))
]
RECEIVERS = {"gpu", "handle", "encoder", "commands", "options", "descriptor", "error", "_queue"}
#: The backend's own methods and Python's, on things that have one of those names too.
NOT_MESSAGES = {"copy", "wait", "items"}


def messages():
    """Yield the name and the count of arguments of each call in the backend that may be to an Objective-C object."""
    for node in NODES:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            name, receiver = node.func.attr, ast.unparse(node.func.value).rpartition(".")[2]
            is_spelt_so = re.search(r"[a-z][A-Z]|[a-z]_$", name) and receiver not in ("objc", "Metal", "pythonapi")
            if (is_spelt_so or receiver in RECEIVERS) and name not in NOT_MESSAGES and name[0].islower():
                yield name, len(node.args)


def test_pyobjc_knows_every_selector():
    sent = {(name.replace("_", ":"), count) for name, count in messages()}
    assert {("commit", 0), ("setBytes:length:atIndex:", 3), ("supportsFamily:", 1)} < sent
    assert {selector for selector, _ in sent} - METADATA.selectors.keys() <= PLAIN_SELECTORS
    assert [selector for selector, count in sent if selector.count(":") != count] == []


def test_pyobjc_knows_every_constant():
    names = {node.attr for node in NODES if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "Metal"}
    names |= {*target.COMPILE_OPTIONS.values(), *target.FAMILIES.values()}
    classes = {"MTLCompileOptions", "MTLTextureDescriptor"}
    assert names - METADATA.constants.keys() - METADATA.functions.keys() == classes


def test_every_new_result_is_registered_as_pyobjc_itself_now_does():
    selectors = {name.replace("_", ":") for name, _ in messages() if name.startswith("new")}
    assert selectors == set(map(bytes.decode, framework.OWNING_SELECTORS))
    for selector, arguments in framework.OWNING_SELECTORS.items():
        known = METADATA.selectors[selector.decode()]
        pointers = {place: each for place, each in known.get("arguments", {}).items() if each["type"].startswith(b"^")}
        assert known["retval"]["already_retained"] and arguments == pointers


@tack.kernel
def add(x, amount):
    for i in range(len(x)):
        x[i] += amount


@pytest.fixture
def gpu():
    """A device of its own, which a test may break."""
    with find_devices(target.Settings())[0] as device:
        yield device


def test_the_low_power_gpu_comes_last():
    assert [tack.device(f"metal:{index}").gpu.isLowPower() for index in range(2)] == [False, True]


def test_a_repeated_launch_takes_two_calls_and_shares_a_command_buffer(gpu, monkeypatch):
    monkeypatch.setattr(queue, "LINGER_SECONDS", 3600)
    x = tack.array(np.zeros(9, np.int32))
    add(x, 0)
    gpu.synchronize()
    objc.SENT.clear()
    for _ in range(3 * queue.BATCH_LENGTH):
        add(x, 1)
    often = {selector for selector, count in objc.SENT.items() if count > 3}
    assert often == {"setBytes:length:atIndex:", "dispatchThreadgroups:threadsPerThreadgroup:"}
    assert objc.SENT["commit"] == 3
    tack.array(np.zeros(99_999, np.int32))
    assert objc.SENT["waitUntilCompleted"] == 0
    assert x.numpy().tolist() == [3 * queue.BATCH_LENGTH] * 9 and not objc.LEAKED


def test_the_host_runs_only_so_far_ahead(gpu):
    x = tack.zeros(9, tack.i32)
    for _ in range(2 * queue.BATCH_LENGTH * queue.MOST_RUNNING):
        add(x, 1)
    assert 0 < len(gpu.queue._queue.native.committed) <= queue.MOST_RUNNING


def test_a_failed_command_buffer_is_reported_from_then_on(gpu):
    x = tack.zeros(9, tack.i32)
    gpu.gpu.native.failure = "Caused GPU Address Fault Error"
    add(x, 1)
    for use in (x.numpy, lambda: add(x, 1), gpu.synchronize):
        with pytest.raises(RuntimeError, match=r"Address Fault.*TACK_DEBUG=1"):
            use()


def interrupted(number, work):
    """Run some work, with Ctrl-C as one of the runtime's calls returns. Tell whether there were so many."""
    calls = itertools.count()

    def enter(frame, event, argument):
        previous = None

        def step(frame, event, argument):
            nonlocal previous
            if event == "opcode":
                if previous == "CALL" and next(calls) == number:
                    raise KeyboardInterrupt
                previous = dis.opname[frame.f_code.co_code[frame.f_lasti]]
            return step

        frame.f_trace_opcodes = True
        return step if frame.f_code.co_filename in (queue.__file__, launcher.__file__) else None

    tracer = sys.gettrace()
    # Python 3.12 reports opcodes only if some frame has asked for them by now.
    sys._getframe().f_trace_opcodes = True
    sys.settrace(enter)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(tracer)
    return False


def test_ctrl_c_anywhere_leaves_the_device_working(gpu, monkeypatch):
    monkeypatch.setattr(queue, "LINGER_SECONDS", 3600)
    x, y = tack.zeros(9, tack.i32), tack.zeros(9, tack.i32)
    texture = tack.texture3d(tack.ones((2, 2, 2)))
    add(x, 1)

    def work():
        add(y, 1)
        add(x, 1)
        texture.update()
        gpu.synchronize()

    work()
    for number in itertools.count():
        before = y[0]
        if not interrupted(number, work):
            break
        add(y, 10)
        assert y[0] - before in (10, 11)
    assert number > 50


ENDINGS = """
import os, sys, warnings, tack
from tack_backend_metal import queue
warnings.simplefilter("ignore", DeprecationWarning)
queue.LINGER_SECONDS = 3600
x, texture = tack.zeros(9, device="metal"), tack.texture3d(tack.ones((2, 2, 2), device="metal"))
x.fill(1)
assert x.device.queue._open
if os.fork():
    sys.exit(os.wait()[1])
"""


def test_a_process_and_its_child_may_end_with_an_open_batch():
    done = subprocess.run([sys.executable, "-c", ENDINGS], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_old_macos_is_told_to_update(monkeypatch):
    monkeypatch.setenv("METAL_STAND_IN_MACOS", "12.7")
    done = subprocess.run([sys.executable, "-m", "tack", "conformance", "metal"], capture_output=True, text=True)
    assert "Update macOS to 13" in done.stdout + done.stderr


def test_a_compilers_complaint_is_passed_on(gpu, monkeypatch):
    monkeypatch.setitem(target.DIALECT.spellings, "add:f32", "nonsense($a)")
    with pytest.raises(RuntimeError, match=r"(?s)could not compile the kernel 'add'.*undeclared identifier 'nonsense'"):
        tack.kernel(add.py_func)(np.zeros(9, np.float32), 1.0)


def test_a_pipeline_that_allows_fewer_threads_is_refused(gpu, monkeypatch):
    monkeypatch.setattr(gpu.gpu.native, "most_threads_of_a_pipeline", 32)
    with pytest.raises(tack.UnsupportedError, match="at most 32 threads"):
        add(np.zeros(9, np.int32), 1)


def test_a_narrower_simd_group_is_refused(gpu, monkeypatch):
    monkeypatch.setattr(gpu.gpu.native, "simd_width", 16)
    with pytest.raises(RuntimeError, match="runs 16 threads together"):
        add(np.zeros(9, np.int32), 1)


def test_a_buffer_that_cannot_be_shared_is_refused(gpu):
    other = tack.device("metal:1").gpu
    for owner, length, options, complaint in (
        (other, 8, 0, "another GPU"),
        (gpu.gpu, 7, 0, "no multiple of 4"),
        (gpu.gpu, 8, Metal.MTLResourceStorageModeManaged, "neither shared nor private"),
    ):
        buffer = owner.newBufferWithLength_options_(length, options)
        with pytest.raises(ValueError, match=complaint):
            gpu.adopt_handle(objc.pyobjc_id(buffer), None)
