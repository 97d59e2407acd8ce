"""Device classes, and constants that have types."""

import numpy as np

import tack
from tack.conformance.trials import agrees, case
from tack.ir import f32, f64, i32, i64, u8, u32


@tack.device_class
class Ring:
    """An array whose indices wrap around."""

    GHOSTS = 2

    def __init__(self, values, shift):
        self.values = values
        self.shift = shift
        self.notes = {"anything": "that a kernel does not use"}

    @tack.func
    def __len__(self):
        return len(self.values)

    @tack.func
    def __getitem__(self, index):
        return self.values[self.wrap(index)]

    @tack.func
    def __setitem__(self, index, value):
        self.values[self.wrap(index)] = value

    @tack.func
    def wrap(self, index):
        """Find an index's place."""
        return (index + self.shift) % len(self)


class Mirror(Ring):
    """A ring that runs backwards."""

    GHOSTS = 3

    @tack.func
    def wrap(self, index):
        """Find an index's place."""
        return (self.shift - index) % len(self)


@tack.func
def doubled(value):
    return value * 2


@tack.device_class
class Smoother:
    """Objects and a function, inside another."""

    def __init__(self, source, target, weight):
        self.source, self.target, self.weights, self.response = source, target, (weight, 1), doubled

    @tack.func
    def at(self, i):
        """Blend neighbours."""
        near, far = self.weights
        return self.response(self.source[i - 1] * near + self.source[i + self.source.GHOSTS] * far)


def _smoother(d):
    kind, shift, weight = d.choice
    return (Smoother(kind(d.whole(f32), shift), Ring(d.out(f32), -shift), weight),)


@case(agrees(_smoother, (1031, 67), choices=[(Ring, 1, 0.5), (Ring, -40, 3.0), (Mirror, 5, 0.25)]))
def objects_nest_inherit_and_index(smoother):
    for i in range(len(smoother.source)):
        smoother.target[i] = smoother.at(i)


@tack.device_class
class Body:
    """An object whose f64 array makes its kernel's floats f64, and whose idle array is left alone."""

    def __init__(self, heights, step):
        self.heights, self.step = heights, step
        self.idle = np.broadcast_to(heights[:1], 3 * len(heights[:1]))


@case(lambda d: (Body(d.reals(f64), 0.1),))
def an_objects_arrays_count_as_arguments(body):
    for i in range(len(body.heights)):
        change = body.step * i
        body.heights[i] -= change


MULTIPLIER = tack.constant(747796405, u32)
BRIGHTER = tack.constant(100, u8)
SINGLE_TENTH = tack.constant(0.1, f32)
DOUBLE_TENTH = tack.constant(0.1, f64)
UNTYPED = tack.constant(100)
WEIGHTS = tack.constant([0.25, 0.5, 0.1], f32)


def _typed_constants(pixels, x, whole, real):
    whole[:] = np.transpose([pixels.astype("u4") * u32(747796405), pixels + u8(100), pixels + u8(100)])
    weights = np.array([0.25, 0.5, 0.1], "f4")[np.arange(len(x)) % 3]
    real[:] = np.transpose([np.full(len(x), f32(0.1)), x * f64(0.1), x * weights])


@case(agrees(lambda d: (d.bits(u8), d.reals(f32), d.out(i64, 3), d.out(f64, 3)), reference=_typed_constants))
def constants_have_their_types(pixels, x, whole, real):
    for i in range(len(pixels)):
        whole[i, 0], whole[i, 1], whole[i, 2] = pixels[i] * MULTIPLIER, pixels[i] + BRIGHTER, pixels[i] + UNTYPED
        real[i, 0], real[i, 1], real[i, 2] = SINGLE_TENTH, x[i] * DOUBLE_TENTH, x[i] * WEIGHTS[i % 3]


TAPS = (3, -1, 4, 1, -5)


@case(lambda d: (d.whole(i32, 0, 5), d.out(i32, 2)))
def tuples_of_constants_are_tables(picks, out):
    for i in range(len(picks)):
        out[i, 0] = TAPS[picks[i]]
        for position, tap in enumerate(TAPS):
            out[i, 1] += tap * (position + picks[i])
