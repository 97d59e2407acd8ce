"""The processors that code can be made for, and the `Target` of each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cache

import llvmlite.binding as llvm  # type: ignore[import-untyped]

from tack.ir import Target

_EVERYWHERE = """
    parallel reduce accumulate atomic atomic_cas allocate table threads barrier
    muladd abs min max minimum maximum copysign isnan isinf isfinite signbit to_int
    shl shr popcount clz ctz rotl rotr mul_hi add_sat sub_sat
"""

# Generic x86 processors that LLVM knows, with the features that this backend asks about or that the host must have.
_SSE4 = ("sse2", "ssse3", "sse4.1", "sse4.2", "popcnt")
_AVX2 = (*_SSE4, "avx", "avx2", "fma", "bmi", "bmi2", "lzcnt", "movbe", "f16c")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
_X86_LEVELS = {"sse4": ("x86-64-v2", _SSE4), "avx2": ("x86-64-v3", _AVX2), "avx512": ("x86-64-v4", _AVX512)}

ARCHITECTURES = ("host", "scalar", *_X86_LEVELS, "neon")


@dataclass(frozen=True)
class Machine:
    """A processor as LLVM names it, and what the code generator needs to know about it."""

    triple: str
    cpu: str
    #: LLVM's list of features, such as "+avx2,-avx512f".
    features: str
    #: Whether loops are vectorized.
    vectors: bool = True

    @classmethod
    def of(cls, target: Target) -> Machine:
        """Return the machine that a target of this backend describes."""
        return cls(**target.options)

    def has(self, feature: str) -> bool:
        """Tell whether the processor has one of LLVM's features."""
        return f"+{feature}," in f"{self.features},"

    @property
    def is_x86(self) -> bool:
        """Whether it is an x86-64 processor."""
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        """Whether it is an AArch64 processor."""
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def has_mask_registers(self) -> bool:
        """Whether any load, store or gather can be masked at no cost, as with AVX-512."""
        return self.has("avx512bw") and self.has("avx512vl")

    def masks_memory(self, bits: int) -> bool:
        """Tell whether an instruction loads or stores some lanes of a vector whose elements have a width."""
        return self.has_mask_registers or (self.has("avx") and bits >= 32)

    @property
    def converts_wide_integers(self) -> bool:
        """Whether an instruction converts a vector of 64-bit integers to floats, and back."""
        return self.is_arm or self.has("avx512dq")

    @property
    def has_fma(self) -> bool:
        """Whether one instruction multiplies and adds."""
        return self.is_arm or self.has("fma")

    @property
    def register_bits(self) -> int:
        """The width of a vector register."""
        return 512 if self.has_mask_registers else 256 if self.has("avx2") else 128

    @property
    def registers(self) -> int:
        """The number of vector registers."""
        return 32 if self.has_mask_registers or self.is_arm else 16

    @property
    def function_attributes(self) -> str:
        """LLVM's attributes for every function."""
        # Without these widths LLVM splits 512-bit vectors in two. Probes make a large frame hit the guard page.
        widths = f'"min-legal-vector-width"="{self.register_bits}" "prefer-vector-width"="{self.register_bits}"'
        # Windows always probes, through `__chkstk`. There LLVM would take "inline-asm" for the name of a function.
        probes = "" if "windows" in self.triple else ' "probe-stack"="inline-asm"'
        return f"nounwind alignstack={self.register_bits // 8}{probes} {widths}"

    def runs(self, other: Machine) -> bool:
        """Tell whether this processor can run the code of another."""
        needed = [feature[1:] for feature in other.features.split(",") if feature.startswith("+")]
        return other.triple == self.triple and all(map(self.has, needed))


@cache
def host_machine() -> Machine:
    """Return the processor that this process runs on."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    return Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def find_machine(architecture: str) -> Machine:
    """Return the machine that one of `ARCHITECTURES`, or the name of the host's processor, stands for."""
    host = host_machine()
    if architecture in ("host", host.cpu):
        return host
    if architecture == "scalar":
        return replace(host, vectors=False)
    if architecture == "neon":
        return Machine(host.triple if host.is_arm else "aarch64-unknown-linux-gnu", "generic", "")
    if architecture in _X86_LEVELS:
        cpu, features = _X86_LEVELS[architecture]
        triple = host.triple if host.is_x86 else "x86_64-unknown-linux-gnu"
        return Machine(triple, cpu, ",".join(f"+{feature}" for feature in features))
    raise ValueError(f"unknown CPU architecture {architecture!r}; the choices are {', '.join(ARCHITECTURES)}")


def make_target(architecture: str, without: Iterable[str] = ()) -> Target:
    """Describe an architecture to the core. Only what needs no math library is native; the core expands the rest."""
    machine = find_machine(architecture)
    native = set(_EVERYWHERE.split())
    if machine.has_fma:
        native.add("fma")
    if machine.is_arm or machine.has("sse4.1"):
        native.update(("ceil", "trunc", "rint"))
    name = machine.cpu if architecture == "host" else architecture
    return Target(
        "cpu", name, frozenset(native), frozenset(without), runs_main=True, narrow_offsets=True, options=asdict(machine)
    )
