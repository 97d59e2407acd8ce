"""Scalar types, and the identities of the ops that combine them."""

import copy
import math
import pickle

import numpy as np
import pytest

from tack.ir import (
    COMBINERS,
    OPS,
    SCALARS,
    as_dtype,
    boolean,
    f32,
    f64,
    i8,
    i32,
    i64,
    identity_of,
    integer_type,
    u8,
    u64,
)


@pytest.mark.parametrize("dtype", SCALARS, ids=str)
def test_every_spelling_gives_the_one_instance(dtype):
    spellings = (dtype, dtype.name, dtype.numpy_dtype, dtype.numpy_dtype.type, dtype.numpy_dtype.name)
    assert all(as_dtype(spelling) is dtype for spelling in spellings)
    assert pickle.loads(pickle.dumps(dtype)) is copy.deepcopy(dtype) is dtype


@pytest.mark.parametrize("dtype", SCALARS, ids=str)
def test_numpy_takes_a_type_as_its_own(dtype):
    array = np.zeros(1, dtype)
    assert dtype == array.dtype
    assert hash(dtype) == hash(array.dtype)
    assert (dtype.itemsize, dtype.bits) == (array.itemsize, 8 * array.itemsize)
    if dtype.is_integer:
        assert (dtype.min, dtype.max) == (np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
        assert integer_type(dtype.bits, dtype.is_signed) is dtype


def test_a_name_counts_bits_where_numpy_would_count_bytes():
    assert (as_dtype("i8"), as_dtype("u8")) == (i8, u8)


@pytest.mark.parametrize("spelling", [np.float16, np.complex64, "U3", object, None, np.dtype("i4").newbyteorder()])
def test_other_types_are_refused(spelling):
    with pytest.raises(TypeError, match="Tack has no type for"):
        as_dtype(spelling)


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        (i8, 200, -56),
        (u8, -1, 255),
        (i64, np.uint64(2**64 - 1), -1),
        (u64, 2**64 + 3, 3),
        (i32, -2.9, -2),
        (i8, 200.0, 127),
        (u8, np.float32(-3), 0),
        (i64, 2.0**63, 2**63 - 1),
        (u64, math.inf, 2**64 - 1),
        (i32, math.nan, 0),
        (f32, 1e300, math.inf),
        (f32, 2**24 + 1, 2**24),
        (f64, True, 1),
        (boolean, math.nan, True),
        (boolean, 256, True),
    ],
)
def test_calling_a_type_converts_as_a_kernel_does(dtype, value, expected):
    assert type(dtype(value)) is dtype.numpy_dtype.type
    assert dtype(value) == expected


@pytest.mark.parametrize("combiner", COMBINERS)
def test_an_identity_changes_nothing(combiner):
    for _, dtype in OPS[combiner].overloads:
        edges = (-0.0, 0.0, 1.5, -math.inf, math.inf, math.nan) if dtype.is_float else (dtype.min, dtype.max, 1)
        for value in map(dtype, edges):
            assert repr(OPS[combiner].meaning(dtype(identity_of(combiner, dtype)), value)) == repr(value)
