// OpenCL's built-in functions, under the names that the translator from SPIR-V gives them. C++ mangles most alike.
#include "kernel.h"

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;

static size_t along(const Index& index, uint axis) { return (&index.x)[axis]; }
size_t get_local_id(uint axis) { return along(stand_in_thread, axis); }
size_t get_group_id(uint axis) { return along(stand_in_group, axis); }
size_t get_num_groups(uint axis) { return along(stand_in_groups, axis); }
void barrier(uint) { stand_in_barrier(); }

#define UNARY(name) \
    float name(float a) { return c_library::name##f(a); } \
    double name(double a) { return c_library::name(a); }
#define BINARY(name) \
    float name(float a, float b) { return c_library::name##f(a, b); } \
    double name(double a, double b) { return c_library::name(a, b); }
UNARY(sqrt) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(fabs) UNARY(cbrt) UNARY(erf) UNARY(erfc)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(asin) UNARY(acos) UNARY(sinh) UNARY(cosh) UNARY(asinh) UNARY(acosh)
BINARY(copysign) BINARY(nextafter) BINARY(fmod) BINARY(remainder) BINARY(hypot)

// One unit in the last place too high, as an estimate may be.
float rsqrt(float a) {
    const float exact = 1 / __builtin_sqrt(a);
    return __builtin_isnormal(exact) ? c_library::nextafterf(exact, __builtin_inff()) : exact;
}

#define OF_FLOATS(T, suffix) \
    T fma(T a, T b, T c) { return __builtin_fma##suffix(a, b, c); } \
    T ldexp(T a, int b) { return __builtin_ldexp##suffix(a, b); } \
    T fmin(T a, T b) { return a != a || b < a ? b : a; } \
    T fmax(T a, T b) { return a != a || a < b ? b : a; } \
    int isnan(T a) { return a != a; } \
    int isinf(T a) { return !!__builtin_isinf(a); } \
    int isfinite(T a) { return !!__builtin_isfinite(a); } \
    int signbit(T a) { return !!__builtin_signbit(a); }
OF_FLOATS(float, f) OF_FLOATS(double, )

template <class T> static T saturated(__int128 value) {
    constexpr int is_signed = T(-1) < 0;
    constexpr __int128 beyond = __int128(1) << (8 * sizeof(T) - is_signed), least = is_signed ? -beyond : 0;
    return value < least ? least : value >= beyond ? beyond - 1 : value;
}

#define OF_INTEGERS(T, Unsigned, Wide) \
    T popcount(T a) { return __builtin_popcountl((Unsigned)a); } \
    T clz(T a) { return 8 * sizeof a - (a ? 64 - __builtin_clzl((Unsigned)a) : 0); } \
    T mul_hi(T a, T b) { return (Wide)a * b >> 8 * sizeof a; } \
    T add_sat(T a, T b) { return saturated<T>((__int128)a + b); } \
    T sub_sat(T a, T b) { return saturated<T>((__int128)a - b); }
#define OF_WIDTH(T) OF_INTEGERS(T, u##T, __int128) OF_INTEGERS(u##T, u##T, unsigned __int128)
OF_WIDTH(char) OF_WIDTH(short) OF_WIDTH(int) OF_WIDTH(long)

// C++ has no address spaces, so these are defined under their mangled names. `name` starts with its length, and `code`
// is the letter of the type.
#define IN_SPACE(symbol, T, result, ...) \
    extern "C" T symbol(T* address, __VA_ARGS__) { const T old = *address; *address = result; return old; }
#define IN_BOTH_SPACES(name, codes, ...) \
    IN_SPACE(_Z##name##PU3AS1V##codes, __VA_ARGS__) IN_SPACE(_Z##name##PU3AS3V##codes, __VA_ARGS__)
#define ATOMIC(name, T, code, result) IN_BOTH_SPACES(name, code##code, T, result, T value)
#define ATOMICS(T, code, add, least, most, both, either, differing, exchange, compare) \
    ATOMIC(add, T, code, (ulong)old + value) \
    ATOMIC(least, T, code, value < old ? value : old) \
    ATOMIC(most, T, code, old < value ? value : old) \
    ATOMIC(both, T, code, old & value) \
    ATOMIC(either, T, code, old | value) \
    ATOMIC(differing, T, code, old ^ value) \
    ATOMIC(exchange, T, code, value) \
    IN_BOTH_SPACES(compare, code##code##code, T, old == expected ? value : old, T expected, T value)
#define OF_32_BITS(T, code) \
    ATOMICS(T, code, 10atomic_add, 10atomic_min, 10atomic_max, 10atomic_and, 9atomic_or, 10atomic_xor, 11atomic_xchg, \
            14atomic_cmpxchg)
#define OF_64_BITS(T, code) \
    ATOMICS(T, code, 8atom_add, 8atom_min, 8atom_max, 8atom_and, 7atom_or, 8atom_xor, 9atom_xchg, 12atom_cmpxchg)
OF_32_BITS(int, i) OF_32_BITS(uint, j) OF_64_BITS(long, l) OF_64_BITS(ulong, m)
ATOMIC(10atomic_add, float, f, old + value)
ATOMIC(10atomic_add, double, d, old + value)
ATOMIC(8atom_add, double, d, old + value)
ATOMIC(11atomic_xchg, float, f, value)

using float4 = float __attribute__((vector_size(16)));

extern "C" size_t __translate_sampler_initializer(int settings) { return settings; }

extern "C" float4 _Z11read_imagef14ocl_image3d_ro11ocl_samplerDv4_f(const Texels* image, size_t sampler, float4 at) {
    constexpr size_t CLAMP_TO_EDGE = 0x2, LINEAR = 0x20;
    if (sampler != (CLAMP_TO_EDGE | LINEAR)) stand_in_fail("a sampler is not linear and clamped to the edge");
    return float4{stand_in_sample(image, at[0], at[1], at[2]), 0, 0, 1};
}
