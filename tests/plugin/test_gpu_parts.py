"""What GPU backends share, over a pretend driver whose queue runs as late as it can."""

import contextlib
import ctypes
import threading

import numpy as np
import pytest

from tack import f32, i8
from tack.ir import Target
from tack.plugin import ArgumentLayout, Buffer, ForkGuard, Parameter, staging
from tack.plugin.gpu import PooledDevice, refuse_options

pytestmark = pytest.mark.quick


class Pretend(PooledDevice):
    upload = download = None

    def __init__(self, **limits):
        super().__init__(1, "Pretend", Target("pretend", "any"), ForkGuard("pretend"), **limits)
        self.events = []

    def create_block(self, size):
        self.events.append("create")
        return Buffer(256, size)

    def destroy_block(self, block):
        self.events.append("destroy")

    def synchronize(self):
        self.events.append("wait")


def test_an_allocation_beyond_the_limits_never_reaches_the_driver():
    device = Pretend(memory=8192, largest=4096)
    with pytest.raises(MemoryError, match=r"pretend:1 has no room for 5,000 bytes of its 8,192 \(4,096 in one piece\)"):
        device.allocate(5000)
    assert "create" not in device.events
    assert device.allocate(4096).size == 4096


def test_an_allocation_at_an_odd_limit_is_not_rounded_past_it():
    assert Pretend(memory=1 << 20, largest=5000).allocate(5000).size == 5000


def test_a_block_that_another_library_holds_is_destroyed_with_no_wait():
    device = Pretend(memory=1 << 20)
    buffer = device.allocate(100)
    buffer.used_elsewhere = buffer.owner.used_elsewhere = True
    del buffer
    assert device.events == ["create", "destroy"]


def test_code_is_shared_while_it_is_held():
    class Code:
        pass

    device, loads = Pretend(memory=1), []

    def load():
        loads.append(1)
        return Code()

    code = device.loaded(b"a", load)
    assert device.loaded(b"a", load) is code and device.loaded(b"b", load) is not code
    del code
    device.loaded(b"a", load)
    assert len(loads) == 3


def test_unknown_figures_leave_the_default_speeds():
    device = Pretend(memory=1)
    device.estimate_speeds(1000, 0, 256, 1_000_000)
    assert (device.operations_per_second, device.memory_bytes_per_second) == (Pretend.operations_per_second, 64e9)


def test_only_known_options_pass():
    refuse_options("pretend", {"narrow": True}, "narrow")
    with pytest.raises(TypeError, match="the pretend device takes only narrow, but got wide"):
        refuse_options("pretend", {"narrow": True, "wide": True}, "narrow")


def test_a_forked_child_frees_nothing():
    guard, freed = ForkGuard("pretend"), []
    guard.when_dropped(Buffer(0, 0), freed.append, "parent")
    guard.inherited = True
    guard.when_dropped(Buffer(0, 0), freed.append, "child")
    assert freed == ["parent"]


def test_a_frames_pointers_lead_to_the_packed_arguments():
    layout = ArgumentLayout([Parameter(i8), Parameter(f32)])
    memory, pointers = layout.new_frame()
    ctypes.memmove(memory, layout.pack([-3, 1e300]), layout.struct.size)
    assert ctypes.c_int8.from_address(pointers[0]).value == -3
    assert ctypes.c_float.from_address(pointers[1]).value == np.inf


class LateCopies:
    def __init__(self, lockable):
        self.lockable, self.pages, self.queue, self.lock = lockable, [], [], threading.Lock()

    def lock_pages(self, size):
        if len(self.pages) == self.lockable:
            raise MemoryError
        self.pages.append(np.empty(size, np.uint8))
        return self.pages[-1].ctypes.data

    def upload(self, to, source, size):
        self.wait_for(None)
        ctypes.memmove(*(end if isinstance(end, int) else end.ctypes.data for end in (to, source)), size)

    def queue_upload(self, to, source, size, event):
        with self.lock:
            self.queue.append((to, source, size))

    download, queue_download = upload, queue_upload

    def new_event(self):
        return None

    def wait_for(self, event):
        with self.lock:
            while self.queue:
                ctypes.memmove(*self.queue.pop(0))


@pytest.mark.parametrize("lockable", [0, 1, 3, 99])
@pytest.mark.parametrize("size", [1, 4096, 4097, 50_001])
def test_copies_arrive_whole_however_little_memory_can_be_locked(monkeypatch, size, lockable):
    for name, value in {"CHUNK_BYTES": 1000, "LEAST_STAGED_BYTES": 10_000, "THREADS": 4}.items():
        monkeypatch.setattr(staging, name, value)
    calls = LateCopies(lockable)
    copier, device = staging.Copier(calls, contextlib.nullcontext()), np.zeros(size + 2, np.uint8)
    data = np.random.default_rng(size).integers(1, 256, size, np.uint8)
    sent, got = data.copy(), np.zeros_like(data)
    copier.upload(device.ctypes.data + 1, sent)
    sent[:] = 0
    copier.download(device.ctypes.data + 1, got)
    np.testing.assert_array_equal(got, data)
    assert device[0] == device[-1] == 0


def test_a_failure_in_a_copying_thread_reaches_the_caller(monkeypatch):
    for name, value in {"LEAST_STAGED_BYTES": 1, "THREADS": 2}.items():
        monkeypatch.setattr(staging, name, value)
    calls = LateCopies(2)
    calls.queue_upload = lambda *arguments: 1 / 0
    with pytest.raises(ZeroDivisionError):
        staging.Copier(calls, contextlib.nullcontext()).upload(0, np.zeros(8, np.uint8))
