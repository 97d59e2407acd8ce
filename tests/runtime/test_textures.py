"""Textures, by hardware and by software, on each device that TACK_TEST_DEVICES names."""

import gc
import itertools
import os

import numpy as np
import pytest

import tack

DEVICES = [name for name in os.environ["TACK_TEST_DEVICES"].split(",") if "/" not in name]


@pytest.fixture(params=DEVICES)
def device(request):
    with tack.device(request.param) as device:
        yield device


@pytest.fixture(params=[True, False], ids=["hardware", "software"])
def hardware(request):
    return request.param


@tack.kernel
def look_up(texture, points, out):
    for i in range(len(out)):
        out[i] = texture.sample(points[i, 0], points[i, 1], points[i, 2])


def sampled(texture, points):
    out = np.empty(len(points), np.float32)
    look_up(texture, np.array(points, np.float32), out)
    return out


def interpolated(volume, point):
    """Interpolate along x, then y, then z, in f64."""
    for coordinate in point:
        volume = np.apply_along_axis(
            lambda row, at=coordinate: np.interp(at, np.linspace(0, 1, len(row)), row), -1, volume
        )
    return float(volume)


def volume_of(shape):
    return np.random.default_rng(0).random(shape[::-1], np.float32)


def tolerance(texture):
    """Hardware may round a weight to 8 bits, along each of three axes."""
    return 3 / 256 if texture.image else 1e-6


@pytest.mark.parametrize("shape", [(5, 4, 3), (1, 1, 1), (7, 1, 2), (2, 3, 1)], ids=str)
def test_samples_are_trilinear_and_clamped(device, hardware, shape):
    volume = volume_of(shape)
    points = np.random.default_rng(1).uniform(-0.2, 1.2, (100, 3)).astype(np.float32)
    points[:3] = [[np.inf, -np.inf, 0.5], [1e30, 0.25, -1e30], [1, 1, 1]]
    texture = tack.texture3d(volume, hardware=hardware)
    assert (texture.shape, texture.device) == (shape, device)
    wanted = [interpolated(volume, point) for point in points]
    np.testing.assert_allclose(sampled(texture, points), wanted, rtol=0, atol=tolerance(texture))


@pytest.mark.quick
def test_centres_give_their_texels_with_x_fastest(device, hardware):
    texture = tack.texture3d(np.arange(30), shape=(5, 3, 2), hardware=hardware)
    centres = [(x / 4, y / 2, z) for z, y, x in itertools.product(range(2), range(3), range(5))]
    assert sampled(texture, [*centres, (np.nan, 1, np.nan)]).tolist() == [*range(30), 10]


def test_hardware_is_used_just_where_the_target_has_it(device):
    assert (tack.texture3d(volume_of((4, 4, 4))).image is not None) == device.target.has("sample")
    assert tack.texture3d(volume_of((4, 4, 4)), hardware=False).image is None


def test_a_volume_too_long_for_the_hardware_is_sampled_in_software(device):
    texture = tack.texture3d(np.arange(2 * (2**17 + 1)), shape=(2**17 + 1, 1, 2))
    assert texture.image is None
    assert sampled(texture, [(0.5, 0, 0), (1, 0, 1)]).tolist() == [2**16, 2**18 + 1]


@pytest.mark.parametrize("make", [np.array, tack.array], ids=["host", "device"])
def test_it_is_a_snapshot_until_it_is_updated(device, hardware, make):
    source = make(np.ones((2, 2, 4), np.float32))[:, :, ::2]
    texture, centre = tack.texture3d(source, hardware=hardware), tack.full((1, 3), 0.5)
    results = [tack.empty(1) for _ in range(4)]
    for value, out in enumerate(results, 2):
        source[...] = value
        if value % 2:
            texture.update()
        look_up(texture, centre, out)
    del texture
    gc.collect()
    assert [out.numpy()[0] for out in results] == [1, 3, 3, 5]


@tack.device_class
class Scene:
    def __init__(self, density):
        self.density = density


@tack.kernel
def total_density(scene, other, steps):
    total = 0.0
    for i in range(steps):
        total += scene.density.sample(i / (steps - 1), 0, 0) * other.sample(0.5, 0.5, 0.5) + other.width
    return total


def test_textures_nest_in_objects_and_mix_in_one_kernel(device):
    ramp, twos = np.tile(np.arange(5.0), (2, 2, 1)), np.full((2, 2, 3), 2)
    for first, second in itertools.product([True, False], repeat=2):
        scene = Scene(tack.texture3d(ramp, hardware=first))
        assert total_density(scene, tack.texture3d(twos, hardware=second), 5) == 2 * 10 + 5 * 3


def test_plain_python_samples_a_software_texture(device):
    volume = volume_of((3, 4, 5))
    got = tack.texture3d(volume, hardware=False).sample(0.3, 0.6, 2)
    assert got == pytest.approx(interpolated(volume, (0.3, 0.6, 2)), abs=1e-6)


@pytest.mark.parametrize(
    ("size", "shape", "complaint"),
    [
        ((4, 4), None, "is no volume"),
        ((0, 2, 2), None, "each from 1"),
        (8, (2, 4), "three lengths"),
        (8, (-2, -2, 2), "each from 1"),
        (9, (2, 2, 2), "cannot be made from 9 elements"),
    ],
)
def test_a_wrong_shape_is_refused(size, shape, complaint):
    with pytest.raises(ValueError, match=complaint):
        tack.texture3d(np.zeros(size), shape)
