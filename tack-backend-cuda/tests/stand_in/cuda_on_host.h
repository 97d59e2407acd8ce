// Lets the CUDA C++ that Tack generates compile as host C++, to run under the stand-in driver.
#pragma once
#include "simt.h"

template <class T> T __shfl_xor_sync(unsigned, T value, int mask) { return stand_in_shuffle_xor(value, mask); }

typedef const Texels* cudaTextureObject_t;
template <class T> T tex3D(cudaTextureObject_t texture, float x, float y, float z) {
    return stand_in_sample(texture, x, y, z);
}
