"""The ops that expansions call by name, and the annotations of the values that they pass.

Two estimates aside, these are the exact ops alone. An approximate one is called as its expansion, whose error is
known: a target's own `exp` may use up the whole of the bound that `cosh` has to meet.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from tack.frontend.intrinsics import intrinsic

# An expansion is typed afresh at each use, so to a type checker these are only documentation.
Float: TypeAlias = Any
Integer: TypeAlias = Any
Boolean: TypeAlias = Any

bitcast = intrinsic("bitcast")
clz = intrinsic("clz")
copysign = intrinsic("copysign")
floor = intrinsic("floor")
fma = intrinsic("fma")
fmod = intrinsic("fmod")
isfinite = intrinsic("isfinite")
isinf = intrinsic("isinf")
isnan = intrinsic("isnan")
ldexp = intrinsic("ldexp")
mul_hi = intrinsic("mul_hi")
popcount = intrinsic("popcount")
quot = intrinsic("quot")
reciprocal_estimate = intrinsic("reciprocal_estimate")
rem = intrinsic("rem")
rint = intrinsic("rint")
rsqrt_estimate = intrinsic("rsqrt_estimate")
shl_unchecked = intrinsic("shl_unchecked")
shr_unchecked = intrinsic("shr_unchecked")
signbit = intrinsic("signbit")
sqrt = intrinsic("sqrt")
to_int_unchecked = intrinsic("to_int_unchecked")
