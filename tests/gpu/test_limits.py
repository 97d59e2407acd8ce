"""Kernels at the limits that a device's target reports."""

import numpy as np

import tack

VALUES = 96


def test_the_largest_group_runs_a_kernel_that_wants_many_registers(gpu):
    size = gpu.target.grid.max_group_size

    @tack.kernel(workgroup=size)
    def churn(x, out):
        for i in range(len(out)):
            held = tack.local_array(tack.i64, VALUES)
            for k in range(VALUES):
                held[k] = x[k, i]
            scale = tack.block_sum(held[0])
            total = 0
            for k in range(VALUES):
                total = total * scale + held[k]
            out[i] = total

    x, out = np.random.default_rng(0).integers(0, 100, (VALUES, size)), np.zeros(size, np.int64)
    churn(x, out)
    wanted = np.zeros_like(out)
    for row in x:
        wanted = wanted * x[0].sum() + row
    np.testing.assert_array_equal(out, wanted)


def test_a_group_may_use_all_the_shared_memory(gpu):
    length = gpu.target.grid.shared_bytes // 4

    @tack.kernel(workgroup=64)
    def reverse(out):
        for i in range(64):
            tile = tack.shared(tack.i32, length)
            for k in range(i, length, 64):
                tile[k] = k
            tack.barrier()
            for k in range(i, length, 64):
                out[k] = tile[length - 1 - k]

    out = np.zeros(length, np.int32)
    reverse(out)
    np.testing.assert_array_equal(out, np.arange(length)[::-1])
