// The language's own words for g++, which runs a kernel and knows no address space.
#include "kernel.h"

#define kernel
#define device
#define constant const
#define thread
#define threadgroup

#define STAND_IN_BODY(...) { __VA_ARGS__ }
#define STAND_IN_EACH_SPACE(declare, T) declare(, T)
#define STAND_IN_MEMBERS_2 x, y
#define STAND_IN_MEMBERS_3 x, y, z
#define STAND_IN_MEMBERS_4 x, y, z, w
#define STAND_IN_VECTOR(T, n) struct alignas((n + n % 2) * sizeof(T)) T##n { T STAND_IN_MEMBERS_##n; };

// A weak swap may fail for no reason, and every third one here does.
template <class T> bool stand_in_swap_weakly(T* object, T* expected, T desired) {
    static unsigned attempts;
    const bool swaps = ++attempts % 3 && *object == *expected;
    if (swaps) *object = desired;
    else *expected = *object;
    return swaps;
}

// Section 3.1 leaves this undefined for a negative operand, where C++ does not.
template <class A, class B> auto stand_in_remainder(A a, B b) {
    if (a < 0 || b < 0) stand_in_fail("% has a negative operand");
    return a % b;
}
