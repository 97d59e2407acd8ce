// Allocations and images. As on a real GPU, an allocation can fail as late as when it is made resident.
#pragma once
#include <vector>

#include "allocations.h"
#include "gpus.h"
#include "runner.h"

struct Block : Placed {
    char* start;
    size_t size;
    bool is_resident = false;

    bool reaches(const void* address) const { return size_t((char*)address - start) < size; }
};

inline auto& pages = *new Allocations(SIZE_MAX, 64);
inline auto& blocks = *new std::map<char*, std::shared_ptr<Block>>;
inline auto& lately_freed = *new std::deque<std::shared_ptr<Block>>;
inline std::map<ze_device_handle_t, size_t> resident_bytes;
// Other programs hold the rest.
inline const size_t free_bytes = std::stoul(setting("STAND_IN_FREE_BYTES", "99000000000"));

// Returns null for the host's pageable memory.
inline std::shared_ptr<Block> block_around(const void* address) {
    auto after = blocks.upper_bound((char*)address);
    return after != blocks.begin() && (--after)->second->reaches(address) ? after->second : nullptr;
}

// Returns the block that holds some bytes, or null if they are pageable.
inline std::shared_ptr<Block> block_holding(const void* address, size_t size) {
    const auto block = block_around(address);
    REQUIRE(!block || pages.holds(address, size), INVALID_SIZE, "some bytes lie past the end of an allocation");
    for (const auto& freed : lately_freed)
        REQUIRE(block || !freed->reaches(address), INVALID_ARGUMENT, "memory is used after it was freed");
    return block;
}

inline void allocate(ze_context_handle_t context, ze_device_handle_t gpu, size_t size, const void* next, void** made) {
    const auto* relaxed = (const ze_relaxed_allocation_limits_exp_desc_t*)next;
    if (relaxed) REQUIRE_KIND(relaxed, RELAXED_ALLOCATION_LIMITS_EXP_DESC);
    const bool is_lifted = model.has_extensions && relaxed &&
                           relaxed->flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE;
    REQUIRE(size && size <= (is_lifted ? MEMORY_BYTES : LARGEST_ALLOCATION), UNSUPPORTED_SIZE,
            "an allocation is too large");
    const auto block = std::make_shared<Block>();
    block->place(context, gpu);
    block->size = size;
    REQUIRE(*made = block->start = pages.allocate(size), OUT_OF_HOST_MEMORY, "the host has no room");
    blocks[block->start] = block;
}

inline void allocate_on_gpu(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* description, size_t size,
                            size_t alignment, ze_device_handle_t gpu, void** made) {
    REQUIRE_KIND(description, DEVICE_MEM_ALLOC_DESC);
    REQUIRE(!description->ordinal && alignment <= 64, INVALID_ARGUMENT, "there is no such memory");
    allocate(context, gpu, size, description->pNext, made);
}

inline void allocate_on_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* description, size_t size,
                             size_t, void** made) {
    REQUIRE_KIND(description, HOST_MEM_ALLOC_DESC);
    allocate(context, nullptr, size, description->pNext, made);
}

inline void make_resident(ze_context_handle_t context, ze_device_handle_t gpu, void* address, size_t size) {
    const auto block = block_holding(address, size);
    REQUIRE(block && block->context == context && block->gpu == gpu, INVALID_ARGUMENT, "this is not the GPU's memory");
    if (block->is_resident) return;
    REQUIRE(resident_bytes[gpu] + block->size <= free_bytes, OUT_OF_DEVICE_MEMORY, nullptr);
    resident_bytes[gpu] += block->size;
    block->is_resident = true;
}

inline void free_block(ze_context_handle_t context, void* address) {
    const auto block = block_around(address);
    REQUIRE(block && block->start == address && block->context == context, INVALID_ARGUMENT, "this is no allocation");
    REQUIRE(!block->users, HANDLE_OBJECT_IN_USE, "memory is freed while a queued command uses it");
    if (block->is_resident) resident_bytes[block->gpu] -= block->size;
    block->is_live = false;
    pages.free(address);
    blocks.erase(block->start);
    lately_freed.push_back(block);
    // Older ones may have been unmapped, and be pageable memory by now.
    if (lately_freed.size() > 64) lately_freed.pop_front();
}

inline void report_allocation(ze_context_handle_t context, const void* address,
                              ze_memory_allocation_properties_t* properties, ze_device_handle_t* gpu) {
    REQUIRE_KIND(properties, MEMORY_ALLOCATION_PROPERTIES);
    const auto block = block_around(address);
    const bool is_known = block && block->context == context;
    properties->type = !is_known ? ZE_MEMORY_TYPE_UNKNOWN : block->gpu ? ZE_MEMORY_TYPE_DEVICE : ZE_MEMORY_TYPE_HOST;
    if (gpu) *gpu = is_known ? block->gpu : nullptr;
}

inline void report_range(ze_context_handle_t, const void* address, void** start, size_t* size) {
    const auto block = block_around(address);
    REQUIRE(block, INVALID_ARGUMENT, "this is no allocation");
    *start = block->start, *size = block->size;
}

struct Image : Placed {
    Texels texels;
    std::vector<float> values;
};

inline void report_filters(ze_device_handle_t gpu, const ze_image_desc_t* description,
                           ze_image_properties_t* properties) {
    find<Gpu>(gpu);
    REQUIRE_KIND(description, IMAGE_DESC);
    REQUIRE_KIND(properties, IMAGE_PROPERTIES);
    properties->samplerFilterFlags = model.has_images ? ZE_IMAGE_SAMPLER_FILTER_FLAG_LINEAR : 0;
}

inline void create_image(ze_context_handle_t context, ze_device_handle_t gpu, const ze_image_desc_t* description,
                         ze_image_handle_t* made) {
    REQUIRE_KIND(description, IMAGE_DESC);
    REQUIRE(model.has_images, UNSUPPORTED_FEATURE, "this GPU has no images");
    const ze_image_format_t& format = description->format;
    REQUIRE(description->type == ZE_IMAGE_TYPE_3D && !description->miplevels && format.x == ZE_IMAGE_FORMAT_SWIZZLE_R &&
                format.layout == ZE_IMAGE_FORMAT_LAYOUT_32 && format.type == ZE_IMAGE_FORMAT_TYPE_FLOAT,
            UNSUPPORTED_IMAGE_FORMAT, "an image is no volume of f32");
    Texels texels{{description->width, description->height, description->depth}};
    for (size_t length : texels.lengths)
        REQUIRE(length && length <= IMAGE_LENGTH, INVALID_SIZE, "an image is too large");
    Image& image = create<Image>(made);
    image.place(context, gpu);
    image.values.resize(texels.lengths[0] * texels.lengths[1] * texels.lengths[2], -12345);
    texels.values = image.values.data();
    image.texels = texels;
}
