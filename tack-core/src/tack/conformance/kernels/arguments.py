"""What a kernel may be given, and the ways to index an array."""

from typing import Any, NamedTuple

import numpy as np

import tack
from tack.conformance.trials import agrees, case, raises
from tack.ir import boolean, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64

VIEWS = [
    lambda d: (d.whole(f32, shape=3 * d.n)[::3], d.whole(f32)[::-1], d.out(f32, 2)[:, 1]),
    lambda d: (np.broadcast_to(np.float32(3), d.n), d.whole(f32), d.out(f32, 3)[::-1, 1]),
    lambda d: (d.whole(f32, shape=d.n + 1)[1:], d.whole(f32, shape=d.n + 3)[3:], d.whole(f32, shape=d.n + 4)[2:-2]),
    lambda d: tuple(d.whole(f32, shape=(d.n, 3)).T),
]


@case(*(agrees(make, (1031, 67)) for make in VIEWS))
def views_of_one_axis(x, y, out):
    for i in range(len(out)):
        out[i] = x[i] * 2 + y[i]


@case(
    agrees(lambda d: (d.whole(shape=(35, d.n)).T, d.whole(shape=(d.n + 2, 40))[1:-1, 2:37]), (19, 1)),
    agrees(lambda d: (np.broadcast_to(d.whole(shape=35), (d.n, 35)), d.whole(shape=(70, d.n))[::-2, ::-1].T), (19,)),
)
def views_of_two_axes(a, out):
    for i, j in tack.ndindex(out.shape[0], out.shape[1]):
        out[i, j] = a[i, j] - a[i, -1] + a.flat[i * a.shape[1] + (j + 1) % a.shape[1]]
    for k in range(out.size):
        out.flat[k] += k


def _same_twice(d):
    a = d.whole()
    return a, a, d.out()


def _equal_views(d):
    a = d.whole(shape=2 * d.n)
    return a[::2], a[::2], d.out()


def _shifted(d):
    a = d.whole(shape=d.n + 1)
    return a[1:], a[:-1], d.out()


def _read_only(array):
    array.flags.writeable = False
    return array


@case(
    agrees(lambda d: (d.whole(), d.whole(), d.out()), (67,)),
    agrees(_same_twice, (67, 1031)),
    agrees(_equal_views, (67,)),
    raises(ValueError, _shifted, "source", "target"),
    raises(ValueError, lambda d: (d.whole(), _read_only(d.whole()), d.out()), "target", "read-only"),
    agrees(lambda d: (_read_only(d.whole()), d.whole(), d.out()), (67,)),
)
def arguments_that_share_memory(source, target, out):
    for i in range(len(source)):
        old = source[i]
        target[i] = old * 2 + 1
        target[i] += source[i]
        out[i] = source[i] - old


def _overlapping_inputs(d):
    a = d.whole(shape=d.n + 2)
    return a[2:], a[:-2], a[::-1][: d.n], d.out()


@case(agrees(_overlapping_inputs, (1031, 67)))
def arrays_that_are_only_read_may_overlap(a, b, c, out):
    for i in range(len(out)):
        out[i] = a[i] - b[i] * c[i]


@case(lambda d: (d.whole(), d.out(), d.out(), d.out(), d.whole(shape=d.n + 5)))
def elements_that_are_not_written_keep_their_values(x, sometimes, never, strided, longer):
    for i in range(len(x)):
        if x[i] > 0:
            sometimes[i] = 1
        if x[i] > 1000:
            never[i] = 1
        longer[i] = 2
    for i in range(0, len(x), 2):
        strided[i] = 3


SCALARS = (i8(-128), u8(255), i16(-32768), u16(65535), i32(-(2**31)), u32(2**32 - 1), i64(-(2**63)), u64(2**64 - 1))


@case(
    agrees(
        lambda d: (d.out(i64, 9), d.out(u64, 2), d.out(f64, 3), *SCALARS, np.True_, f32(0.1), f64(0.1), 0.1, 2**63),
        (67, 3),
    )
)
def scalars_of_every_type(whole, unsigned, real, a, b, c, d, e, f, g, h, flag, single, double, plain, huge):
    for i in range(len(whole)):
        whole[i, 0], whole[i, 1], whole[i, 2], whole[i, 3] = a, b, c, d
        whole[i, 4], whole[i, 5], whole[i, 6], whole[i, 7] = e, f, g, flag
        unsigned[i, 0], unsigned[i, 1] = h, huge
        real[i, 0], real[i, 1], real[i, 2] = single, double, plain


@case(agrees(lambda d: (d.out(f32), d.choice), (3,), choices=(0.1, -0.0, 1e300, -np.inf, np.nan, 7, True)))
def python_numbers_as_arguments(out, value):
    for i in range(len(out)):
        out[i] = value


class Particles(NamedTuple):
    """Arrays and a number, under names."""

    position: Any
    velocity: Any
    step: float


@case(lambda d: (Particles(d.whole(f32), d.whole(f32), 0.5), (2, (d.whole(), -1.5))))
def tuples_as_arguments(particles, extras):
    scale, (kicks, drag) = extras
    for i in range(len(kicks)):
        particles.velocity[i] += kicks[i] * scale + drag
        particles[0][i] += particles.velocity[i] * particles.step


@case(lambda d: (d.flags(), d.whole(u8, 0, 4).view(bool), d.whole(f32, -1, 2), d.out(boolean, 3), d.out()))
def arrays_of_bools(p, q, x, out, counts):
    for i in range(len(p)):
        out[i, 0] = p[i] ^ q[i]
        out[i, 1] = x[i]
        out[i, 2] = ~p[i] | (p[i] == q[i])
        counts[i] = 1 + p[i] + q[i] * 2


@case(
    agrees(lambda d: (d.whole(shape=(d.n, 3, 2)), np.array(5, np.int32), np.array(0, np.int32), d.out(i64, 6)), (67, 1))
)
def shapes_and_indices(a, given, result, out):
    n, rows, columns = a.shape
    for i in range(n):
        place = (i, i % rows, 1)
        out[i, 0] = a[place]
        out[i, 1] = a[-1, -2, -1] + a[i, -3, 0]
        out[i, 2] = a.size * 100 + a.ndim * 10 + a.shape[-1] + len(a) + len(a.shape)
        out[i, 3] = a.flat[i * columns] + a.flat[-1]
        out[i, -2] = given[()]
    result[()] = given[()] + given.size + given.ndim


@case(lambda d: (d.whole(shape=(300, 130)), d.bits(u8), d.whole(i8, 0, 128), d.whole(u64, 0, 300), d.out(i32, 2)))
def indices_of_any_integer_type(table, unsigned, signed, wide, out):
    for i in range(len(out)):
        out[i, 0] = table[unsigned[i], signed[i]]
        out[i, 1] = table[wide[i], 129]


@case(agrees(lambda d: (np.broadcast_to(d.whole(u8, 0, 9, 3), (2**31 + 5, 3)), d.out(i64)), (67, 3)))
def arrays_past_two_billion_elements(huge, out):
    for i in range(len(out)):
        out[i] = int(huge[len(huge) - 1 - i, i % 3] + huge.flat[huge.size - 1 - i] * 10) + huge.size


@case(agrees(lambda d: (tuple(d.whole() for _ in range(36)), d.out()), (67, 3)))
def more_arrays_than_a_device_has_slots(a, out):
    for i in range(len(out)):
        out[i] = dozen(a[:12], i) + 2 * dozen(a[12:24], i) + 3 * dozen(a[24:], i)


@tack.func
def dozen(arrays, i):
    a, b, c, d, e, f, g, h, j, k, m, n = arrays
    return a[i] - b[i] + c[i] - d[i] + e[i] - f[i] + g[i] - h[i] + j[i] - k[i] + m[i] - n[i]
