// Lets the CUDA C++ that Tack generates compile as host C++, to run under the stand-in driver.
// It includes nothing, because a kernel then compiles several times faster.
#pragma once

typedef __SIZE_TYPE__ size_t;

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)

// The driver runs one group at a time, and switches between its threads only inside these two functions.
struct Index { unsigned x, y, z; };
extern "C" Index threadIdx, blockIdx, gridDim;
extern "C" void stand_in_barrier();
extern "C" unsigned long long stand_in_exchange(unsigned long long bits, int mask);

inline void __syncthreads() { stand_in_barrier(); }

template <class T> T __shfl_xor_sync(unsigned, T value, int mask) {
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = stand_in_exchange(bits, mask);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

typedef unsigned long long cudaTextureObject_t;
extern "C" float stand_in_sample(cudaTextureObject_t texture, float x, float y, float z);
template <class T> T tex3D(cudaTextureObject_t texture, float x, float y, float z) {
    return stand_in_sample(texture, x, y, z);
}

#define ATOMIC(name, result) \
    template <class T> T name(T* address, T value) { T old = *address; *address = result; return old; }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicAnd, old & value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicXor, old ^ value)
ATOMIC(atomicMin, value < old ? value : old)
ATOMIC(atomicMax, old < value ? value : old)
ATOMIC(atomicExch, value)

template <class T> T atomicCAS(T* address, T expected, T desired) {
    T old = *address;
    if (old == expected) *address = desired;
    return old;
}

#define PACK2(name, T) \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }
#define PACKS(name, T) PACK2(name, T) \
    struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; }; \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
PACKS(char, signed char) PACKS(uchar, unsigned char) PACKS(short, short) PACKS(ushort, unsigned short)
PACKS(int, int) PACKS(uint, unsigned) PACKS(float, float)
PACK2(longlong, long long) PACK2(ulonglong, unsigned long long) PACK2(double, double)

inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
inline int __clz(int a) { return a ? __builtin_clz(a) : 32; }
inline int __clzll(long long a) { return a ? __builtin_clzll(a) : 64; }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}

#define UNARY(name) extern "C" float name##f(float) noexcept; extern "C" double name(double) noexcept;
#define BINARY(name) extern "C" float name##f(float, float) noexcept; extern "C" double name(double, double) noexcept;
UNARY(sqrt) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(fabs) UNARY(cbrt) UNARY(tgamma)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(erf) UNARY(erfc)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(copysign) BINARY(nextafter) BINARY(fmod) BINARY(remainder) BINARY(pow) BINARY(hypot) BINARY(atan2)
#define fmaf __builtin_fmaf
#define fma __builtin_fma
#define ldexpf __builtin_ldexpf
#define ldexp __builtin_ldexp
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit
// Unlike the C library's, CUDA's give the other operand for a signalling NaN too.
#define fminf(a, b) (a != a || b < a ? b : a)
#define fmaxf(a, b) (a != a || a < b ? b : a)
#define fmin fminf
#define fmax fmaxf

// For each entry the tests add `STAND_IN_ENTRY(symbol)`, which lets the driver copy its arguments and call it.
template <size_t... places> struct Places {};
template <class... Types, size_t... places> void spread(void (*entry)(Types...), void** arguments, Places<places...>) {
    entry(*(Types*)arguments[places]...);
}
template <class... Types> void spread(void (*entry)(Types...), void** arguments) {
    spread(entry, arguments, Places<__integer_pack(sizeof...(Types))...>());
}
template <class... Types> const size_t* sizes_of(void (*)(Types...)) {
    static const size_t sizes[] = {sizeof(Types)..., 0};
    return sizes;
}
#define STAND_IN_ENTRY(symbol) \
    extern "C" void call_##symbol(void** arguments) { spread(symbol, arguments); } \
    extern "C" const size_t* sizes_##symbol() { return sizes_of(symbol); }
