"""Fly around a sunlit cloud, by marching rays through 3D textures.

One texture of random bubbles roughens a heap of spheres into a cloud. A second holds the cloud's density, and a third
how much sunlight reaches each point. A texture blends its eight nearest values, in hardware where the device can. The
renderer is checked on a Gaussian ball, whose opacity has a formula.
"""

import math

import numpy as np
from tqdm import trange

import support
import tack
from tack.math import clamp, fract, mix, smoothstep

SUN = tack.constant([0.66, 0.66, 0.36])
SUNLIGHT, SKYLIGHT = tack.constant([0.8, 0.62, 0.38]), tack.constant([0.38, 0.43, 0.6])
#: The centre and radius of each sphere. The cloud fills a cube from 0 to 1, and y is up.
PUFFS = (
    (0.5, 0.44, 0.5, 0.22),
    (0.47, 0.64, 0.48, 0.15),
    (0.26, 0.38, 0.44, 0.15),
    (0.74, 0.39, 0.55, 0.16),
    (0.55, 0.37, 0.26, 0.14),
    (0.42, 0.38, 0.74, 0.15),
    (0.62, 0.56, 0.6, 0.12),
)


@tack.func
def point_of(volume, k, j, i):
    """Give the point in the cube that an element stands for. In a texture, x runs along the last axis."""
    return tack.vec3(i, j, k) / (len(volume) - 1)


@tack.func
def span_in_cube(origin, direction):
    """Give the distances along a ray at which it enters and leaves the cube. If it misses, the second is less."""
    to_low, to_high = -origin / direction, (1 - origin) / direction
    return max(min(to_low, to_high).max(), 0.0), max(to_low, to_high).min()


@tack.kernel
def blow_bubbles(centres, bubbles):
    """Find each point's squared distance to the nearest centre, in a cube that repeats on every side."""
    for k, j, i in tack.ndindex(*bubbles.shape):
        point, nearest = point_of(bubbles, k, j, i), 1.0
        for centre in centres:
            nearest = min(nearest, (fract(point - centre + 0.5) - 0.5).norm_sqr())
        bubbles[k, j, i] = nearest


@tack.kernel
def shape_cloud(bubbles, density):
    """Fill in the density: high inside the spheres, whose surface billows at three scales."""
    for k, j, i in tack.ndindex(*density.shape):
        point = point_of(density, k, j, i)
        depth = max(radius - (point - tack.vec3(x, y, z)).norm() for x, y, z, radius in PUFFS)
        for scale in (1.2, 2.7, 5.9):
            depth += 2.4 / scale * (0.012 - bubbles.sample(*fract(point * scale)))
        density[k, j, i] = 70 * smoothstep(0.0, 0.02, depth) * smoothstep(0.24, 0.32, point.y)


@tack.kernel
def cast_shadows(density, stride, light):
    """Find how much of the sun's light reaches each point."""
    for k, j, i in tack.ndindex(*light.shape):
        point, thickness = point_of(light, k, j, i), 0.0
        for n in range(1, int(span_in_cube(point, SUN)[1] / stride)):
            thickness += density.sample(*(point + n * stride * SUN)) * stride
        # The second term stands for the light that has been scattered many times, which goes deeper.
        light[k, j, i] = 0.65 * math.exp(-thickness) + 0.35 * math.exp(-0.1 * thickness)


@tack.func
def ray(angle, row, column, height, width):
    """Give the origin and direction of a pixel's ray, for a camera that circles the cube."""
    forward, right = tack.vec3(-math.sin(angle), 0, -math.cos(angle)), tack.vec3(math.cos(angle), 0, -math.sin(angle))
    across, up = (column + 0.5 - width / 2) / height, (height / 2 - row - 0.5) / height
    return 0.5 - 2 * forward, (2.7 * forward + across * right + tack.vec3(0, up, 0)).normalized()


@tack.kernel
def render(density, light, angle, stride, image, opacity):
    """Gather the light along each pixel's ray, from the front, until nothing behind can be seen."""
    height, width = image.shape
    for row, column in tack.ndindex(height, width):
        origin, direction = ray(angle, row, column, height, width)
        distance, end = span_in_cube(origin, direction)
        color, clearness = tack.vec3(0.0), 1.0
        while distance < end and clearness > 0.002:
            point = origin + distance * direction
            if (here := density.sample(*point)) > 0:
                stopped = clearness * (1 - math.exp(-here * stride))
                overhead = density.sample(point.x, point.y + 0.02, point.z)
                color += stopped * (SKYLIGHT * math.exp(-0.006 * overhead) + SUNLIGHT * light.sample(*point))
                clearness -= stopped
            distance += stride
        sky = mix(tack.vec3(0.78, 0.62, 0.56), tack.vec3(0.1, 0.25, 0.55), clamp(0.6 + 3.2 * direction.y, 0.0, 1.0))
        image[row, column], opacity[row, column] = color + clearness * sky, 1 - clearness


def check_renderer() -> None:
    """Render a ball whose density is a Gaussian. Along any line, it is a Gaussian too, with a known integral."""
    size, peak, spread = 24, 8.0, 0.1
    squares = ((np.indices((64, 64, 64)) / 63 - 0.5) ** 2).sum(0)
    ball = tack.texture3d(tack.array(peak * np.exp(-squares / (2 * spread**2)), tack.f32))
    opacity = tack.empty((size, size))
    render(ball, ball, 0.7, 0.01, tack.empty((size, size), tack.vec3()), opacity)
    expected = np.empty((size, size))
    for row, column in np.ndindex(size, size):
        origin, direction = ray(0.7, row, column, size, size)  # A Tack function is plain Python too.
        miss = (0.5 - origin).cross(direction).norm()
        expected[row, column] = 1 - math.exp(
            -peak * spread * math.sqrt(math.tau) * math.exp(-0.5 * (miss / spread) ** 2)
        )
    support.check("the error in a Gaussian ball's opacity", np.abs(opacity.numpy() - expected).max(), 0.005)


def main() -> None:
    """Make the cloud, light it, and animate one turn around it."""
    parser = support.parser_for(__doc__, "volume_rendering.gif")
    parser.add_argument("--voxels", type=support.at_least(2), default=192, help="along an edge")
    parser.add_argument("--height", type=support.at_least(1), default=320, help="in pixels")
    parser.add_argument("--frames", type=support.at_least(1), default=60)
    options = support.start(parser)
    check_renderer()

    stride, volume = 1 / options.voxels, tack.empty((options.voxels,) * 3)
    bubbles = tack.empty((64, 64, 64))
    blow_bubbles(tack.array(np.random.default_rng(0).random((200, 3)), tack.vec3()), bubbles)
    shape_cloud(tack.texture3d(bubbles), volume)
    density = tack.texture3d(volume)  # A texture is a snapshot, so the array is free again.
    cast_shadows(density, 2 * stride, volume)
    light = tack.texture3d(volume)

    pixels = (options.height, options.height * 3 // 2)
    image, opacity, frames = tack.empty(pixels, tack.vec3()), tack.empty(pixels), []
    for frame in trange(1, options.frames + 1, unit="frame"):
        render(density, light, math.tau * frame / options.frames, stride, image, opacity)
        frames.append(support.picture(image.numpy()))
    support.save(options.output, frames, frames_a_second=12.5)


if __name__ == "__main__":
    main()
