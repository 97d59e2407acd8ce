// Lets the HIP C++ that Tack generates compile as host C++, to run under the stand-in runtime.
#pragma once
#include "simt.h"

inline int lane() {
    const Index thread = stand_in_thread, group = stand_in_threads;
    return (thread.x + group.x * (thread.y + group.y * thread.z)) % stand_in_subgroup_size;
}

// These add the count of the mask's bits below the thread's lane, in the lower and in the upper 32 lanes.
inline int __builtin_amdgcn_mbcnt_lo(unsigned mask, int sum) { return sum + __popc(mask & ((1ull << lane()) - 1)); }
inline int __builtin_amdgcn_mbcnt_hi(unsigned mask, int sum) { return sum + __popc(mask & ((1ull << lane()) - 1) >> 32); }

inline int __builtin_amdgcn_ds_bpermute(int byte, int word) { return stand_in_shuffle_xor(word, byte / 4 ^ lane()); }

typedef const Texels* hipTextureObject_t;
template <class T> T tex3D(hipTextureObject_t texture, float x, float y, float z) {
    return stand_in_sample(texture, x, y, z);
}
