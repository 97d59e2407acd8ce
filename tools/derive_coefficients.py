"""Derive the constants of the portable math library, and write tack/expansions/coefficients.py.

Run `python tools/derive_coefficients.py`. It needs mpmath.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import mpmath as mp
from minimax import Problem, Real, round_to

OUTPUT = Path(__file__).parents[1] / "tack-core/src/tack/expansions/coefficients.py"
HEADER = '''"""The constants of the math library, written by tools/derive_coefficients.py. Change that, not this.

Each is a pair: for f32, then for f64. A polynomial P starts with its constant term. Its error is the relative error
that it brings to the function that it serves, in units of 2**-24 and 2**-53.
"""
'''


class Precision(NamedTuple):
    """A float type, and the points at which its functions change method."""

    width: int
    bits: int
    exponent_bits: int
    erf_saturates: float
    erfc_vanishes: float
    erfc_centre: float
    stirling_from: float


PRECISIONS = (
    Precision(32, 24, 8, erf_saturates=4.0, erfc_vanishes=10.25, erfc_centre=2.0, stirling_from=14.5),
    Precision(64, 53, 11, erf_saturates=6.0, erfc_vanishes=27.5, erfc_centre=4.0, stirling_from=23.5),
)


class Polynomial(NamedTuple):
    """A table to fit, and the error that it may have."""

    name: str
    formula: str
    problem: Problem
    tolerance: float = 0.35


def odd_series(function: Any, limit: Real) -> Problem:
    """Ask for P in function(x) = x + x**3 P(x**2), for |x| <= limit."""
    return Problem(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        0,
        limit**2,
    )


def elementary_polynomials() -> Iterator[Polynomial]:
    """Yield the polynomials whose intervals are the same for both types."""
    # A reduced argument may pass its ideal limit a little, as the multiple to take away is itself rounded.
    r, angle = 1.01 * mp.ln2 / 2, 1.02 * mp.pi / 4
    s_squared = 1.001 * (3 - 2 * mp.sqrt(2)) ** 2

    def log_series(z: Real) -> Real:
        return 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

    exp = Problem(lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2 / mp.expm1(x), -r, r)
    yield Polynomial("EXP", "e**x = 1 + x + x**2 P(x)", exp)
    exp2 = Problem(lambda x: (2**x - 1) / x, lambda x: x / 2**x, -0.5, 0.5)
    yield Polynomial("EXP2", "2**x = 1 + x P(x)", exp2)
    yield Polynomial("LOG", "2 atanh(x) = 2 x + x**3 P(x**2)", Problem(log_series, lambda z: z / 2, 0, s_squared))
    extended = Problem(lambda z: (log_series(z) - mp.mpf(2) / 3) / z, lambda z: z**2 / 2, 0, s_squared)
    yield Polynomial("LOG_EXTENDED", "2 atanh(x) = 2 x + 2/3 x**3 + x**5 P(x**2)", extended, tolerance=0.0003)
    cos = Problem(lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z / mp.cos(mp.sqrt(z)), 0, angle**2)
    yield Polynomial("COS", "cos(x) = 1 + x**2 P(x**2)", cos)
    for function, limit in ((mp.sin, angle), (mp.tan, angle), (mp.sinh, 1), (mp.asin, 0.5), (mp.atan, 0.5)):
        name = function.__name__
        yield Polynomial(name.upper(), f"{name}(x) = x + x**3 P(x**2)", odd_series(function, limit))
    yield Polynomial("SINC", "sin(pi x) / pi = x + x**3 P(x**2)", odd_series(lambda x: mp.sinpi(x) / mp.pi, 0.5))
    erf = Problem(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)), 0, 1)
    yield Polynomial("ERF", "erf(x) = x + x P(x**2)", erf, tolerance=0.6)
    # lgamma goes a little past -1/2, and uses the slope too, which is less accurate than the value.
    gamma = Problem(lambda x: (1 + x - mp.rgamma(1 + x)) / x, lambda x: 1, -0.63, 0.51)
    yield Polynomial("GAMMA", "1 / gamma(1 + x) = 1 + x - x P(x)", gamma, tolerance=0.03)


def special_polynomials(precision: Precision) -> Iterator[Polynomial]:
    """Yield the polynomials whose intervals depend on the type."""
    centre = precision.erfc_centre

    def log_erfc_weight(x: Real) -> Real:
        # The floor keeps the exponent nearly right where erf no longer shows it.
        return max(mp.erfc(1 + x) / mp.erf(1 + x), 2.0 ** (4 - precision.bits))

    def erfc_slope(t: Real) -> Real:
        x = centre * (1 + t) / (1 - t)
        return (mp.exp(-(x**2)) / mp.erfc(x) - 1) / x

    def stirling_series(z: Real) -> Real:
        x = 1 / mp.sqrt(z)
        return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    log_erfc = Problem(lambda x: mp.log(mp.erfc(1 + x)), log_erfc_weight, 0, precision.erf_saturates - 1)
    yield Polynomial("LOG_ERFC", "ln(erfc(1 + x)) = P(x)", log_erfc, tolerance=0.6)
    last = (precision.erfc_vanishes - centre) / (precision.erfc_vanishes + centre)
    erfc = Problem(erfc_slope, lambda t: 1 / erfc_slope(t), -1, last)
    yield Polynomial("ERFC", "exp(-x**2) / erfc(x) = 1 + x P((x - centre) / (x + centre))", erfc, tolerance=1)
    stirling = Problem(stirling_series, mp.sqrt, 0, precision.stirling_from**-2)
    yield Polynomial("STIRLING", "lgamma(x) = (x - 1/2) ln(x) - x + ln(2 pi) / 2 + P(1 / x**2) / x", stirling)


def parts(value: Real, *widths: int) -> list[Real]:
    """Split a number into terms with so many significant bits each."""
    terms: list[Real] = []
    for bits in widths:
        terms.append(round_to(value - sum(terms), bits))
    return terms


def positive_parts(value: Real, high_bits: int, bits: int) -> list[Real]:
    """Split a number into two positive terms, so that an infinite multiple of their sum is not NaN."""
    high = mp.fadd(value, 0, prec=high_bits, rounding="d")
    return [high, round_to(value - high, bits)]


def two_over_pi_words(precision: Precision) -> list[int]:
    """Return a word of zeros, and then enough of 2/pi for the greatest exponent."""
    width = precision.width
    count = (2 ** (precision.exponent_bits - 1) - precision.bits) // width + 5
    with mp.workprec(width * (count + 1)):
        digits = int(mp.ldexp(2 / mp.pi, width * (count - 1)))
    return [digits >> (width * place) & (2**width - 1) for place in reversed(range(count))]


def lgamma_zeros(precision: Precision) -> Iterator[Real]:
    """Yield each negative zero of lgamma that a float can come near, as its offset from the nearest pole."""
    for pole in range(2, int(precision.stirling_from)):
        if mp.factorial(pole) * pole > 2 ** (precision.bits + 2):
            return
        for side in (1, -1) if pole > 2 else (-1,):

            def excess(offset: Real, pole: int = pole) -> Real:
                return abs(mp.rgamma(offset - pole)) - 1

            bracket = side / (4 * mp.factorial(pole)), side * min(0.5, 4 / mp.factorial(pole))
            yield mp.findroot(excess, bracket, solver="anderson")


def constants(precision: Precision) -> Iterator[tuple[str, str, Any]]:
    """Yield the name, description and value of each constant that is not a polynomial."""
    bits, short = precision.bits, precision.bits - precision.exponent_bits
    exact = "An exponent times the first part is exact."
    yield "LN2_PARTS", f"ln(2). {exact}", parts(mp.ln2, short, bits)
    yield "LOG10_2_PARTS", f"log10(2). {exact}", positive_parts(mp.log10(2), short, bits)
    yield "TWO_THIRDS_PARTS", "2/3.", parts(mp.mpf(2) / 3, bits, bits)
    yield "HALF_PI_PARTS", "pi/2.", parts(mp.pi / 2, bits, bits, bits)
    yield "QUARTER_PI_PARTS", "pi/4. Three times the first part is exact.", parts(mp.pi / 4, bits - 2, bits)
    yield "TWO_OVER_PI_WORDS", "The bits of 2/pi, after a word of zeros.", two_over_pi_words(precision)
    yield "ERF_SATURATES", "From here up erf rounds to 1.", precision.erf_saturates
    yield "ERFC_VANISHES", "From here up erfc rounds to 0.", precision.erfc_vanishes
    yield "ERFC_CENTRE", "The argument that ERFC's variable maps to 0.", precision.erfc_centre
    yield "STIRLING_FROM", "From here up STIRLING holds.", precision.stirling_from
    high, low = zip(*(parts(zero, bits, bits) for zero in lgamma_zeros(precision)), strict=True)
    yield "LGAMMA_ZEROS_HIGH", "The zeros of lgamma from -2 down, each less the nearest whole number.", high
    yield "LGAMMA_ZEROS_LOW", "What rounding took from those.", low


def spell(value: Any, precision: Precision) -> str:
    """Write a number, or a sequence of them, as Python."""
    if isinstance(value, list | tuple):
        return f"({', '.join(spell(item, precision) for item in value)})"
    return f"0x{value:0{precision.width // 4}X}" if isinstance(value, int) else repr(float(value))


def assignment(name: str, comment: str, values: list[Any]) -> str:
    """Write a pair of constants, with long tables packed into lines."""
    spelt = [spell(value, precision) for value, precision in zip(values, PRECISIONS, strict=True)]
    if len(line := f"{name} = ({', '.join(spelt)})") <= 120:
        return f"#: {comment}\n{line}\n"
    rows = (textwrap.fill(f"{text},", 120, initial_indent="    ", subsequent_indent="     ") for text in spelt)
    return "\n".join((f"#: {comment}", f"{name} = (", *rows, ")  # fmt: skip\n"))


def assignments() -> Iterator[str]:
    """Derive every constant and polynomial."""
    for single, double in zip(*map(constants, PRECISIONS), strict=True):
        yield assignment(single[0], single[1], [single[2], double[2]])
    tables = ([*elementary_polynomials(), *special_polynomials(precision)] for precision in PRECISIONS)
    for pair in zip(*tables, strict=True):
        fits, errors = [], []
        for table, precision in zip(pair, PRECISIONS, strict=True):
            coefficients, error = table.problem.solve(precision.bits, table.tolerance / 2**precision.bits)
            fits.append(coefficients)
            errors.append(f"{error * 2**precision.bits:.2g}")
        yield assignment(pair[0].name, f"{pair[0].formula}. Error {' and '.join(errors)}.", fits)


if __name__ == "__main__":
    mp.mp.prec = 256
    OUTPUT.write_text("\n".join((HEADER, *assignments())))
