"""Seeded operands for the expansions: edges, every bit pattern, and the places where each method is weakest."""

import itertools
import os

import numpy as np

#: How many times the usual number of samples to take. docs/math.md gives the figures of a long run.
SCALE = int(os.environ.get("TACK_MATH_SWEEP", "1"))

#: Where a function does its work, or overflows. Each point is sampled ever more closely, and so is its negation.
LANDMARKS = {
    "exp": (0.35, 1.04, 87.34, 88.7228, 103.97, 708.4, 709.7827, 745.13),
    "exp2": (0.5, 126, 128, 150, 1022, 1024, 1075),
    "expm1": (0.3466, 1.04, 17, 37, 88.7228, 709.7827),
    "log": (0.7071, 1, 1.4142),
    "log2": (0.7071, 1, 1.4142),
    "log10": (0.7071, 1, 1.4142),
    "log1p": (0.2929, 0.4142, 1),
    "sinh": (1, 89.416, 710.4758),
    "cosh": (0.3466, 89.416, 710.4758),
    "tanh": (0.1733, 0.55, 9, 20),
    "asinh": (0.3536, 2**25, 2**54),
    "acosh": (1, 1.0607, 2**25, 2**54),
    "atanh": (0.1716, 1),
    "asin": (0.5, 1),
    "acos": (0.5, 1),
    "atan": (0.5, 1, 2),
    "sin": (0.7854, 2**17, 2**40),
    "cos": (0.7854, 2**17, 2**40),
    "tan": (0.7854, 2**17, 2**40),
    "erf": (1, 4, 6),
    "erfc": (1, 9.2, 10.05, 26.5, 27.2),
    "gamma": (1, 3, 14.5, 15, 23.5, 24, 35.04, 39, 171.62, 178),
    "lgamma": (1, 1.5, 2, 2.45702473822, 2.61, 2.74768264673, 3.14358088835, 6, 10, 14.5, 15, 17, 23.5, 24),
}
#: The f32 and f64 that are nearest to a multiple of pi/2, and some that once made libraries famous.
HARD_ANGLES = (16367173 * 2.0**72, 6381956970095103 * 2.0**797, 252.89820861816406, 45.553093477052, 1e22, 355.0)


def edges(dtype):
    if dtype.is_integer:
        values = (0, 1, 2, 7, -1, -2, -7, dtype.bits - 1, dtype.bits, dtype.min, dtype.min + 1, dtype.max)
        return np.array([dtype(value) for value in values])
    limits = np.finfo(dtype.numpy_dtype)
    sizes = (0, limits.smallest_subnormal, limits.tiny, 0.1, 0.5, 1, 2, 2.5, 3, 2.0**31, 2.0**63, limits.max, np.inf)
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype.numpy_dtype)


def bit_patterns(rng, dtype, count):
    values = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype.numpy_dtype)
    # NumPy treats a signalling NaN differently from one function to the next.
    return np.where(values != values, np.nan, values).astype(dtype.numpy_dtype) if dtype.is_float else values


def spread(rng, count, least_exponent, greatest_exponent):
    return rng.choice((-1, 1), count) * 2.0 ** rng.uniform(least_exponent, greatest_exponent, count)


def general(rng, dtype, count):
    """Mix any bit pattern with numbers of everyday size, some of them whole or halves."""
    if dtype.is_integer:
        choices = bit_patterns(rng, dtype, count), rng.integers(-70, 70, count)
    else:
        choices = bit_patterns(rng, dtype, count), spread(rng, count, -8, 8), spread(rng, count, -30, 66)
        choices += (rng.integers(-600, 600, count) / 2,)
    return np.choose(rng.integers(len(choices), size=count), [choice.astype(dtype.numpy_dtype) for choice in choices])


def _near_landmarks(rng, code, dtype, count):
    points = rng.choice(LANDMARKS.get(code, (1,)), count) * rng.choice((-1, 1), count)
    closeness = np.where(rng.random(count) < 0.5, 4, np.finfo(dtype.numpy_dtype).nmant)
    return [points * (1 + spread(rng, count, -closeness, 0))]


def _angles(rng, code, dtype, count):
    multiples = np.rint(spread(rng, count, 0, 20 if dtype.bits == 32 else 44)) * (np.pi / 2)
    return [np.concatenate([HARD_ANGLES, multiples, *_near_landmarks(rng, code, dtype, count)])]


def _powers_in_range(rng, code, dtype, count):
    limits = np.finfo(dtype.numpy_dtype)
    base = (1 + spread(rng, count, np.where(rng.random(count) < 0.5, -3, -limits.nmant), 0)).astype(dtype.numpy_dtype)
    base = np.where(rng.random(count) < 0.7, base, np.abs(bit_patterns(rng, dtype, count)))
    return [base, rng.uniform(limits.minexp - limits.nmant, limits.maxexp, count) / np.log2(base)]


def _similar_sizes(rng, code, dtype, count):
    first = bit_patterns(rng, dtype, count)
    return [first, first * spread(rng, count, -3, 3)]


def _near_multiples(rng, code, dtype, count):
    divisor = general(rng, dtype, count)
    return [divisor * (np.rint(spread(rng, count, 0, np.finfo(dtype.numpy_dtype).nmant + 4)) / 2), divisor]


def _hard_sums(rng, code, dtype, count):
    """Factors of few bits make ties, which a tiny addend must break. Other sums cancel, or are denormal."""
    limits = np.finfo(dtype.numpy_dtype)
    bits = rng.choice((limits.nmant // 2 + 1, limits.nmant // 2 + 2, limits.nmant + 1), count)
    total = rng.choice((0, limits.minexp, limits.minexp - limits.nmant // 2, limits.maxexp), count)
    share = rng.integers(-40, 40, count) + total // 2
    exponents = share, total - share + rng.integers(-limits.nmant // 2, 4, count)
    a, b = (np.ldexp(np.rint(spread(rng, count, bits - 1, bits)), exponent - bits) for exponent in exponents)
    ratio = np.where(rng.random(count) < 0.3, -1, spread(rng, count, -3 * limits.nmant, limits.nmant + 8))
    return [a, b, a * b * ratio]


def _scalings(rng, code, dtype, count):
    reach = 2.3 * np.finfo(dtype.numpy_dtype).maxexp
    return [bit_patterns(rng, dtype, count), rng.uniform(-reach, reach, count)]


_AIMED = {
    **dict.fromkeys(LANDMARKS, _near_landmarks),
    **dict.fromkeys(("sin", "cos", "tan"), _angles),
    **dict.fromkeys(("atan2", "hypot"), _similar_sizes),
    **dict.fromkeys(("fmod", "remainder", "mod", "floordiv"), _near_multiples),
    "pow": _powers_in_range,
    "fma": _hard_sums,
    "ldexp": _scalings,
}


def operands(code, dtypes, count, seed=0):
    """Return an array for each operand: combinations of edges, then `count` general cases, then aimed ones."""
    rng = np.random.default_rng(seed)
    stride = 2 if len(dtypes) == 3 else 1
    with np.errstate(all="ignore"):
        groups = [
            zip(*itertools.product(*(edges(dtype)[::stride] for dtype in dtypes)), strict=True),
            [general(rng, dtype, count) for dtype in dtypes],
        ]
        if dtypes[0].is_float and code in _AIMED:
            groups.append(_AIMED[code](rng, code, dtypes[0], count))
        return [
            np.concatenate([np.array(part).astype(dtype.numpy_dtype) for part in parts])
            for dtype, *parts in zip(dtypes, *groups, strict=True)
        ]
