"""The generator's bits and its distributions. That kernels give the same bits is a conformance case."""

import math

import numpy as np
import pytest

from tack import random

pytestmark = pytest.mark.quick

STATES = random.np_seed(np.arange(200_000), 3)


def pcg(state):
    mixed = (747796405 * state + 2891336453) % 2**32
    word = 277803737 * (mixed ^ (mixed >> (4 + (mixed >> 28)))) % 2**32
    return word ^ (word >> 22)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("state", [0, 1, 123456789, 2**32 - 1])
def test_states_follow_the_pcg_hash(state):
    assert random.advance(state) == random.np_advance([state])[0] == pcg(state)
    assert random.seed(-1, state) == random.np_seed([-1], state)[0] == pcg((2**32 - 1) ^ pcg(state))
    assert random.uniform(state) == ((state >> 8) / 2**24, pcg(state))


@pytest.mark.parametrize("name", ["uniform", "normal", "direction2", "direction3"])
def test_plain_python_gives_what_the_mirror_does(name):
    values, states = getattr(random, f"np_{name}")(STATES[:50])
    for before, value, after in zip(STATES, values, states, strict=False):
        np.testing.assert_equal(getattr(random, name)(before), (value, after))


def test_a_normal_is_box_and_mullers_to_f32_precision():
    states = np.concatenate([STATES, np.array([0, 255, 2**32 - 1], np.uint32)])
    first, after = random.np_uniform(states)
    exact = np.sqrt(-2 * np.log1p(-first.astype(float))) * np.cos(math.tau * random.np_uniform(after)[0].astype(float))
    np.testing.assert_allclose(random.np_normal(states)[0], exact, rtol=1e-6, atol=1e-7)


def test_normals_have_the_right_moments():
    values = random.np_normal(STATES)[0].astype(float)
    np.testing.assert_allclose([np.mean(values**power) for power in (1, 2, 3, 4)], [0, 1, 0, 3], atol=0.06)


@pytest.mark.parametrize("size", [2, 3])
def test_directions_cover_the_sphere_evenly(size):
    points = getattr(random, f"np_direction{size}")(STATES)[0].astype(float)
    np.testing.assert_allclose(np.linalg.norm(points, axis=1), 1, atol=3e-7)
    np.testing.assert_allclose(points.mean(axis=0), 0, atol=0.006)
    np.testing.assert_allclose(points.T @ points / len(points), np.eye(size) / size, atol=0.004)


def test_float_states_are_refused():
    with pytest.raises(TypeError, match="integers"):
        random.np_uniform([0.5])
