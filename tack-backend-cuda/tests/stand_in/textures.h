// The driver's structs that describe textures.
#pragma once
#include <algorithm>
#include <vector>

#include "runner.h"

struct Volume : Texels {
    std::vector<float> texels;
    bool has_texture = false;
};

struct VolumeDescription {
    size_t lengths[3];
    unsigned format, channels, flags;

    bool is_plain() const {
        constexpr unsigned FLOAT = 0x20;
        return lengths[0] && lengths[1] && lengths[2] && format == FLOAT && channels == 1 && !flags;
    }
};

struct Resource { int type; Volume* volume; };

struct Sampling {
    int address_modes[3], filter, flags;

    bool is_linear_and_clamped() const { return std::count(address_modes, address_modes + 3, 1) == 3 && filter == 1 && !flags; }
};

struct VolumeCopy {
    struct { size_t start[4]; int memory; char *host, *device; Volume* volume; void* reserved; size_t pitch, height; }
        source, destination;
    size_t width_in_bytes, height, depth;

    bool fills_volume() const {
        enum { DEVICE = 2, ARRAY = 3 };
        if (source.memory != DEVICE || destination.memory != ARRAY) return false;
        const size_t* lengths = destination.volume->lengths;
        return width_in_bytes == 4 * lengths[0] && height == lengths[1] && depth == lengths[2] &&
               source.pitch == width_in_bytes && source.height == height;
    }
};
