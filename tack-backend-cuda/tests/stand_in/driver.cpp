// A stand-in for libcuda with two small GPUs, under NVIDIA's real bindings. A "cubin" is the path of a host library.
// It is strict: work waits in a queue until the host must wait, and a wrong context or a stale address is an error.
#include <dlfcn.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "allocations.h"
#include "launches.h"
#include "queue.h"
#include "textures.h"

enum Result {
    SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, INVALID_DEVICE = 101, INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201, INVALID_HANDLE = 400, NOT_FOUND = 500,
};

constexpr int DEVICES = 2;
constexpr size_t MEMORY_BYTES = 1 << 30;
constexpr unsigned WARP = 32;

struct Context {
    Allocations memory{MEMORY_BYTES};
    Queue queue;

    Result finish() { return queue.finish(), SUCCESS; }
    Result enqueue(std::function<void()> work) { return queue.add(work), SUCCESS; }
};
struct Function { Context* context; const EntryPoint* entry; };
struct Module { Context* context; void* library; std::map<std::string, Function> functions; };
struct Event { Context* context; };
struct LaunchConfig { Index grid, group; unsigned shared_bytes; void *stream, *attributes; unsigned attribute_count; };

static Context& context_of(int device) {
    static Context* contexts = new Context[DEVICES];
    return contexts[device];
}
static std::mutex lock;
static pid_t started_in;
static thread_local std::vector<Context*> stack;

#define STARTED if (started_in != getpid()) return NOT_INITIALIZED; std::lock_guard guard(lock)
#define CURRENT STARTED; if (stack.empty()) return INVALID_CONTEXT; Context& context = *stack.back()
#define REQUIRE(condition, result) if (!(condition)) return result

extern "C" {

Result cuInit(unsigned) {
    if (!started_in) started_in = getpid();
    return started_in == getpid() ? SUCCESS : NOT_INITIALIZED;
}
Result cuDriverGetVersion(int* version) {
    const char* asked = getenv("STAND_IN_DRIVER_VERSION");
    return *version = asked ? atoi(asked) : 99000, SUCCESS;
}
Result cuDeviceGetCount(int* count) { STARTED; return *count = DEVICES, SUCCESS; }
Result cuDeviceGet(int* device, int index) { REQUIRE(index < DEVICES, INVALID_DEVICE); return *device = index, SUCCESS; }
Result cuDeviceGetName(char* name, int length, int) { return strncpy(name, "Stand-in GPU", length), SUCCESS; }
Result cuDeviceTotalMem(size_t* bytes, int) { return *bytes = MEMORY_BYTES, SUCCESS; }
Result cuDeviceGetAttribute(int* value, int attribute, int device) {
    enum { MULTIPROCESSORS = 16, THREADS_OF_EACH = 39, MAJOR = 75, MINOR = 76, MEMORY_POOLS = 115 };
    enum { TEXTURE_WIDTH = 24, TEXTURE_DEPTH = 26 };
    if (TEXTURE_WIDTH <= attribute && attribute <= TEXTURE_DEPTH) return *value = 16384, SUCCESS;
    enum { CLOCK = 13, INTEGRATED = 18, MEMORY_CLOCK = 36, BUS_WIDTH = 37 };
    for (int unknown : {CLOCK, INTEGRATED, MEMORY_CLOCK, BUS_WIDTH}) if (attribute == unknown) return *value = 0, SUCCESS;
    const std::map<int, int> known = {
        {MULTIPROCESSORS, 2}, {THREADS_OF_EACH, 2048}, {MAJOR, 9}, {MINOR, 0}, {MEMORY_POOLS, device == 0}};
    REQUIRE(known.count(attribute), INVALID_VALUE);
    return *value = known.at(attribute), SUCCESS;
}

Result cuDevicePrimaryCtxRetain(Context** context, int device) { STARTED; return *context = &context_of(device), SUCCESS; }
Result cuCtxGetCurrent(Context** context) { return *context = stack.empty() ? nullptr : stack.back(), SUCCESS; }
Result cuCtxPushCurrent(Context* context) { return stack.push_back(context), SUCCESS; }
Result cuCtxPopCurrent(Context** popped) { CURRENT; return *popped = &context, stack.pop_back(), SUCCESS; }
Result cuCtxSetCurrent(Context* context) {
    if (!stack.empty()) stack.pop_back();
    return context ? cuCtxPushCurrent(context) : SUCCESS;
}
Result cuCtxSynchronize() { CURRENT; return context.finish(); }
Result cuStreamSynchronize(void*) { CURRENT; return context.finish(); }

Result cuEventCreate(Event** event, unsigned) { CURRENT; return *event = new Event{&context}, SUCCESS; }
Result cuEventRecord(Event* event, void*) { CURRENT; return event->context == &context ? SUCCESS : INVALID_HANDLE; }
Result cuEventSynchronize(Event* event) { STARTED; return event->context->finish(); }
Result cuEventDestroy(Event* event) { return delete event, SUCCESS; }
Result cuStreamWaitEvent(void*, Event*, unsigned) { CURRENT; return context.finish(); }

Result cuMemGetInfo(size_t* free, size_t* total) {
    CURRENT;
    return *free = context.memory.room(), *total = MEMORY_BYTES, SUCCESS;
}
Result cuMemAlloc(char** address, size_t size) {
    CURRENT;
    REQUIRE(size, INVALID_VALUE);
    return (*address = context.memory.allocate(size)) ? SUCCESS : OUT_OF_MEMORY;
}
Result cuMemAllocAsync(char** address, size_t size, void*) { return cuMemAlloc(address, size); }
Result cuMemFreeAsync(char* address, void*) {
    CURRENT;
    if (!context.memory.retire(address)) stand_in_fail("memory was freed twice, or in the wrong context");
    return context.enqueue([&context, address] { context.memory.free(address); });
}
Result cuMemFree(char* address) {
    Result result = cuMemFreeAsync(address, nullptr);
    return result ? result : cuCtxSynchronize();
}
Result cuMemHostAlloc(void** address, size_t size, unsigned) { CURRENT; return *address = malloc(size), SUCCESS; }
Result cuPointerGetAttributes(unsigned count, int* attributes, char*** values, char* address) {
    CURRENT;
    enum { DEVICE_POINTER = 3 };
    REQUIRE(count == 1 && attributes[0] == DEVICE_POINTER, INVALID_VALUE);
    return *values[0] = context.memory.holds(address, 1) ? address : nullptr, SUCCESS;
}

Result cuMemcpyHtoDAsync(char* device, const char* host, size_t size, void*) {
    CURRENT;
    REQUIRE(context.memory.holds(device, size), INVALID_VALUE);
    return context.enqueue([=] { memcpy(device, host, size); });
}
Result cuMemcpyDtoHAsync(char* host, char* device, size_t size, void*) {
    CURRENT;
    REQUIRE(context.memory.holds(device, size), INVALID_VALUE);
    return context.enqueue([=] { memcpy(host, device, size); });
}
Result cuMemcpyHtoD(char* device, const char* host, size_t size) {
    Result result = cuMemcpyHtoDAsync(device, host, size, nullptr);
    return result ? result : cuCtxSynchronize();
}
Result cuMemcpyDtoH(char* host, char* device, size_t size) {
    Result result = cuMemcpyDtoHAsync(host, device, size, nullptr);
    return result ? result : cuCtxSynchronize();
}

Result cuArray3DCreate(Volume** volume, const VolumeDescription* description) {
    CURRENT;
    REQUIRE(description->is_plain(), INVALID_VALUE);
    const size_t* lengths = description->lengths;
    *volume = new Volume{{{lengths[0], lengths[1], lengths[2]}}};
    (*volume)->texels.resize(lengths[0] * lengths[1] * lengths[2]);
    (*volume)->values = (*volume)->texels.data();
    return SUCCESS;
}
Result cuTexObjectCreate(Volume** texture, const Resource* resource, const Sampling* sampling, void* view) {
    CURRENT;
    REQUIRE(resource->type == 0 && sampling->is_linear_and_clamped() && !view, INVALID_VALUE);
    return *texture = resource->volume, resource->volume->has_texture = true, SUCCESS;
}
Result cuMemcpy3DAsync(const VolumeCopy* copy, void*) {
    CURRENT;
    REQUIRE(copy->fills_volume(), INVALID_VALUE);
    std::vector<float>* texels = &copy->destination.volume->texels;
    const size_t size = texels->size() * sizeof(float);
    REQUIRE(context.memory.holds(copy->source.device, size), INVALID_VALUE);
    return context.enqueue([=, source = copy->source.device] { memcpy(texels->data(), source, size); });
}
Result cuTexObjectDestroy(Volume* texture) {
    CURRENT;
    if (!context.queue.is_idle()) stand_in_fail("a texture was destroyed under queued work");
    return texture->has_texture = false, SUCCESS;
}
Result cuArrayDestroy(Volume* volume) {
    if (volume->has_texture) stand_in_fail("an array was destroyed before its texture");
    return delete volume, SUCCESS;
}

Result cuModuleLoadData(Module** module, const char* path) {
    CURRENT;
    void* library = dlopen(path, RTLD_NOW);
    if (!library) stand_in_fail(dlerror());
    return *module = new Module{&context, library}, SUCCESS;
}
Result cuModuleUnload(Module* module) {
    CURRENT;
    if (module->context != &context || !context.queue.is_idle()) stand_in_fail("a module was unloaded under queued work");
    return dlclose(module->library), delete module, SUCCESS;
}
Result cuModuleGetFunction(Function** function, Module* module, const char* name) {
    CURRENT;
    const EntryPoint* entry = find_entry(module->library, name);
    REQUIRE(entry, NOT_FOUND);
    return *function = &(module->functions[name] = {module->context, entry}), SUCCESS;
}

Result cuLaunchKernelEx(const LaunchConfig* config, Function* function, void** arguments, void** extra) {
    CURRENT;
    REQUIRE(function->context == &context, INVALID_HANDLE);
    const Index grid = config->grid, group = config->group;
    const unsigned threads = group.x * group.y * group.z;
    REQUIRE(grid.x - 1 < 0x7fffffff && grid.y - 1 < 65535 && grid.z - 1 < 65535 && threads - 1 < 1024, INVALID_VALUE);
    REQUIRE(!config->shared_bytes && !config->stream && !config->attribute_count && !extra, INVALID_VALUE);
    Launch launch{function->entry, grid, group, WARP};
    launch.copy_arguments(arguments);
    return context.enqueue(launch);
}

// The bindings find every function through this one.
Result cuGetProcAddress_v2(const char* name, void** function, int, unsigned long long, int* status) {
    static void* self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    *function = strcmp(name, "cuGetProcAddress") ? dlsym(self, name) : (void*)cuGetProcAddress_v2;
    if (status) *status = !*function;
    return SUCCESS;
}

}  // extern "C"
