"""Targets and generated source, which need no adapter."""

import re
from pathlib import Path

import numpy as np
import pytest

import tack
import tack_backend_webgpu
from tack_backend_webgpu.target import SUBGROUP, Adapter, make_target

pytestmark = pytest.mark.quick


@tack.kernel
def total(x):
    result = 0.0
    for i in range(len(x)):
        result += x[i]
    return result


def test_reductions_shuffle_just_where_there_are_subgroups():
    x = np.ones(8, np.float32)
    assert "subgroupShuffleXor" in tack.inspect(total, x, target="webgpu")
    assert "subgroup" not in tack.inspect(total, x, target=make_target(Adapter(), {"without": (SUBGROUP,)}))


def test_standard_webgpu_has_no_64_bit_types():
    standard = make_target(Adapter(features=frozenset()), {})
    types = re.findall(r"\b[iuf]\d\d\b", tack.inspect(total, np.ones(8, np.float32), target=standard))
    assert set(types) == {"i32", "u32", "f32"}
    with pytest.raises(tack.UnsupportedError, match="f64"):
        tack.inspect(total, np.ones(8), target=standard)


def test_more_written_arrays_than_bindings_are_refused():
    @tack.kernel
    def clear(arrays):
        for i in range(4):
            for array in arrays:
                array[i] = 0

    with pytest.raises(tack.UnsupportedError, match=r"test_wgsl.py.*8 bindings, and this loop needs 9"):
        tack.inspect(clear, tuple(np.ones((9, 4))), target="webgpu")


def test_bad_options_are_named():
    with pytest.raises(TypeError, match="speed"):
        make_target(Adapter(), {"speed": 11})
    with pytest.raises(ValueError, match="shader-f64"):
        make_target(Adapter(), {"without": "f64"})
    with pytest.raises(ValueError, match="generic"):
        tack.inspect(total, np.ones(8), target="webgpu/other")


def test_the_backend_stays_under_900_lines():
    files = Path(tack_backend_webgpu.__file__).parent.glob("*.py")
    assert sum(len(path.read_text(encoding="utf-8").splitlines()) for path in files) < 900
