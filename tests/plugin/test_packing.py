"""Packed arguments, against the C compiler's layout as ctypes knows it."""

import ctypes
import math
import random

import numpy as np
import pytest

from tack.ir import SCALARS, f32, f64
from tack.plugin import ArgumentLayout, Parameter

pytestmark = pytest.mark.quick


def test_the_layout_is_that_of_a_c_struct():
    chance = random.Random(0)
    for _ in range(200):
        parameters = [Parameter(chance.choice(SCALARS), chance.random() < 0.2) for _ in range(chance.randint(1, 8))]
        types = [
            ctypes.c_uint64 if p.is_array else np.ctypeslib.as_ctypes_type(p.dtype.numpy_dtype) for p in parameters
        ]
        struct = type("Arguments", (ctypes.Structure,), {"_fields_": [(f"m{n}", t) for n, t in enumerate(types)]})
        values = [chance.randrange(100) for _ in parameters]
        layout = ArgumentLayout(parameters)
        assert layout.struct.pack(*values) == bytes(struct(*values))
        assert layout.offsets == [getattr(struct, name).offset for name, _ in struct._fields_]


def test_only_f32_scalars_are_rounded():
    layout = ArgumentLayout([Parameter(f32), Parameter(f64), Parameter(f32, is_array=True)])
    assert layout.rounded([-1e300, 1e300, 2**40 + 1]) == [-math.inf, 1e300, 2**40 + 1]
