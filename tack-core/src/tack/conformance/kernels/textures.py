"""Trilinear samples of 3D textures. A hardware sampler's weights have 8 bits, and the tolerance allows for that."""

import numpy as np

import tack
from tack.conformance.stand_ins import Texels
from tack.conformance.trials import agrees, case, script
from tack.ir import f32

#: For texels from 0 to 1: a weight along each of three axes may be off by one part in 256.
SAMPLER_TOLERANCE = 3 / 256


def _texture(d):
    return Texels(d.reals(f32, 0, 1, d.choice))


@case(
    agrees(
        lambda d: (_texture(d), d.reals(f32, -0.3, 1.3, (d.n, 3)), d.out(f32)),
        (300, 1),
        tolerance=SAMPLER_TOLERANCE,
        choices=[(3, 5, 7), (1, 4, 1), (1, 1, 1)],
    )
)
def samples_interpolate_and_clamp(texture, points, out):
    for i in range(len(points)):
        out[i] = texture.sample(points[i, 0], points[i, 1], points[i, 2])


@tack.func
def march(density, u, v):
    total, w = 0.0, 0.0
    for _ in range(int(u * 8)):
        total += density.sample(u, v, w) / 8
        w += 0.125
    return total


@case(
    agrees(
        lambda d: (_texture(d), _texture(d), d.out(f32, 9)),
        (9, 2),
        tolerance=2 * SAMPLER_TOLERANCE,
        choices=[(4, 3, 5)],
    )
)
def textures_pass_to_functions(first, second, out):
    for i, j in tack.ndindex(out.shape[0], out.shape[1]):
        out[i, j] = march(first, i / 8, j / 8) - second.sample(1, 0, j / 8)


@script("f32")
def a_texture_is_a_snapshot_until_it_is_updated():
    @tack.kernel
    def corners(texture):
        return texture.sample(0, 0, 0), texture.sample(1, 0, 0), texture.sample(0, 1, 0), texture.sample(0, 0, 1)

    values = tack.arange(24, dtype=f32)
    texture = tack.texture3d(values, (4, 3, 2))
    values.fill(5)
    np.testing.assert_equal(corners(texture), (0, 3, 8, 12))
    texture.update()
    np.testing.assert_equal(corners(texture), (5, 5, 5, 5))
