"""The interpreter on stages built by hand, which may hold the faults that a pass could make."""

import math
from contextlib import ExitStack

import numpy as np
import pytest

from tack import interpreter
from tack.interpreter import ExecutionError
from tack.ir import ArrayType, Block, Builder, Function, Location, Module, as_dtype, f32, i32, i64, parameter, verify
from tack.plugin.hooks import Entry, Parameter

EMPTY = Function("empty", Builder().block.freeze())


def at(line):
    return Location("user.py", line, 4, 9, "kernel", "    guilty()")


def run(body, *arrays, group=None, groups=(1, 1, 1), offset=0):
    """Run a stage on copies of the arrays in the device's memory, and copy them back."""
    (device,) = interpreter.tack_devices({"grid": True, "subgroup_size": 4} if group else {})
    dtypes = [as_dtype(array.dtype) for array in arrays]
    params = [parameter(f"a{number}", ArrayType(dtype), written=True) for number, dtype in enumerate(dtypes)]
    builder = Builder(params)
    builder.location = at(1)
    body(builder, *params)
    stage = Function("stage", builder.block.freeze(), group)
    module = Module("kernel", (stage,), EMPTY, EMPTY)
    verify(module, device.target)
    binary = interpreter.tack_compile(device.target, interpreter.tack_codegen(device.target, module))
    entry = Entry("kernel", "stage", tuple(Parameter(dtype, True, True) for dtype in dtypes), group)
    buffers = [device.allocate(array.nbytes) for array in arrays]
    for buffer, array in zip(buffers, arrays, strict=True):
        device.upload(buffer, 0, array.view(np.uint8))
    interpreter.tack_launch(device, binary, entry)(*(groups if group else ()), *(b.pointer(offset) for b in buffers))
    for buffer, array in zip(buffers, arrays, strict=True):
        device.download(buffer, 0, array.view(np.uint8))
    return arrays[-1].tolist()


def shared(builder, size=8):
    return builder.emit("allocate", type=ArrayType(i32, 1, "shared"), shape=(size,), name="tile")


def thread(builder):
    return builder.emit("thread_id", axis=0)


@pytest.mark.parametrize("group", [None, (1, 1, 1)])
def test_offsets_may_be_negative(group):
    def body(builder, a):
        builder.emit("store", a, builder.const(-2, i32), builder.emit("load", a, builder.const(1, i64)))

    assert run(body, np.arange(4, dtype=np.float32), group=group, offset=8) == [3, 1, 2, 3]


def test_a_sum_is_as_accurate_as_a_pairwise_one():
    def body(builder, out):
        total = builder.emit("var", builder.const(-0.0, f32))
        block = Block((parameter("i", i64), parameter("j", i64)))
        builder.nest("parallel", [builder.const(300, i64), builder.const(1000, i64)], [block])
        with builder.into(block):
            builder.emit("reduce", total, builder.const(0.1, f32), operator="add")
        builder.emit("store", out, builder.const(0, i32), builder.emit("get", total))

    assert run(body, np.zeros(1, np.float32)) == [pytest.approx(30_000, rel=3e-7)]


def test_an_exact_op_that_wraps_is_a_fault():
    def body(builder, a):
        zero = builder.const(0, i32)
        value = builder.emit("load", a, zero)
        builder.emit("store", a, zero, builder.emit("add", value, value, exact=True))

    assert run(body, np.array([-(2**30)], np.int32)) == [-(2**31)]
    with pytest.raises(ExecutionError, match=r"user.py:1: 'add' of 1073741824 and 1073741824 is marked exact"):
        run(body, np.array([2**30], np.int32))


@pytest.mark.parametrize(
    ("code", "operands"),
    [("quot", (1, 0)), ("rem", (-(2**31), -1)), ("shl_unchecked", (1, 32)), ("shr_unchecked", (1, -1))],
)
def test_a_partial_op_outside_its_domain_is_a_fault(code, operands):
    with pytest.raises(ExecutionError, match=f"'{code}' of .* is undefined for i32"):
        run(lambda builder, a: builder.emit(code, *(builder.const(value, i32) for value in operands)), np.zeros(1))


def test_compare_and_swap_compares_bits():
    def body(builder, a):
        for index, expected in enumerate([math.nan, 0.0]):
            builder.emit(
                "atomic_cas", a, builder.const(index, i32), builder.const(expected, f32), builder.const(5, f32)
            )

    assert run(body, np.array([math.nan, -0.0], np.float32)) == [5, 0]


def reverse_through_shared_memory(barrier, depth=0):
    def body(builder, out):
        tile, place = shared(builder), thread(builder)
        with ExitStack() as nest:
            for _ in range(depth):
                nest.enter_context(builder.counted(builder.const(1, i32)))
            builder.emit("store", tile, place, builder.const(0, i32))
            builder.emit("barrier")
            builder.emit("store", tile, place, place)
            if barrier:
                builder.emit("barrier")
            builder.location = at(2)
            builder.emit("store", out, place, builder.emit("load", tile, builder.binary("xor", place, 7)))

    return run(body, np.zeros(8, np.int32), group=(8, 1, 1))


@pytest.mark.quick
@pytest.mark.parametrize("depth", [0, 25])
def test_threads_meet_at_barriers(depth):
    assert reverse_through_shared_memory(barrier=True, depth=depth) == [7, 6, 5, 4, 3, 2, 1, 0]


def test_a_lost_barrier_is_a_race_between_two_lines():
    with pytest.raises(ExecutionError, match=r"(?s)user.py:1: a race on element 4 of .*'tile'.*user.py:2.*guilty"):
        reverse_through_shared_memory(barrier=False)


def test_a_threads_own_read_hides_no_race():
    def body(builder, a):
        zero = builder.const(0, i32)
        builder.emit("load", a, zero)
        with builder.when(builder.binary("eq", thread(builder), 3)):
            builder.emit("store", a, zero, zero)

    with pytest.raises(ExecutionError, match="thread 3 of group 0 writes it, and thread 2 of group 0 reads it"):
        run(body, np.zeros(1, np.int32), group=(4, 1, 1))


def test_a_lost_update_of_global_memory_is_a_race():
    def body(builder, a):
        zero = builder.const(0, i32)
        builder.emit("store", a, zero, builder.binary("add", builder.emit("load", a, zero), 1))

    with pytest.raises(ExecutionError, match="a race on element 0 of 'a0'"):
        run(body, np.zeros(1, np.int32), group=(1, 1, 1), groups=(2, 1, 1))


def test_every_thread_of_every_group_runs_once():
    def body(builder, out):
        index = builder.const(0, i32)
        for axis, size in enumerate([2, 1, 3]):
            index = builder.binary("mul", index, builder.emit("group_count", axis=axis))
            index = builder.binary("add", index, builder.emit("group_id", axis=axis))
            index = builder.binary("add", builder.binary("mul", index, size), builder.emit("thread_id", axis=axis))
        builder.emit("atomic", out, index, builder.const(1, i32), operator="add")

    assert run(body, np.zeros(144, np.int32), group=(2, 1, 3), groups=(2, 3, 4)) == [1] * 144


@pytest.mark.parametrize("space", ["shared", "local"])
def test_a_read_of_unwritten_scratch_is_a_fault(space):
    def body(builder, out):
        array = builder.emit("allocate", type=ArrayType(i32, 1, space), shape=(2,))
        builder.emit("store", array, builder.const(0, i32), thread(builder))
        builder.emit("load", array, builder.const(1, i32))

    with pytest.raises(ExecutionError, match=f"user.py:1: element 1 of a {space} array is read before"):
        run(body, np.zeros(1), group=(1, 1, 1))


@pytest.mark.parametrize("index", [-1, 4])
def test_an_access_outside_a_buffer_is_a_fault(index):
    with pytest.raises(ExecutionError, match=f"element {index} of 'a0' is outside its memory"):
        run(lambda builder, a: builder.emit("load", a, builder.const(index, i32)), np.zeros(4), group=(1, 1, 1))


def test_a_barrier_that_some_threads_skip_is_a_fault():
    def body(builder, out):
        with builder.when(builder.binary("lt", thread(builder), 3)):
            builder.emit("barrier")

    with pytest.raises(ExecutionError, match="thread 3 of group 0 never reaches this barrier: it has ended"):
        run(body, np.zeros(1), group=(4, 1, 1))


def shuffle_in_the_first(count):
    def body(builder, out):
        place = thread(builder)
        with builder.when(builder.binary("lt", place, count)):
            builder.emit("store", out, place, builder.emit("shuffle_xor", place, mask=2))
        builder.emit("barrier")

    return run(body, np.zeros(12, np.int32), group=(12, 1, 1))


def test_sub_groups_shuffle_on_their_own():
    assert shuffle_in_the_first(8) == [2, 3, 0, 1, 6, 7, 4, 5, 0, 0, 0, 0]


def test_a_shuffle_needs_its_whole_sub_group():
    with pytest.raises(ExecutionError, match="thread 6 of group 0 never reaches this shuffle"):
        shuffle_in_the_first(6)


def test_wide_accesses_must_be_aligned():
    def body(builder, a):
        pack = builder.emit("load_wide", a, builder.const(0, i32), lanes=2)
        swapped = builder.emit("pack", *(builder.emit("lane", pack, lane=lane) for lane in (1, 0)))
        builder.emit("store_wide", a, builder.const(2, i32), swapped)

    assert run(body, np.arange(5, dtype=np.int32), group=(1, 1, 1)) == [0, 1, 1, 0, 4]
    with pytest.raises(ExecutionError, match="misaligned"):
        run(body, np.arange(5, dtype=np.int32), group=(1, 1, 1), offset=4)


@pytest.mark.parametrize(
    ("group", "groups"), [((1, 1, 1), (1, 65536, 1)), ((1, 1, 1), (0, 1, 1)), ((32, 33, 1), (1, 1, 1))]
)
def test_a_launch_must_keep_to_the_grids_limits(group, groups):
    with pytest.raises(ExecutionError, match=r"larger than|more than"):
        run(lambda builder, a: None, np.zeros(1), group=group, groups=groups)


def test_options_shape_the_target():
    assert interpreter.tack_target(None, {}).has("sin", f32)
    assert not interpreter.tack_target("minimal", {}).has("sin", f32)
    target = interpreter.tack_target("grid", {"without": ["shuffle_xor"], "max_group_size": 64, "dtypes": ["i32"]})
    assert (target.has("shuffle_xor"), target.grid.max_group_size, target.dtypes) == (False, 64, (i32,))
    with pytest.raises(TypeError, match="no option 'max_group_size'"):
        interpreter.tack_devices({"max_group_size": 64})
    with pytest.raises(ValueError, match="no architecture 'sm_90'"):
        interpreter.tack_target("sm_90", {})
