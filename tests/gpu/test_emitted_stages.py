"""The emitters and the launchers, on grid stages that are built by hand."""

import math

import numpy as np
import pytest

from tack.ir import (
    FLOATS,
    NUMBERS,
    OPS,
    ArrayType,
    Builder,
    Function,
    Module,
    as_dtype,
    boolean,
    f32,
    f64,
    i8,
    i32,
    i64,
    meaning_of,
    parameter,
    u8,
    u32,
    verify,
)
from tack.plugin import Entry, Parameter
from tack.plugin.discovery import open_backend

EMPTY = Function("empty", Builder().block.freeze())


def run(device, body, arrays, scalars=(), group=(1, 1, 1), groups=(1, 1, 1), offset=0, name="stage"):
    """Run a stage on copies of the arrays in the device's memory, and copy them back."""
    described = [Parameter(as_dtype(array.dtype), True, True) for array in arrays]
    described += [Parameter(dtype) for dtype, _ in scalars]
    params = [parameter("a", ArrayType(p.dtype) if p.is_array else p.dtype, written=True) for p in described]
    builder = Builder(params)
    body(builder, *params)
    module = Module("kernel", (Function(name, builder.block.freeze(), group),), EMPTY, EMPTY)
    verify(module, device.target)
    hook, target = open_backend(device.type).hook, device.target
    binary = hook.tack_compile(target=target, source=hook.tack_codegen(target=target, module=module))
    launch = hook.tack_launch(device=device, binary=binary, entry=Entry("kernel", name, tuple(described), group))
    buffers = [device.allocate(array.nbytes) for array in arrays]
    for buffer, array in zip(buffers, arrays, strict=True):
        device.upload(buffer, 0, array.reshape(-1).view(np.uint8))
    launch(*groups, *(buffer.pointer(offset) for buffer in buffers), *(value for _, value in scalars))
    for buffer, array in zip(buffers, arrays, strict=True):
        device.download(buffer, 0, array.reshape(-1).view(np.uint8))


def edges(dtype):
    if not dtype.is_float:
        return np.array([dtype.min, dtype.max, dtype(-1), 0, 1], dtype.numpy_dtype)
    limits = np.finfo(dtype.numpy_dtype)
    special = [0.0, -0.0, 0.1, -1e7, 1e22, math.inf, -math.inf, math.nan]
    special += [limits.max, limits.min, limits.smallest_normal, -limits.smallest_subnormal]
    patterns = np.random.default_rng(0).integers(0, 256, 20 * dtype.itemsize, np.uint8).view(dtype.numpy_dtype)
    return np.concatenate([np.array(special, dtype.numpy_dtype), patterns[np.isfinite(patterns)]])


def put(builder, array, place, value):
    builder.emit("store", array, builder.const(place, i32), value)


def thread(builder):
    return builder.emit("thread_id", axis=0)


@pytest.mark.quick
def test_literals_keep_their_bits(gpu):
    wanted = [edges(dtype) for dtype in gpu.target.dtypes]
    got = [np.ones_like(values) for values in wanted]

    def body(builder, *arrays):
        for array, values in zip(arrays, wanted, strict=True):
            for place, value in enumerate(values):
                put(builder, array, place, builder.const(value, array.dtype))

    run(gpu, body, got)
    assert [array.tobytes() for array in got] == [array.tobytes() for array in wanted]


def test_literals_are_operands_of_their_own_type(gpu):
    """An overloaded function must not find a literal ambiguous, nor take it for an int."""
    cases = [
        (code, operands, result, [dtype(-3 if dtype.is_signed else 3 - place) for place, dtype in enumerate(operands)])
        for code, spec in OPS.items()
        for operands, result in spec.overloads
        if gpu.target.has(code, operands[0]) and not spec.ulps and not (spec.domain and operands[0].is_signed)
        if {*operands, result} <= {*gpu.target.dtypes}
    ]
    got = {dtype: np.zeros(len(cases), dtype.numpy_dtype) for dtype in gpu.target.dtypes}

    def body(builder, *arrays):
        for place, (code, operands, result, values) in enumerate(cases):
            value = builder.emit(code, *map(builder.const, values, operands), type=result)
            put(builder, arrays[gpu.target.dtypes.index(result)], place, value)

    run(gpu, body, list(got.values()))
    for place, (code, operands, result, values) in enumerate(cases):
        with np.errstate(all="ignore"):
            wanted = meaning_of(code, result, {})(*values)
        np.testing.assert_equal(got[result][place], wanted, f"{code} on {operands}")


def test_tables_give_their_last_entry_outside(gpu):
    tables = [edges(dtype) for dtype in gpu.target.dtypes]
    indices = np.array([-(2**32), -1, *range(40), 2**32], np.int64)
    got = [np.zeros(len(indices), values.dtype) for values in tables]

    def body(builder, index, *arrays):
        with builder.when(builder.binary("le", builder.const(0, i32), thread(builder))):
            for array, values in zip(arrays, tables, strict=True):
                at = builder.emit("load", index, thread(builder))
                entry = builder.emit("table", at, type=array.dtype, values=tuple(values.tolist()))
                builder.emit("store", array, thread(builder), entry)

    run(gpu, body, [indices, *got], group=(len(indices), 1, 1))
    for array, values in zip(got, tables, strict=True):
        assert array.tobytes() == values[np.where((indices >= 0) & (indices < len(values)), indices, -1)].tobytes()


def test_scalars_of_every_type_arrive(gpu):
    scalars = [(dtype, edges(dtype)[0].item()) for dtype in (i8, i64, *NUMBERS[:-2], u8)]
    scalars += [(f64, 0.1), (boolean, True), (f32, 0.1), (boolean, False), (f32, -1e300), (i8, -7)]
    scalars = [(dtype, value) for dtype, value in scalars if dtype in gpu.target.dtypes]
    got = [np.ones(1, dtype.numpy_dtype) for dtype, _ in scalars]

    def body(builder, *params):
        for array, value in zip(params, params[len(got) :], strict=False):
            put(builder, array, 0, value)

    run(gpu, body, got, scalars)
    assert [array[0] for array in got] == [dtype(value) for dtype, value in scalars]


def test_names_never_reach_the_source_as_they_are(gpu):
    names = ["int", "threadIdx", "__global__", "λ", "t0", "arguments", "a", "a_1", "x */ #error\n", "Z0", "_", ""]
    got = np.zeros(len(names), np.int32)

    def body(builder, out):
        cells = [builder.emit("var", builder.const(n, i32), name=name) for n, name in enumerate(names)]
        for place, cell in enumerate(cells):
            put(builder, out, place, builder.emit("get", cell))

    run(gpu, body, [got], name='<lambda> "ünï"')
    assert got.tolist() == list(range(len(names)))


def test_every_axis_counts_and_offsets_may_be_negative(gpu):
    group, groups = (4, 2, 3), (3, 5, 2)
    got = np.zeros(math.prod(group + groups), np.int32)

    def body(builder, out):
        place = builder.const(0, i32)
        for axis in range(3):
            count, position = (builder.emit(code, axis=axis) for code in ("group_count", "group_id"))
            place = builder.binary("add", builder.binary("mul", place, count), position)
            place = builder.binary(
                "add", builder.binary("mul", place, group[axis]), builder.emit("thread_id", axis=axis)
            )
        builder.emit("store", out, builder.binary("sub", place, 100), place)

    run(gpu, body, [got], group=group, groups=groups, offset=400)
    np.testing.assert_array_equal(got, np.arange(len(got)))


def test_wide_accesses_move_every_type(gpu):
    got = [np.arange(8).astype(dtype.numpy_dtype) for dtype in NUMBERS if dtype in gpu.target.dtypes]

    def body(builder, *arrays):
        for array in arrays:
            for start, lanes in ((0, 2), (4, 2 if array.dtype.bits == 64 else 4)):
                pack = builder.emit("load_wide", array, builder.const(start, i32), lanes=lanes)
                backwards = [builder.emit("lane", pack, lane=lane) for lane in reversed(range(lanes))]
                builder.emit("store_wide", array, builder.const(start, i64), builder.emit("pack", *backwards))

    run(gpu, body, got)
    for array in got:
        assert array.tolist() == [1, 0, 2, 3, *([5, 4, 6, 7] if array.itemsize == 8 else [7, 6, 5, 4])]


def test_a_barrier_shows_other_threads_writes(gpu):
    got = np.arange(128, dtype=np.int32)

    def body(builder, out):
        tile = builder.emit("allocate", type=ArrayType(i32, 1, "shared"), shape=(128,))
        own = builder.emit("allocate", type=ArrayType(i32, 1, "local"), shape=(3,))
        here, across = thread(builder), builder.binary("xor", thread(builder), 127)
        put(builder, own, 2, builder.emit("load", out, across))
        builder.emit("store", tile, here, here)
        builder.emit("barrier")
        builder.emit("store", out, here, builder.binary("mul", builder.emit("load", tile, across), 1000))
        builder.emit("barrier")
        total = builder.binary(
            "add", builder.emit("load", out, across), builder.emit("load", own, builder.const(2, i32))
        )
        builder.emit("barrier")
        builder.emit("store", out, here, total)

    run(gpu, body, [got], group=(128, 1, 1))
    np.testing.assert_array_equal(got, 1000 * np.arange(128) + np.arange(128)[::-1])


def add_by_swapping(builder, array, index):
    seen = builder.emit("var", builder.const(0, array.dtype))
    with builder.loop():
        old = builder.emit("get", seen)
        found = builder.emit("atomic_cas", array, index, old, builder.binary("add", old, 1))
        with builder.when(builder.binary("eq", found, old)):
            builder.emit("break")
        builder.emit("set", seen, found)


@pytest.mark.parametrize("space", ["global", "shared"])
def test_compare_and_swap_loses_nothing_and_spares_neighbours(gpu, space):
    got = [np.zeros(7, dtype.numpy_dtype) for dtype in NUMBERS if gpu.target.has("atomic_cas", dtype)]
    assert got

    def body(builder, *arrays):
        index = builder.cast(
            builder.binary("add", builder.binary("rem", builder.cast(thread(builder), u32), 5), 1), i32
        )
        if space == "global":
            for array in arrays:
                add_by_swapping(builder, array, index)
            return
        tiles = [builder.emit("allocate", type=ArrayType(a.dtype, 1, "shared"), shape=(7,)) for a in arrays]
        for sources, destinations in ((arrays, tiles), (tiles, arrays)):
            with builder.when(builder.binary("lt", thread(builder), 7)):
                for source, destination in zip(sources, destinations, strict=True):
                    builder.emit("store", destination, thread(builder), builder.emit("load", source, thread(builder)))
            if sources is arrays:
                builder.emit("barrier")
                for tile in tiles:
                    add_by_swapping(builder, tile, index)
                builder.emit("barrier")

    groups = 3 if space == "global" else 1
    run(gpu, body, got, group=(100, 1, 1), groups=(groups, 1, 1))
    assert [array.tolist() for array in got] == [[0, *[20 * groups] * 5, 0]] * len(got)


def test_compare_and_swap_compares_bits_of_floats_and_truth_of_bools(gpu):
    if not gpu.target.has("atomic_cas", boolean):
        pytest.skip("the legalizer swaps words for this device")
    floats = [np.array([math.nan, -0.0], dtype.numpy_dtype) for dtype in FLOATS]
    flags = np.array([2, 0, 7], np.uint8).view(bool)

    def body(builder, *arrays):
        for array in arrays:
            tried = [(True, False)] * 2 if array.dtype is boolean else [(math.nan, 1), (0.0, 1)]
            for place, pair in enumerate(tried):
                builder.emit(
                    "atomic_cas", array, builder.const(place, i32), *(builder.const(v, array.dtype) for v in pair)
                )

    run(gpu, body, [*floats, flags])
    assert [array.tolist() for array in floats] == [[1, 0]] * 2
    assert flags.view(np.uint8).tolist() == [0, 0, 7]
