"""The C-family emitter as a third party uses it. tests/gpu runs what it writes on the devices."""

import ctypes
import itertools
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from tack.emit import encode_name, entry_symbol
from tack.emit.c_family import emit_module
from tack.emit.dialect import Dialect
from tack.emit.simt import SIMT
from tack.emit.spellings import COMMON_SPELLINGS, Helper, rows
from tack.ir import INTEGERS, OPS, ArrayType, Builder, Function, Module, Target, f32, i32, meaning_of, parameter, u16

pytestmark = pytest.mark.quick

EMPTY = Function("empty", Builder().block.freeze())
HOST = Dialect(spellings=COMMON_SPELLINGS, entry_header='extern "C" void $symbol($parameters)')


def source_of(body, dialect, *dtypes):
    arrays = [parameter("a", ArrayType(dtype), written=bool(place)) for place, dtype in enumerate(dtypes)]
    builder = Builder(arrays)
    body(builder, *arrays)
    stage = Function("stage", builder.block.freeze(), (64, 1, 1))
    return emit_module(Module("kernel", (stage,), EMPTY, EMPTY), dialect)


def test_names_stay_apart_and_hold_no_double_underscore():
    names = ["".join(letters) for count in range(5) for letters in itertools.product("aZ01_λ. ", repeat=count)]
    symbols = {entry_symbol(name) for name in names}
    assert len(symbols) == len(names)
    assert all(symbol.isascii() and symbol.isidentifier() and "__" not in symbol for symbol in symbols)
    assert (encode_name("Zip_2"), encode_name("λ")) == ("a_Z1ipZ02", "u_cebb")


def test_a_target_has_just_what_its_dialect_spells():
    dialect = replace(HOST, spellings={**COMMON_SPELLINGS, **rows("atomic.add", [i32], "add($a + $b, $c)")})
    target = Target("mine", "any", native=dialect.native)
    assert target.has("atomic", i32, "add") and target.has("min", i32) and target.has("table", i32)
    assert not (target.has("atomic", f32, "add") or target.has("atomic", i32, "min") or target.has("min", f32))


def test_a_missing_spelling_is_named():
    with pytest.raises(LookupError, match="'sqrt' on f32"):
        source_of(lambda builder: builder.emit("sqrt", builder.const(2, f32)), HOST)


def test_a_helper_is_written_once_for_each_type_that_uses_it():
    dialect = replace(HOST, spellings={**COMMON_SPELLINGS, "clz": Helper("return a;"), "ctz": Helper("unused")})

    def body(builder):
        for dtype in (i32, u16, i32):
            builder.emit("clz", builder.const(1, dtype))

    source = source_of(body, dialect)
    assert source.count("return a;") == 2 and "unused" not in source


@pytest.mark.parametrize("has_barrier", [False, True])
def test_an_array_that_threads_share_across_a_barrier_is_not_restrict(has_barrier):
    source = source_of(lambda builder, *arrays: has_barrier and builder.emit("barrier"), SIMT, f32, f32)
    assert "const float* __restrict__ tack_var_a_a," in source
    assert ("float* __restrict__ tack_var_a_a_1)" in source) != has_barrier


def test_no_array_is_const_and_restrict_where_a_written_one_is_read():
    source = source_of(lambda builder, _, out: builder.emit("load", out, builder.const(0, i32)), SIMT, f32, f32)
    assert "const float* tack_var_a_a," in source and "float* __restrict__ tack_var_a_a_1)" in source


def test_a_dialect_may_place_a_stages_parts_itself():
    class Apart(Dialect):
        def define(self, text):
            declarations = [f"{each.declaration} // {each.as_parameter}" for each in text.outermost]
            return [*declarations, *(each.as_parameter for each in text.parameters), *text.body]

    def body(builder, x, out):
        tile = builder.emit("allocate", type=ArrayType(f32, 1, "shared"), shape=(4,))
        builder.emit("store", tile, builder.const(0, i32), builder.emit("load", x, builder.const(1, i32)))

    dialect = Apart(spellings=COMMON_SPELLINGS, entry_header="", pointer_qualifiers={"shared": "near "})
    assert source_of(body, dialect, f32, u16).splitlines() == [
        "float t0[4] __attribute__((aligned(16))); // near float* t0",
        "const float* __restrict__ tack_var_a_a",
        "unsigned short* __restrict__ tack_var_a_a_1",
        "    const float t1 = tack_var_a_a[1];",
        "    t0[0] = t1;",
    ]


def test_only_exact_arithmetic_is_signed():
    def body(builder, array):
        value = builder.emit("load", array, builder.const(0, i32))
        builder.emit("add", value, value, exact=True)
        builder.emit("mul", value, value)

    source = source_of(body, HOST, i32)
    assert "= t0 + t0;" in source and "= (int)((unsigned)t0 * (unsigned)t0);" in source


@pytest.mark.stand_in
def test_integer_arithmetic_has_no_undefined_behaviour(tmp_path, capfd):
    codes = ["add", "sub", "mul", "neg", "not", "min", "max"]

    def body(builder, *arrays):
        for array in arrays[1:]:
            extremes = [builder.emit("load", array, builder.const(place, i32)) for place in range(2)]
            for place, (code, value) in enumerate(itertools.product(codes, extremes)):
                operands = [value, extremes[1]][: len(OPS[code].overloads[0][0])]
                builder.emit("store", array, builder.const(place, i32), builder.emit(code, *operands))

    library = tmp_path / "stage.so"
    command = ["g++", "-shared", "-fPIC", "-fsanitize=undefined", "-xc++", "-", "-o", library]
    subprocess.run(command, input=source_of(body, HOST, f32, *INTEGERS), text=True, check=True)
    arrays = [np.array([dtype.min, dtype.max] * len(codes), dtype.numpy_dtype) for dtype in INTEGERS]
    ctypes.CDLL(library)[entry_symbol("stage")](None, *(array.ctypes for array in arrays))
    assert capfd.readouterr().err == ""
    for dtype, array in zip(INTEGERS, arrays, strict=True):
        extremes = [dtype(dtype.min), dtype(dtype.max)]
        with np.errstate(all="ignore"):
            wanted = [
                meaning_of(code, dtype, {})(*[value, extremes[1]][: len(OPS[code].overloads[0][0])])
                for code, value in itertools.product(codes, extremes)
            ]
        assert array.tolist() == wanted
