// The driver and its two GPUs, and all that they report. STAND_IN_GPU and STAND_IN_API choose what they are.
#pragma once
#include <cstring>

#include "objects.h"

struct Model {
    uint32_t number, group_size, shared_bytes, unit_width;
    bool has_f64, has_long_atomics, has_images, has_extensions;
};

inline const Model model = std::map<std::string, Model>{
    {"pvc", {0x0bd5, 1024, 128 << 10, 16, true, true, false, true}},
    {"dg2", {0x56a0, 1024, 64 << 10, 8, false, true, true, true}},
    {"tgllp", {0x9a49, 512, 64 << 10, 8, false, false, true, false}},
    // Newer than the libocloc of the tests, which does not know its number.
    {"bmg", {0xe20b, 1024, 128 << 10, 16, true, true, true, true}},
}.at(setting("STAND_IN_GPU", "pvc"));

// The minor number of the specification that it follows.
inline const unsigned api_version = std::stoi(setting("STAND_IN_API", "1.14").substr(2));

constexpr size_t MEMORY_BYTES = 8ul << 30, LARGEST_ALLOCATION = 4ul << 30;
constexpr uint32_t ARGUMENT_BYTES = 2048, IMAGE_LENGTH = 2048, GROUP_COUNTS[] = {UINT32_MAX, 65535, 65535};
// The first group only copies, so a runtime has to look for the one that computes.
constexpr uint32_t COMPUTE_GROUP = 1;

struct Driver : Object {};
struct Gpu : Object {};
struct Context : Object {};

inline ze_driver_handle_t the_driver;
inline ze_device_handle_t the_gpus[2];
inline ze_context_handle_t default_context;

inline void initialize(ze_init_flags_t) {
    if (the_driver) return;
    create<Driver>(&the_driver);
    for (auto& gpu : the_gpus) create<Gpu>(&gpu);
    create<Context>(&default_context);
}

inline void list_drivers(uint32_t* count, ze_driver_handle_t* drivers) {
    list_items(count, drivers, 1, [](auto& driver, int) { driver = the_driver; });
}

inline void report_version(ze_driver_handle_t driver, ze_api_version_t* version) {
    find<Driver>(driver);
    *version = (ze_api_version_t)ZE_MAKE_VERSION(1, api_version);
}

inline void report_driver(ze_driver_handle_t, ze_driver_properties_t* properties) {
    properties->uuid = {1};
    properties->driverVersion = 1;
}

inline void list_extensions(ze_driver_handle_t, uint32_t* count, ze_driver_extension_properties_t* extensions) {
    const char* names[] = {ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, ZE_FLOAT_ATOMICS_EXT_NAME};
    list_items(count, extensions, model.has_extensions ? 2 : 0, [&](auto& extension, int place) {
        strcpy(extension.name, names[place]);
        extension.version = ZE_MAKE_VERSION(1, 0);
    });
}

inline void list_gpus(ze_driver_handle_t driver, uint32_t* count, ze_device_handle_t* gpus) {
    find<Driver>(driver);
    list_items(count, gpus, std::stoi(setting("STAND_IN_GPUS", "2")), [](auto& gpu, int at) { gpu = the_gpus[at]; });
}

inline void report_gpu(ze_device_handle_t gpu, ze_device_properties_t* properties) {
    find<Gpu>(gpu);
    REQUIRE_KIND(properties, DEVICE_PROPERTIES);
    *properties = {
        .stype = properties->stype, .pNext = properties->pNext, .type = ZE_DEVICE_TYPE_GPU, .vendorId = 0x8086,
        .deviceId = model.number, .coreClockRate = 1500, .maxMemAllocSize = LARGEST_ALLOCATION, .numThreadsPerEU = 8,
        .physicalEUSimdWidth = model.unit_width, .numEUsPerSubslice = 8, .numSubslicesPerSlice = 2, .numSlices = 1,
    };
    strcpy(properties->name, "Stand-in GPU");
}

inline void report_groups(ze_device_handle_t gpu, ze_device_compute_properties_t* properties) {
    find<Gpu>(gpu);
    REQUIRE_KIND(properties, DEVICE_COMPUTE_PROPERTIES);
    const auto [x, y, z] = GROUP_COUNTS;
    const uint32_t size = model.group_size;
    *properties = {properties->stype, properties->pNext, size, size, size, size, x, y, z,
                   model.shared_bytes, 2, {16, 32}};
}

inline void report_abilities(ze_device_handle_t gpu, ze_device_module_properties_t* properties) {
    find<Gpu>(gpu);
    REQUIRE_KIND(properties, DEVICE_MODULE_PROPERTIES);
    properties->spirvVersionSupported = ZE_MAKE_VERSION(1, 4);
    properties->flags = (model.has_f64 ? ZE_DEVICE_MODULE_FLAG_FP64 : 0) |
                        (model.has_long_atomics ? ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS : 0);
    properties->fp32flags = ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST |
                            ZE_DEVICE_FP_FLAG_FMA | (model.has_f64 ? ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT : 0);
    properties->fp64flags = model.has_f64 ? properties->fp32flags : 0;
    properties->maxArgumentsSize = ARGUMENT_BYTES;
    if (auto* atomics = (ze_float_atomic_ext_properties_t*)properties->pNext) {
        REQUIRE(model.has_extensions, UNSUPPORTED_FEATURE, "the driver has no extension for float atomics");
        REQUIRE_KIND(atomics, FLOAT_ATOMIC_EXT_PROPERTIES);
        atomics->fp32Flags = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD;
        atomics->fp64Flags = model.has_f64 ? atomics->fp32Flags : 0;
    }
}

inline void list_queue_groups(ze_device_handle_t gpu, uint32_t* count, ze_command_queue_group_properties_t* groups) {
    find<Gpu>(gpu);
    list_items(count, groups, 2, [](auto& group, int place) {
        REQUIRE_KIND(&group, COMMAND_QUEUE_GROUP_PROPERTIES);
        group.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        if (place == COMPUTE_GROUP) group.flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
        group.numQueues = 1;
    });
}

inline void list_memories(ze_device_handle_t gpu, uint32_t* count, ze_device_memory_properties_t* memories) {
    find<Gpu>(gpu);
    list_items(count, memories, 1, [](auto& memory, int) {
        REQUIRE_KIND(&memory, DEVICE_MEMORY_PROPERTIES);
        memory.totalSize = MEMORY_BYTES;
    });
}

inline void report_image_limits(ze_device_handle_t gpu, ze_device_image_properties_t* limits) {
    find<Gpu>(gpu);
    REQUIRE_KIND(limits, DEVICE_IMAGE_PROPERTIES);
    *limits = {limits->stype, limits->pNext};
    if (model.has_images) limits->maxImageDims3D = IMAGE_LENGTH, limits->maxSamplers = limits->maxReadImageArgs = 16;
}

inline void create_context(ze_driver_handle_t driver, const ze_context_desc_t* description, ze_context_handle_t* made) {
    find<Driver>(driver);
    REQUIRE_KIND(description, CONTEXT_DESC);
    create<Context>(made);
}

// Where an object was made. It may be used nowhere else, except that the host's memory suits any GPU.
struct Placed : Object {
    ze_context_handle_t context;
    ze_device_handle_t gpu;

    void place(ze_context_handle_t in, ze_device_handle_t on) {
        find<Context>(context = in);
        if ((gpu = on)) find<Gpu>(gpu);
    }
    void require_beside(const Placed& other) const {
        REQUIRE(is_live, INVALID_ARGUMENT, "an argument was freed after it was set");
        REQUIRE(context == other.context && (!gpu || gpu == other.gpu), INVALID_ARGUMENT,
                "an object of another GPU or context is used");
    }
};
