// The language's own words for clang, which only checks a kernel. OpenCL has `kernel` and `constant` already.
#define device __global
#define thread __private
#define threadgroup __local

// OpenCL has types of these names built in. With these, a kernel gets only those that the header declares.
#define atomic_int stand_in_atomic_int
#define atomic_uint stand_in_atomic_uint
#define atomic_float stand_in_atomic_float

#define STAND_IN_BODY(...) ;
#define STAND_IN_EACH_SPACE(declare, T) declare(device, T) declare(threadgroup, T)
#define STAND_IN_VECTOR(T, n) typedef T T##n __attribute__((ext_vector_type(n)));

// OpenCL writes a vector's constructor as a cast.
#define float3(...) (float3)(__VA_ARGS__)
#define char2(...) (char2)(__VA_ARGS__)
#define char4(...) (char4)(__VA_ARGS__)
#define uchar2(...) (uchar2)(__VA_ARGS__)
#define uchar4(...) (uchar4)(__VA_ARGS__)
#define short2(...) (short2)(__VA_ARGS__)
#define short4(...) (short4)(__VA_ARGS__)
#define ushort2(...) (ushort2)(__VA_ARGS__)
#define ushort4(...) (ushort4)(__VA_ARGS__)
#define int2(...) (int2)(__VA_ARGS__)
#define int4(...) (int4)(__VA_ARGS__)
#define uint2(...) (uint2)(__VA_ARGS__)
#define uint4(...) (uint4)(__VA_ARGS__)
#define long2(...) (long2)(__VA_ARGS__)
#define long4(...) (long4)(__VA_ARGS__)
#define ulong2(...) (ulong2)(__VA_ARGS__)
#define ulong4(...) (ulong4)(__VA_ARGS__)
#define float2(...) (float2)(__VA_ARGS__)
#define float4(...) (float4)(__VA_ARGS__)
