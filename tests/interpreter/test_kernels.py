"""The mistakes in users' kernels that the interpreter finds, and other devices do not."""

import inspect

import numpy as np
import pytest

import tack
from tack.interpreter import ExecutionError


@pytest.fixture(params=[{}, {"grid": True}], ids=["full", "grid"], autouse=True)
def device(request):
    with tack.device("interpreter", **request.param) as opened:
        yield opened


def lines_marked(kernel):
    lines, first = inspect.getsourcelines(kernel.py_func)
    return [f"test_kernels.py:{first + number}" for number, line in enumerate(lines) if "# here" in line]


@tack.kernel(workgroup=8)
def lost_barrier(x):
    for i in range(len(x)):
        tile = tack.shared(tack.i64, 8)
        tile[tack.thread_id()] = 0
        tack.barrier()
        tile[tack.thread_id()] = x[i]  # here
        x[i] = tile[7 - tack.thread_id()]  # here


@tack.kernel(workgroup=8)
def lost_barrier_at_the_end_of_a_loop(x):
    for i in range(len(x)):
        tile = tack.shared(tack.i64, 8)
        for step in range(len(x)):
            tile[tack.thread_id()] = x[i] + step  # here
            tack.barrier()
            x[i] = tile[7 - tack.thread_id()]  # here


@tack.kernel(workgroup=8)
def lost_barrier_before_a_uniform_read(x):
    for i in range(len(x)):
        tile = tack.shared(tack.i64, 8)
        tile[tack.thread_id()] = 0
        tack.barrier()
        tile[tack.thread_id()] = x[i]  # here
        if tile[3] > 0:  # here
            tack.barrier()
            x[i] = 1


@tack.kernel(workgroup=8)
def colliding_stores(x):
    for i in range(len(x)):
        tile = tack.shared(tack.i64, 8)
        tile[x[i] % 2] = i  # here
        tack.barrier()
        x[i] = tile[0]


@pytest.mark.parametrize(
    "kernel", [lost_barrier, lost_barrier_at_the_end_of_a_loop, lost_barrier_before_a_uniform_read, colliding_stores]
)
def test_a_race_names_both_lines(kernel):
    with pytest.raises(ExecutionError, match=r"a race on element \d of the shared array 'tile'") as caught:
        kernel(np.arange(16))
    assert all(line in str(caught.value) for line in lines_marked(kernel))


@tack.kernel(workgroup=8)
def unwritten_by_a_partial_group(x):
    for i in range(len(x)):
        tile = tack.shared(tack.i64, 8)
        tile[tack.thread_id()] = x[i]
        tack.barrier()
        x[i] = tile[7 - tack.thread_id()]  # here


@tack.kernel
def unwritten_by_this_iteration(x):
    stack = tack.local_array(tack.i64, 100)
    for i in range(len(x)):
        if i == 0:
            stack[x[i]] = 1
        x[i] = stack[x[i] // 50]  # here


@tack.kernel
def unwritten_at_a_constant_index(x):
    for i in range(len(x)):
        pair = tack.local_array(tack.i64, 2)
        pair[0] = x[i]
        x[i] = pair[0] + pair[1]  # here


@pytest.mark.quick
@pytest.mark.parametrize("kernel", [unwritten_by_a_partial_group, unwritten_by_this_iteration])
def test_a_read_of_unwritten_scratch_names_its_line(kernel):
    with pytest.raises(ExecutionError, match=f"{lines_marked(kernel)[0]}: .* is read before anything has written it"):
        kernel(np.arange(12))


def test_an_array_that_other_devices_keep_in_registers_is_checked_too():
    with (
        tack.device("interpreter"),
        pytest.raises(ExecutionError, match=lines_marked(unwritten_at_a_constant_index)[0]),
    ):
        unwritten_at_a_constant_index(np.arange(12))


def test_threads_may_all_raise_one_flag():
    @tack.kernel(workgroup=8)
    def any_odd(x):
        for i in range(len(x)):
            flag = tack.shared(tack.i64, 1)
            flag[0] = 0
            tack.barrier()
            if x[i] % 2:
                flag[0] = 1
            tack.barrier()
            x[i] = flag[0]

    x = np.array([2] * 8 + [3, 4, 5])
    any_odd(x)
    assert x.tolist() == [0] * 8 + [1] * 3


def test_an_index_out_of_bounds_is_an_error_outside_debug_mode(device):
    @tack.kernel
    def gather(x):
        total = 0
        for i in range(len(x)):
            total += x[x[i]]  # here
        return total

    with pytest.raises(ExecutionError if device.target.grid else IndexError, match=lines_marked(gather)[0]):
        gather(np.arange(1, 5))
