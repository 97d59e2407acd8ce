"""What CUDA can compile: its dialect, and the `Target` of each architecture."""

from __future__ import annotations

import re
from dataclasses import replace

from tack.emit.simt import SIMT
from tack.emit.spellings import library_rows
from tack.ir import Grid, Target

# NVIDIA documents each of these to be within the op table's bound. `lgamma` is not, between -23 and -2.
_ACCURATE_FUNCTIONS = (
    "exp exp2 expm1 log log2 log10 log1p cbrt pow sin cos tan asin acos atan atan2 "
    "sinh cosh tanh asinh acosh atanh erf erfc gamma"
)

DIALECT = replace(
    SIMT,
    spellings={
        **SIMT.spellings,
        **library_rows(_ACCURATE_FUNCTIONS, f32_suffix="f"),
        # The f64 one overflows next to the largest number.
        "hypot:f32": "hypotf($operands)",
        "sample": "tex3D<float>($operands)",
        "shuffle_xor": "__shfl_xor_sync(0xffffffffu, $a, $mask)",
    },
    # Without the second bound, NVIDIA's assembler saves registers by computing addresses again and loading late.
    hinted_entry_header=SIMT.entry_header.replace("$threads", "$threads, $groups"),
    image_type="cudaTextureObject_t",
)

_DEFAULT_ARCHITECTURE = "sm_90"
#: An H100's: 132 multiprocessors of 2048 threads.
_DEFAULT_RESIDENT_THREADS = 132 * 2048


def make_target(capability: int, resident_threads: int = _DEFAULT_RESIDENT_THREADS) -> Target:
    """Return the target for a compute capability, which is 90 for 9.0."""
    grid = Grid(
        max_groups=(2**31 - 1, 65535, 65535),
        max_group_size=1024,
        shared_bytes=48 * 1024,
        subgroup_size=32,
        resident_threads=resident_threads,
    )
    return Target(
        "cuda",
        f"sm_{capability}",
        native=DIALECT.native,
        faulty=frozenset(["atomic.add:f64"] if capability < 60 else []),
        grid=grid,
        narrow_offsets=True,
        options={"capability": capability},
    )


def named_target(architecture: str | None) -> Target:
    """Return the target for an architecture that NVRTC knows, or raise ValueError."""
    from tack_backend_cuda.compiler import capabilities

    match = re.fullmatch(r"sm_(\d+)", architecture or _DEFAULT_ARCHITECTURE)
    if not match or int(match[1]) not in capabilities():
        known = ", ".join(f"sm_{capability}" for capability in capabilities())
        raise ValueError(f"unknown cuda architecture {architecture!r}; this NVRTC knows {known}")
    return make_target(int(match[1]))
