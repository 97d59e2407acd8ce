// What a kernel needs to compile as host C++, in any language: the runner, and the C library's math.
#pragma once
#include "runner.h"

template <class T> T stand_in_shuffle_xor(T value, int mask) {
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = stand_in_exchange(bits, mask);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

namespace c_library {
#define UNARY(name) extern "C" float name##f(float) noexcept; extern "C" double name(double) noexcept;
#define BINARY(name) extern "C" float name##f(float, float) noexcept; extern "C" double name(double, double) noexcept;
UNARY(sqrt) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(fabs) UNARY(cbrt) UNARY(tgamma)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(erf) UNARY(erfc)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(copysign) BINARY(nextafter) BINARY(fmod) BINARY(remainder) BINARY(pow) BINARY(hypot) BINARY(atan2)
#undef UNARY
#undef BINARY
}  // namespace c_library
