// The part of HIP that Tack's kernels use, on the same built-ins and library functions as hipRTC's own header.
// Parsing that header takes several times as long as all the rest of compiling a small kernel.
#if HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR < 603 || defined(__gfx941__)
#error "here exact square roots and atomics need more than the built-ins"
#endif

typedef __SIZE_TYPE__ size_t;

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define INLINE static __device__ inline __attribute__((always_inline))
#define LIBRARY extern "C" __device__ __attribute__((const))

struct Place { unsigned x, y, z; };
#define PLACE(name) \
    LIBRARY size_t __ockl_get_##name(unsigned); \
    INLINE Place name() { \
        return {(unsigned)__ockl_get_##name(0), (unsigned)__ockl_get_##name(1), (unsigned)__ockl_get_##name(2)}; \
    }
PLACE(local_id) PLACE(group_id) PLACE(num_groups)
#define threadIdx local_id()
#define blockIdx group_id()
#define gridDim num_groups()

INLINE void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#define ATOMIC(name, builtin) \
    template <class T> INLINE T name(T* address, T value) { \
        return builtin(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
    }
ATOMIC(atomicAdd, __hip_atomic_fetch_add)
ATOMIC(atomicAnd, __hip_atomic_fetch_and)
ATOMIC(atomicOr, __hip_atomic_fetch_or)
ATOMIC(atomicXor, __hip_atomic_fetch_xor)
ATOMIC(atomicMin, __hip_atomic_fetch_min)
ATOMIC(atomicMax, __hip_atomic_fetch_max)
ATOMIC(atomicExch, __hip_atomic_exchange)

template <class T> INLINE T atomicCAS(T* address, T expected, T desired) {
    __hip_atomic_compare_exchange_strong(address, &expected, desired, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                         __HIP_MEMORY_SCOPE_AGENT);
    return expected;
}

#define PAIR(stem, T) \
    typedef T stem##2 __attribute__((ext_vector_type(2))); \
    INLINE stem##2 make_##stem##2(T x, T y) { return {x, y}; }
#define VECTORS(stem, T) PAIR(stem, T) \
    typedef T stem##4 __attribute__((ext_vector_type(4))); \
    INLINE stem##4 make_##stem##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(char, signed char) VECTORS(uchar, unsigned char) VECTORS(short, short) VECTORS(ushort, unsigned short)
VECTORS(int, int) VECTORS(uint, unsigned) VECTORS(float, float)
PAIR(longlong, long long) PAIR(ulonglong, unsigned long long) PAIR(double, double)

LIBRARY unsigned __ockl_clz_u32(unsigned);
LIBRARY unsigned long __ockl_clz_u64(unsigned long);
LIBRARY int __ockl_mul_hi_i32(int, int);
LIBRARY unsigned __ockl_mul_hi_u32(unsigned, unsigned);
#define __clz __ockl_clz_u32
#define __clzll __ockl_clz_u64
#define __mulhi __ockl_mul_hi_i32
#define __umulhi __ockl_mul_hi_u32
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll

#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit

#define FORWARD(name, T, function) template <class... Types> INLINE T name(Types... values) { return function(values...); }
#define BUILT_IN(name) FORWARD(name##f, float, __builtin_##name##f) FORWARD(name, double, __builtin_##name)
BUILT_IN(sqrt) BUILT_IN(floor) BUILT_IN(ceil) BUILT_IN(trunc) BUILT_IN(rint) BUILT_IN(fabs)
BUILT_IN(fmin) BUILT_IN(fmax) BUILT_IN(fma) BUILT_IN(copysign) BUILT_IN(ldexp)

#define OCML(name, suffix, T, bits, ...) \
    LIBRARY T __ocml_##name##_f##bits(__VA_ARGS__); \
    FORWARD(name##suffix, T, __ocml_##name##_f##bits)
#define UNARY(name) OCML(name, f, float, 32, float) OCML(name, , double, 64, double)
#define BINARY(name) OCML(name, f, float, 32, float, float) OCML(name, , double, 64, double, double)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(cbrt)
UNARY(sin) UNARY(cos) UNARY(asin) UNARY(acos) UNARY(sinh) UNARY(cosh) UNARY(asinh) UNARY(acosh)
UNARY(erf) UNARY(erfc) UNARY(tgamma)
BINARY(nextafter) BINARY(fmod) BINARY(remainder) BINARY(hypot)

#line 1
