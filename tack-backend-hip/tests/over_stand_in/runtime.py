"""The backend when the runtime fails, which only a stand-in does on request. `test_without_gpu.py` runs these."""

import gc

import numpy as np
import pytest

import tack
from tack_backend_hip.bindings import library
from tack_backend_hip.driver import checked, hip

Error = hip.hipError_t


def plan_failure(name, error):
    library("amdhip64").stand_in_plan_failure(name.encode(), int(error))


def add(x, amount):
    for i in range(len(x)):
        x[i] += amount


def test_a_devices_properties_make_its_target():
    first, second = tack.device("hip:0"), tack.device("hip:1")
    assert (first.name, first.memory_bytes, first.target.options["target_id"]) == (
        "Stand-in GPU",
        1 << 30,
        "gfx942:sramecc+:xnack-",
    )
    assert (first.target.grid.subgroup_size, second.target.grid.subgroup_size) == (64, 32)
    assert (second.target.grid.resident_threads, second.target.grid.shared_bytes) == (2 * 2560, 65536)


@pytest.mark.parametrize("device", ["hip:0", "hip:1"])
@pytest.mark.parametrize("call", ["hipMalloc", "hipModuleLoadData", "hipModuleGetFunction", "hipModuleLaunchKernel"])
def test_running_out_of_memory_once_is_survived_and_leaves_no_error(call, device):
    x = tack.array([1, 2], device=device)
    x.device.pool.release()
    gc.collect()
    plan_failure(call, Error.hipErrorOutOfMemory)
    y = tack.array([1, 2], device=device)
    tack.kernel(add)(y, 3)
    assert y.numpy().tolist() == [4, 5]
    assert hip.hipGetLastError() == (Error.hipSuccess,)
    assert not library("amdhip64").stand_in_planned_failures()


def test_a_launch_that_fails_raises_and_the_next_one_works():
    kernel, x = tack.kernel(add), tack.array([1, 2], device="hip")
    kernel(x, 1)
    plan_failure("hipModuleLaunchKernel", Error.hipErrorInvalidValue)
    with pytest.raises(RuntimeError, match="the HIP runtime failed with hipErrorInvalidValue"):
        kernel(x, 10)
    kernel(x, 1)
    assert x.numpy().tolist() == [3, 4]


def test_a_kernels_fault_points_to_debug_mode():
    x = tack.zeros(1, device="hip")
    plan_failure("hipStreamSynchronize", Error.hipErrorIllegalAddress)
    with pytest.raises(RuntimeError, match=r"hipErrorIllegalAddress.*TACK_DEBUG=1"):
        x.device.synchronize()


def test_a_large_copy_survives_a_system_that_locks_no_memory():
    data = np.arange(9 << 20, dtype=np.int32)
    plan_failure("hipHostMalloc", Error.hipErrorOutOfMemory)
    np.testing.assert_array_equal(tack.array(data, device="hip:1").numpy(), data)


def free_bytes(device):
    gc.collect()
    device.pool.release()
    with device.context:
        return hip.hipMemGetInfo()[1]


@pytest.mark.parametrize("call", ["hipMalloc3DArray", "hipCreateTextureObject"])
def test_a_texture_that_the_runtime_does_not_support_is_sampled_by_software(call):
    device = tack.device("hip:1")
    before = free_bytes(device)
    plan_failure(call, Error.hipErrorNotSupported)
    assert tack.texture3d(np.ones((8, 8, 8)), device=device).image is None
    assert tack.texture3d(np.ones((8, 8, 8)), device=device).image is not None
    assert free_bytes(device) == before


def test_a_texture_beyond_the_samplers_limit_is_sampled_by_software():
    images = [tack.texture3d(np.ones((1, 1, width)), device="hip:1").image for width in (8192, 8193)]
    assert [image is None for image in images] == [False, True]


def test_a_dropped_kernel_is_unloaded_after_its_work():
    gc.collect()
    before, x = library("amdhip64").stand_in_modules(), tack.array([1.0, 2.0], tack.f64, device="hip")
    kernel = tack.kernel(add)
    kernel(x, 3.0)
    assert library("amdhip64").stand_in_modules() == before + 1
    del kernel
    gc.collect()
    assert library("amdhip64").stand_in_modules() == before
    checked(hip.hipStreamQuery(0))
    assert x.numpy().tolist() == [4, 5]
