"""The test driver is strict: each misuse that a real one might punish is refused. It follows version 1.3 here."""

import ctypes
import threading
from contextlib import contextmanager
from ctypes import c_void_p

import numpy as np
import pytest

import tack
from tack_backend_levelzero.level_zero import api, compiler
from tack_backend_levelzero.level_zero.loader import created, library, ze
from tack_backend_levelzero.level_zero.queue import Queue
from tack_backend_levelzero.level_zero.target import named_target

NO_EVENTS = (None, 0, None)
SOURCE = """
typedef struct { int factor; char term; } Step;
__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void advance(__global int* x, Step step) {
    *x = *x * step.factor + step.term;
}
"""


@pytest.fixture(scope="module")
def spirv():
    return compiler.spirv(tack.device("level_zero").target, SOURCE)


@pytest.fixture
def refused(capfd):
    """Gives a context in which the driver must refuse a call, and say why."""

    @contextmanager
    def expecting(reason):
        with pytest.raises((RuntimeError, MemoryError)):
            yield
        assert reason in capfd.readouterr().err

    return expecting


class Bench:
    """A command list of its own, with one kernel and one number."""

    def __init__(self, spirv):
        self.queue = Queue(tack.device("level_zero").adapter)
        self.place = self.queue.context, self.queue.device
        self.module = self.load(spirv)
        self.kernel = created(ze.zeKernelCreate, self.module, api.KernelDescription(pKernelName=b"advance"))
        ze.zeKernelSetGroupSize(self.kernel, 1, 1, 1)
        self.address = self.allocate(4)
        self.number = ctypes.c_int.from_address(self.address)
        self.number.value = 1

    def load(self, spirv):
        module, description = c_void_p(), api.ModuleDescription(inputSize=len(spirv), pInputModule=spirv)
        ze.zeModuleCreate(*self.place, description, ctypes.byref(module), None)
        return module

    def allocate(self, size, device=None, relaxed=None):
        description = api.DeviceAllocation(pNext=relaxed and ctypes.addressof(relaxed))
        return created(ze.zeMemAllocDevice, self.queue.context, description, size, 0, device or self.queue.device)

    def point_at(self, address):
        ze.zeKernelSetArgumentValue(self.kernel, 0, 8, ctypes.byref(c_void_p(address)))

    def launch(self, groups_along_y=1):
        groups = api.GroupCount(groupCountX=1, groupCountY=groups_along_y, groupCountZ=1)
        ze.zeCommandListAppendLaunchKernel(self.queue.handle, self.kernel, groups, *NO_EVENTS)

    def advance(self, factor, term):
        self.point_at(self.address)
        ze.zeKernelSetArgumentValue(self.kernel, 1, 8, np.array([factor, term], np.int32).tobytes())
        self.launch()

    def copy(self, destination, source, size):
        ze.zeCommandListAppendMemoryCopy(self.queue.handle, destination, source, size, *NO_EVENTS)

    def wait(self):
        event = self.queue.new_event()
        self.queue.record(event)
        event.wait()


@pytest.fixture
def bench(spirv):
    return Bench(spirv)


def test_work_waits_for_the_host_and_only_a_barrier_orders_it(bench):
    bench.advance(2, 0)
    bench.advance(1, 3)
    assert bench.number.value == 1
    bench.wait()
    assert bench.number.value == (1 + 3) * 2
    bench.advance(2, 0)
    ze.zeCommandListAppendBarrier(bench.queue.handle, *NO_EVENTS)
    bench.advance(1, 3)
    bench.wait()
    assert bench.number.value == 8 * 2 + 3


def test_a_copy_reads_the_hosts_memory_only_when_it_runs(bench):
    source = np.array([5], np.int32)
    bench.copy(bench.address, source.ctypes.data, 4)
    source[0] = 6
    bench.wait()
    assert bench.number.value == 6


def test_nothing_in_use_can_be_destroyed(bench, refused):
    bench.advance(1, 1)
    with refused("memory is freed while a queued command uses it"):
        ze.zeMemFree(bench.queue.context, bench.address)
    with refused("destroyed while it is in use"):
        ze.zeKernelDestroy(bench.kernel)
    bench.wait()
    with refused("destroyed while it is in use"):
        ze.zeModuleDestroy(bench.module)


def test_nothing_destroyed_can_be_used(bench, refused):
    bench.advance(1, 1)
    bench.wait()
    ze.zeMemFree(bench.queue.context, bench.address)
    with refused("an argument was freed after it was set"):
        bench.launch()
    with refused("points to no allocation"):
        bench.point_at(bench.address)
    with refused("used after it was freed"):
        bench.copy(bench.allocate(4), bench.address, 4)
    ze.zeKernelDestroy(bench.kernel)
    with refused("a handle was destroyed"):
        bench.launch()


def test_wrong_sizes_are_refused(bench, refused):
    with refused("before an argument is set"):
        bench.launch()
    with refused("an argument's size is wrong"):
        ze.zeKernelSetArgumentValue(bench.kernel, 1, 5, bytes(5))
    with refused("no such argument"):
        ze.zeKernelSetArgumentValue(bench.kernel, 2, 8, bytes(8))
    with refused("past the end of an allocation"):
        bench.copy(bench.address, bench.allocate(8), 5)
    with refused("not the one that its kernel requires"):
        ze.zeKernelSetGroupSize(bench.kernel, 2, 1, 1)
    with refused("stype is wrong"):
        ze.zeDeviceGetProperties(bench.queue.device, api.DeviceProperties.from_buffer(bytearray(1000)))


def test_limits_are_enforced(bench, refused):
    bench.advance(1, 1)
    with refused("a grid is empty or too large"):
        bench.launch(65536)
    with refused("an allocation is too large"):
        bench.allocate(2**32 + 1)
    large = bench.allocate(2**32 + 1, relaxed=api.RelaxedLimits(flags=1))
    with refused("32-bit offsets"):
        bench.point_at(large)
    bench.point_at(bench.allocate(4, tack.device("level_zero:1").adapter.handle))
    with refused("another GPU"):
        bench.launch()
    with refused("too old for order"):
        created(ze.zeCommandListCreateImmediate, *bench.place, api.QueueDescription(flags=2))


@pytest.mark.parametrize("body", ["x[0] = (double)x[1] / x[2];", "__local int t[16385]; t[x[0]] = 1; x[1] = t[x[2]];"])
def test_a_module_that_needs_more_than_the_gpu_has_is_refused(bench, body):
    spirv = compiler.spirv(named_target("pvc", False), f"__kernel void f(__global int* x) {{ {body} }}")
    with pytest.raises(RuntimeError, match="MODULE_BUILD_FAILURE"):
        bench.load(spirv)


def test_an_event_must_be_queued_before_a_wait_and_reset_before_another_use(bench, refused):
    event = bench.queue.new_event()
    with refused("nothing will signal"):
        ze.zeEventHostSynchronize(event.handle, 2**64 - 1)
    bench.queue.record(event)
    with refused("reset before it is signalled"):
        ze.zeEventHostReset(event.handle)
    with refused("used again before it is reset"):
        bench.queue.record(event)


def test_two_threads_may_not_append_at_once(bench, capfd):
    statuses = set()

    def append():
        for _ in range(200_000):
            statuses.add(library().zeCommandListAppendBarrier(bench.queue.handle, *NO_EVENTS))
            if len(statuses) > 1:
                return

    threads = [threading.Thread(target=append) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert "two threads use one handle at once" in capfd.readouterr().err


def test_the_validation_layer_is_in_the_way(bench, capfd):
    with pytest.raises(RuntimeError, match="INVALID_ENUMERATION"):
        created(ze.zeCommandListCreateImmediate, *bench.place, api.QueueDescription(mode=3))
    assert capfd.readouterr().err == ""
