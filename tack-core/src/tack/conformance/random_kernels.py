"""Seeded random kernels, for the combinations that nobody thought to write down."""

from __future__ import annotations

import random
from dataclasses import replace

from tack.conformance.case import Case
from tack.conformance.generated.control import control_program
from tack.conformance.generated.images import image_program
from tack.conformance.generated.nests import nest_program
from tack.conformance.generated.program import Program
from tack.conformance.sources import define
from tack.conformance.trials import agrees

#: Too small to pass any error in whole numbers, but any tolerance lets a zero have either sign.
_SIGN_OF_ZERO = 1e-30


def random_program(seed: int, source: str | None = None) -> Program:
    """Draw the program of a seed. Of each seven, four are control flow, two loop nests, and one works on images."""
    draw, kind = random.Random(seed), seed % 7
    if kind % 2:
        program = image_program(draw) if kind == 5 else nest_program(draw)
    else:
        program = control_program(draw, _is_debug(seed), with_groups=kind == 6)
    return replace(program, source=source or program.source)


def random_case(seed: int, source: str | None = None) -> Case:
    """Make the case of a seed. Every fourth runs in debug mode. A `source`, perhaps cut down, replaces its own."""
    name, program = f"random.{seed}", random_program(seed, source)
    reference, tolerance = program.plain_function(f"{name}.plain"), _SIGN_OF_ZERO * program.has_loose_zeros
    trials = agrees(program.make, program.sizes, reference, tolerance, modes=(_is_debug(seed),))
    # Other source gets a file name of its own, as the seed's case may not have read its source yet.
    function = define(f"{name}.cut" if source else name, program.source)
    return Case(name, function, trials, ("atomics",), program.workgroup, uses_every_argument=False)


def _is_debug(seed: int) -> bool:
    return seed % 4 == 3
