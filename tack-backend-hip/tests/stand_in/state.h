// The stand-in's GPUs and objects, and the checks that every call makes.
#pragma once
#include <cstdlib>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "allocations.h"
#include "launches.h"
#include "queue.h"
#include "structs.h"

constexpr size_t MEMORY_BYTES = 1 << 30, LARGEST_TEXTURE = 8192;

struct Gpu;
struct Stream : Queue { Gpu* gpu; };
struct Gpu {
    std::string target_id;
    Allocations memory{MEMORY_BYTES};
    Stream null_stream;

    bool is_radeon() const { return target_id.starts_with("gfx1"); }
};

// A place in a stream: what an event records, and how an object knows whether queued work still uses it.
struct Mark {
    Stream* stream = nullptr;
    size_t number = 0;

    bool is_passed() const { return !stream || stream->has_finished(number); }
    void wait() const { if (stream) stream->finish_through(number); }
};

struct Event { Gpu* gpu; Mark mark; };
struct Module { Gpu* gpu; void* library; const char* trailer; std::string copy; Mark last_use; };
struct Function { Module* module; const EntryPoint* entry; };
struct Array { Gpu* gpu; Extent extent; char* texels; int textures; Mark last_use; };
struct Texture : Texels { Array* array; Mark last_use; };

// The handles that are valid. Their objects are never deleted, so a stale handle is never taken for a new one.
template <class T> std::set<T*>& live() {
    static auto& handles = *new std::set<T*>;
    return handles;
}
template <class T> Error create(T** handle, T object) { return live<T>().insert(*handle = new T(object)), SUCCESS; }
template <class T> bool is_live(T* handle) { return live<T>().contains(handle); }

inline std::vector<Gpu*> find_gpus() {
    const char* named = getenv("STAND_IN_HIP_GPUS");
    std::istringstream names(named ? named : "gfx942:sramecc+:xnack-,gfx1100");
    std::vector<Gpu*> found;
    for (std::string name; getline(names, name, ',');) {
        Gpu* gpu = found.emplace_back(new Gpu{name});
        gpu->null_stream.gpu = gpu;
    }
    return found;
}

static auto& gpus = *new std::vector<Gpu*>(find_gpus());
static auto& locked_pages = *new Allocations(MEMORY_BYTES, 16);
static auto& planned_failures = *new std::map<std::string, Error>;
static std::mutex lock;
static pid_t started_in;
static thread_local int current;
static thread_local Error last_error;

inline Error begin_call(const char* name) {
    if (!started_in) started_in = getpid();
    if (started_in != getpid()) stand_in_fail("the HIP runtime was used after a fork");
    if (auto planned = planned_failures.extract(name)) return planned.mapped();
    return gpus.empty() ? NO_DEVICE : SUCCESS;
}

#define REQUIRE(condition, error) if (!(condition)) return last_error = (error)
#define CALL \
    std::lock_guard guard(lock); \
    if (Error error = begin_call(__func__)) return last_error = error; \
    Gpu* gpu = gpus[current]
#define RESOLVE(stream) \
    REQUIRE(!stream || is_live(stream), INVALID_HANDLE); \
    if (!stream) stream = &gpu->null_stream

inline void finish(Gpu* gpu) {
    gpu->null_stream.finish();
    for (Stream* stream : live<Stream>()) if (stream->gpu == gpu) stream->finish();
}

inline bool reaches(const Gpu* gpu, const void* address, size_t size) {
    return gpu->memory.holds(address, size) || locked_pages.holds(address, size);
}
