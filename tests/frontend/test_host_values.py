"""Funcs, vectors and types in plain Python."""

import copy
import pickle

import numpy as np
import pytest

import tack
from tack.frontend.host_tensors import HostTensor

pytestmark = pytest.mark.quick


def test_an_importable_func_pickles_by_name_and_is_its_own_copy():
    assert pickle.loads(pickle.dumps(tack.math.mix)) is copy.deepcopy(tack.math.mix) is tack.math.mix


def test_an_array_plus_a_vector_is_an_array():
    assert type(np.zeros((5, 3)) + tack.vec3(1, 2, 3)) is np.ndarray
    assert type(np.zeros(3) + tack.vec3(1, 2, 3)) is HostTensor


def test_a_type_converts_each_component_as_a_kernel_does():
    def convert():
        return tack.u8(tack.vec3(1.5, -2.5, 300.0))

    assert convert().z == 255
    np.testing.assert_array_equal(convert(), tack.kernel(convert)())


def test_a_vector_annotation_converts_the_result():
    @tack.kernel
    def truncated(x) -> tack.vec2(tack.i32):
        return tack.vec2(x, -x)

    assert truncated(2.5).tolist() == [2, -2]
