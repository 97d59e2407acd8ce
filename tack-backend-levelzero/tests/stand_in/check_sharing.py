"""Memory that is shared with another library, which works as SYCL does: in the default context, on its own queue."""

import gc
import weakref
from ctypes import c_void_p

import numpy as np
import pytest

import tack
from tack.ir import i32
from tack.runtime import dlpack
from tack.runtime.layout import layout_of
from tack_backend_levelzero.level_zero import api
from tack_backend_levelzero.level_zero.loader import created, listed, ze

ONE_API, LENGTH = 14, 100


class Library:
    """Queues copies that it never waits for by itself."""

    def __init__(self, index=0):
        (driver,) = listed(c_void_p, ze.zeDriverGet)
        self.context, self.device = (
            ze.zeDriverGetDefaultContext(driver),
            listed(c_void_p, ze.zeDeviceGet, driver)[index],
        )
        description = api.QueueDescription(flags=api.ZE_COMMAND_QUEUE_FLAG_IN_ORDER)
        self._list = created(ze.zeCommandListCreateImmediate, self.context, self.device, description)

    def copy(self, destination, source):
        ze.zeCommandListAppendMemoryCopy(self._list, destination, source, 4 * LENGTH, None, 0, None)

    def wait(self):
        ze.zeDeviceSynchronize(self.device)


class Tensor:
    """An array of the library's, which says that it lies on the first GPU."""

    def __init__(self, library):
        self.address = created(
            ze.zeMemAllocDevice, library.context, api.DeviceAllocation(), 4 * LENGTH, 0, library.device
        )

    def __dlpack_device__(self):
        return ONE_API, 0

    def __dlpack__(self, stream=None, max_version=None):
        assert stream is None
        return dlpack.export_array(layout_of(i32, (LENGTH,)), self.address, True, self, (ONE_API, 0), max_version)


@tack.kernel
def double(x):
    for i in range(len(x)):
        x[i] *= 2


def test_a_kernel_runs_between_the_librarys_earlier_and_later_work():
    library, values, result = Library(), np.arange(LENGTH, dtype=np.int32), np.zeros(LENGTH, np.int32)
    tensor = Tensor(library)
    library.copy(tensor.address, values.ctypes.data)
    double(tensor)
    library.copy(result.ctypes.data, tensor.address)
    library.wait()
    np.testing.assert_array_equal(result, 2 * values)


def test_an_imported_array_holds_its_owner_until_it_is_dropped():
    tensor = Tensor(Library())
    array, owner = tack.from_dlpack(tensor), weakref.ref(tensor)
    del tensor
    gc.collect()
    assert owner() is not None
    del array
    gc.collect()
    assert owner() is None


def test_exported_memory_is_ready_and_is_not_reused_while_the_library_reads_it():
    library, result = Library(), np.zeros(LENGTH, np.int32)
    x = tack.full(LENGTH, 21, i32, device="level_zero")
    double(x)
    imported = dlpack.import_array(x, None)
    library.copy(result.ctypes.data, imported.address)
    del x, imported
    assert tack.full(LENGTH, -1, i32, device="level_zero").numpy()[0] == -1
    library.wait()
    assert set(result.tolist()) == {42}


def test_another_gpus_memory_is_refused():
    with pytest.raises(ValueError, match="that level_zero:0 can use"):
        double(Tensor(Library(1)))
