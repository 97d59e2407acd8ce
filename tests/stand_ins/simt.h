// Lets what the SIMT dialect generates compile as host C++. A backend's header adds its shuffle and its textures.
#pragma once
#include "entry_point.h"
#include "kernel.h"

using namespace c_library;

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
#define threadIdx stand_in_thread
#define blockIdx stand_in_group
#define gridDim stand_in_groups

inline void __syncthreads() { stand_in_barrier(); }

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

#define fmaf __builtin_fmaf
#define fma __builtin_fma
#define ldexpf __builtin_ldexpf
#define ldexp __builtin_ldexp
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit
// Unlike the C library's, a GPU's give the other operand for a signalling NaN too.
#define fminf(a, b) (a != a || b < a ? b : a)
#define fmaxf(a, b) (a != a || a < b ? b : a)
#define fmin fminf
#define fmax fmaxf
