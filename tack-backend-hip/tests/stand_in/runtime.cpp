// A stand-in for libamdhip64 with small GPUs, under AMD's real bindings. STAND_IN_HIP_GPUS lists their processors.
// Work waits in its stream until the host must wait. What AMD documents as an error is one, and so is much that it
// leaves undefined; a mistake that no call could report ends the process.
#include <elf.h>

#include <utility>

#include "state.h"

extern "C" {

// For tests. After this one, the next call of that name fails.
void stand_in_plan_failure(const char* name, Error error) { planned_failures[name] = error; }
int stand_in_planned_failures() { return planned_failures.size(); }
int stand_in_modules() { return live<Module>().size(); }

// Devices

Error hipRuntimeGetVersion(int* version) { return *version = 1, SUCCESS; }
Error hipGetLastError() { return std::exchange(last_error, SUCCESS); }
Error hipGetDeviceCount(int* count) { *count = 0; CALL; return *count = gpus.size(), SUCCESS; }
Error hipGetDevice(int* index) { CALL; return *index = current, SUCCESS; }
Error hipSetDevice(unsigned index) { CALL; REQUIRE(index < gpus.size(), INVALID_DEVICE); return current = index, SUCCESS; }
Error hipDeviceSynchronize() { CALL; return finish(gpu), SUCCESS; }

Error hipGetDevicePropertiesR0600(Properties* properties, unsigned index) {
    CALL;
    REQUIRE(index < gpus.size(), INVALID_DEVICE);
    *properties = {"Stand-in GPU"};
    properties->memory_bytes = MEMORY_BYTES, properties->shared_bytes = 64 * 1024;
    properties->compute_units = 2, properties->threads_of_unit = 2560;
    std::fill_n(properties->largest_texture, 3, LARGEST_TEXTURE);
    return strcpy(properties->target_id, gpus[index]->target_id.c_str()), SUCCESS;
}

// Streams and events

Error hipStreamCreateWithFlags(Stream** stream, unsigned flags) {
    CALL;
    REQUIRE(flags == 1, NOT_SUPPORTED);  // Only streams that do not wait for the null stream.
    return create(stream, Stream{{}, gpu});
}
Error hipStreamSynchronize(Stream* stream) { CALL; RESOLVE(stream); return stream->finish(), SUCCESS; }
Error hipStreamQuery(Stream* stream) { CALL; RESOLVE(stream); return stream->is_idle() ? SUCCESS : NOT_READY; }

Error hipEventCreateWithFlags(Event** event, unsigned flags) {
    CALL;
    REQUIRE(flags < 4, INVALID_VALUE);
    return create(event, Event{gpu});
}
Error hipEventRecord(Event* event, Stream* stream) {
    CALL;
    RESOLVE(stream);
    REQUIRE(is_live(event) && event->gpu == stream->gpu, INVALID_HANDLE);
    if (!event->mark.is_passed()) stand_in_fail("an event was recorded again before its stream had passed it");
    return event->mark = {stream, stream->latest()}, SUCCESS;
}
Error hipEventSynchronize(Event* event) { CALL; REQUIRE(is_live(event), INVALID_HANDLE); return event->mark.wait(), SUCCESS; }
Error hipEventDestroy(Event* event) { CALL; REQUIRE(live<Event>().erase(event), INVALID_HANDLE); return SUCCESS; }
Error hipStreamWaitEvent(Stream* stream, Event* event, unsigned flags) {
    CALL;
    RESOLVE(stream);
    REQUIRE(is_live(event), INVALID_HANDLE);
    REQUIRE(!flags, INVALID_VALUE);
    return stream->add([mark = event->mark] { mark.wait(); }), SUCCESS;
}

// Memory

Error hipMemGetInfo(size_t* free, size_t* total) { CALL; return *free = gpu->memory.room(), *total = MEMORY_BYTES, SUCCESS; }
Error hipMalloc(char** address, size_t size) {
    CALL;
    *address = size ? gpu->memory.allocate(size) : nullptr;
    REQUIRE(*address || !size, OUT_OF_MEMORY);
    return SUCCESS;
}
Error hipHostMalloc(char** address, size_t size, unsigned flags) {
    CALL;
    REQUIRE(!flags, INVALID_VALUE);
    REQUIRE(*address = locked_pages.allocate(size), OUT_OF_MEMORY);
    return SUCCESS;
}
Error hipFree(char* address) {
    CALL;
    finish(gpu);
    REQUIRE(!address || gpu->memory.free(address), INVALID_DEVICE_POINTER);
    return SUCCESS;
}
Error hipPointerGetAttributes(PointerAttributes* attributes, const char* address) {
    CALL;
    for (int index = 0; index < gpus.size(); ++index)
        if (gpus[index]->memory.holds(address, 1)) return *attributes = {DEVICE, index, address}, SUCCESS;
    // AMD documents an error for an unknown address, and also has a memory type for one. Each kind of GPU shows one way.
    if (!locked_pages.holds(address, 1) && gpu->is_radeon()) return *attributes = {UNREGISTERED}, SUCCESS;
    REQUIRE(locked_pages.holds(address, 1), INVALID_VALUE);
    return *attributes = {HOST, current, address, address}, SUCCESS;
}

// An end of a copy is pageable unless it starts in a block, and then it must lie inside that block.
static Error queue_copy(Stream* stream, char* to, const char* from, size_t size, CopyKind kind, bool waits) {
    REQUIRE(kind == INFERRED, INVALID_DIRECTION);
    int pageable_ends = 0;
    for (const char* end : {(const char*)to, from}) {
        pageable_ends += !reaches(stream->gpu, end, 1);
        REQUIRE(!reaches(stream->gpu, end, 1) || reaches(stream->gpu, end, size), INVALID_VALUE);
    }
    REQUIRE(pageable_ends < 2, INVALID_VALUE);
    stream->add([=] { memcpy(to, from, size); });
    if (waits || pageable_ends) stream->finish();
    return SUCCESS;
}
Error hipMemcpy(char* to, const char* from, size_t size, CopyKind kind) {
    CALL;
    return queue_copy(&gpu->null_stream, to, from, size, kind, true);
}
Error hipMemcpyAsync(char* to, const char* from, size_t size, CopyKind kind, Stream* stream) {
    CALL;
    RESOLVE(stream);
    return queue_copy(stream, to, from, size, kind, false);
}

// Textures

Error hipMalloc3DArray(Array** array, const Channels* channels, Extent extent, unsigned flags) {
    CALL;
    REQUIRE(gpu->is_radeon() || gpu->target_id.starts_with("gfx90a"), NOT_SUPPORTED);
    REQUIRE(channels->is_one_float() && !flags, INVALID_VALUE);
    for (size_t length : {extent.width, extent.height, extent.depth}) REQUIRE(length - 1 < LARGEST_TEXTURE, INVALID_VALUE);
    char* texels = gpu->memory.allocate(extent.width * extent.height * extent.depth * sizeof(float));
    REQUIRE(texels, OUT_OF_MEMORY);
    return create(array, Array{gpu, extent, texels});
}
Error hipCreateTextureObject(Texture** texture, const Resource* resource, const Sampling* sampling, const void* view) {
    CALL;
    Array* array = resource->array;
    REQUIRE(resource->type == 0 && is_live(array) && array->gpu == gpu, INVALID_VALUE);
    REQUIRE(sampling->is_linear_and_clamped() && !view, INVALID_VALUE);
    REQUIRE(gpu->is_radeon(), NOT_SUPPORTED);
    ++array->textures;
    const auto [width, height, depth] = array->extent;
    return create(texture, Texture{{{width, height, depth}, (float*)array->texels}, array});
}
Error hipMemcpy3DAsync(const VolumeCopy* copy, Stream* stream) {
    CALL;
    RESOLVE(stream);
    const auto &source = copy->source, &destination = copy->destination;
    Array* array = destination.array;
    REQUIRE(copy->kind == DEVICE_TO_DEVICE, INVALID_DIRECTION);
    REQUIRE(is_live(array) && array->gpu == stream->gpu && !destination.pointer && !source.array, INVALID_VALUE);
    for (int axis = 0; axis < 3; ++axis) REQUIRE(!source.start[axis] && !destination.start[axis], INVALID_VALUE);
    REQUIRE(!memcmp(&copy->extent, &array->extent, sizeof(Extent)), INVALID_VALUE);
    const auto [width, height, depth] = array->extent;
    REQUIRE(source.pitch == width * sizeof(float) && source.height == height, INVALID_PITCH);
    const size_t size = source.pitch * height * depth;
    REQUIRE(stream->gpu->memory.holds(source.pointer, size), INVALID_DEVICE_POINTER);
    array->last_use = {stream, stream->add([=, from = source.pointer] { memcpy(array->texels, from, size); })};
    return SUCCESS;
}
Error hipDestroyTextureObject(Texture* texture) {
    CALL;
    REQUIRE(live<Texture>().erase(texture), INVALID_VALUE);
    if (!texture->last_use.is_passed()) stand_in_fail("a texture was destroyed under queued work");
    return --texture->array->textures, SUCCESS;
}
Error hipFreeArray(Array* array) {
    CALL;
    REQUIRE(live<Array>().erase(array), INVALID_VALUE);
    if (array->textures || !array->last_use.is_passed()) stand_in_fail("an array was freed while it was in use");
    return array->gpu->memory.free(array->texels), SUCCESS;
}

// Modules. After hipRTC's code object, if there is one, an image has its target's id and the path of a host library.

Error hipModuleLoadData(Module** module, const char* image) {
    CALL;
    const auto* elf = (const Elf64_Ehdr*)image;
    const bool is_elf = !strncmp(image, ELFMAG, SELFMAG);
    const char* trailer = image + (is_elf ? elf->e_shoff + elf->e_shnum * elf->e_shentsize : 0);
    REQUIRE((!is_elf || elf->e_machine == EM_AMDGPU) && gpu->target_id == trailer, NO_BINARY_FOR_GPU);
    void* library = dlopen(trailer + strlen(trailer) + 1, RTLD_NOW);
    if (!library) stand_in_fail(dlerror());
    return create(module, Module{gpu, library, trailer, trailer});
}
Error hipModuleGetFunction(Function** function, Module* module, const char* name) {
    CALL;
    REQUIRE(is_live(module) && module->gpu == gpu, INVALID_HANDLE);
    if (module->copy != module->trailer) stand_in_fail("a module's image was dropped while it was loaded");
    const EntryPoint* entry = find_entry(module->library, name);
    REQUIRE(entry, NOT_FOUND);
    return create(function, Function{module, entry});
}
Error hipModuleUnload(Module* module) {
    CALL;
    REQUIRE(live<Module>().erase(module), INVALID_HANDLE);
    if (!module->last_use.is_passed()) stand_in_fail("a module was unloaded under queued work");
    return dlclose(module->library), SUCCESS;
}

Error hipModuleLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                            unsigned depth, unsigned shared_bytes, Stream* stream, void** arguments, void** extra) {
    CALL;
    RESOLVE(stream);
    REQUIRE(is_live(function) && is_live(function->module) && function->module->gpu == stream->gpu, INVALID_HANDLE);
    REQUIRE(x && y && z && width && height && depth && !shared_bytes && !extra, INVALID_VALUE);
    const size_t threads = (size_t)width * height * depth;
    REQUIRE(((size_t)x * width | (size_t)y * height | (size_t)z * depth) >> 32 == 0, INVALID_CONFIGURATION);
    REQUIRE(y <= 65535 && z <= 65535 && threads <= 1024, INVALID_CONFIGURATION);
    REQUIRE(threads <= function->entry->launch_bounds, LAUNCH_FAILURE);

    Launch launch{function->entry, {x, y, z}, {width, height, depth}, stream->gpu->is_radeon() ? 32u : 64u};
    launch.copy_arguments(arguments);
    std::vector<Mark*> uses = {&function->module->last_use};
    for (size_t place = 0; place < launch.values.size(); ++place) {
        const int kind = function->entry->parameters[place];
        auto* value = (Texture*)launch.values[place];
        REQUIRE(kind != EntryPoint::POINTER || !value || reaches(stream->gpu, value, 0), INVALID_DEVICE_POINTER);
        if (kind != EntryPoint::TEXTURE) continue;
        REQUIRE(is_live(value) && value->array->gpu == stream->gpu, INVALID_HANDLE);
        uses.push_back(&value->last_use);
    }
    const Mark mark = {stream, stream->add(launch)};
    for (Mark* use : uses) *use = mark;
    return SUCCESS;
}

}  // extern "C"
