// The runtime's enums and structs, as AMD's bindings lay them out.
#pragma once
#include <cstddef>

enum Error {
    SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONFIGURATION = 9, INVALID_PITCH = 12,
    INVALID_DEVICE_POINTER = 17, INVALID_DIRECTION = 21, NO_DEVICE = 100, INVALID_DEVICE = 101, NO_BINARY_FOR_GPU = 209,
    INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600, LAUNCH_FAILURE = 719, NOT_SUPPORTED = 801,
};
enum CopyKind { DEVICE_TO_DEVICE = 3, INFERRED = 4 };
enum MemoryType { UNREGISTERED, HOST, DEVICE };

struct Properties {
    char name[256], skipped_0[32];
    size_t memory_bytes, shared_bytes;
    char skipped_1[84];
    int compute_units;
    char skipped_2[64];
    int largest_texture[3];
    char skipped_3[156];
    int threads_of_unit;
    char skipped_4[532], target_id[256], skipped_5[56];
};
static_assert(sizeof(Properties) == 1472);

struct PointerAttributes { int type, device; const void *on_device, *on_host; int is_managed; unsigned flags; };

struct Extent { size_t width, height, depth; };

struct Channels {
    int bits[4], kind;

    bool is_one_float() const { return bits[0] == 32 && !bits[1] && !bits[2] && !bits[3] && kind == 2; }
};

struct Array;
struct Resource { int type; Array* array; };

struct Sampling {
    int address_modes[3], filter, the_rest[12];

    bool is_linear_and_clamped() const {
        for (int word : the_rest) if (word) return false;
        return address_modes[0] == 1 && address_modes[1] == 1 && address_modes[2] == 1 && filter == 1;
    }
};

struct VolumeCopy {
    struct { Array* array; size_t start[3]; char* pointer; size_t pitch, width, height; } source, destination;
    Extent extent;
    CopyKind kind;
};
