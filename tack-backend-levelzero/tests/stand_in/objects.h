// What every part of the test driver shares: its lock, its way of refusing a call, and the handles that it gives out.
#pragma once
#include <level_zero/ze_api.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string>

inline std::string setting(const char* name, const char* otherwise = "") {
    const char* value = getenv(name);
    return value ? value : otherwise;
}

struct Refusal { ze_result_t result; const char* why; };

#define REQUIRE(condition, result, why) \
    do if (!(condition)) throw Refusal{ZE_RESULT_ERROR_##result, why}; while (false)

// A descriptor must say what it is, even one that the driver fills in.
#define REQUIRE_KIND(description, kind) \
    REQUIRE((description)->stype == ZE_STRUCTURE_TYPE_##kind, INVALID_ARGUMENT, "a struct's stype is wrong")

inline std::mutex driver_lock;

inline int count_callers(const void* handle, int change) {
    static std::mutex lock;
    static std::map<const void*, int> callers;
    std::lock_guard guard(lock);
    const int count = callers[handle] += change;
    if (!count) callers.erase(handle);
    return count;
}

// Makes an entry of the driver's tables from a function that returns nothing, and throws a Refusal.
template <auto function> struct Entry;
template <class... Parameters, void function(Parameters...)> struct Entry<function> {
    static ze_result_t call(Parameters... arguments) {
        std::lock_guard guard(driver_lock);
        try {
            function(arguments...);
        } catch (const Refusal& refusal) {
            if (refusal.why) fprintf(stderr, "stand-in: %s\n", refusal.why);
            return refusal.result;
        }
        return ZE_RESULT_SUCCESS;
    }

    // For a function that two threads must not call at once with the same first argument.
    static ze_result_t call_alone(Parameters... arguments) {
        const void* handle = std::get<0>(std::tuple(arguments...));
        const bool is_alone = count_callers(handle, 1) == 1;
        if (!is_alone) fprintf(stderr, "stand-in: two threads use one handle at once\n");
        const ze_result_t result = is_alone ? call(arguments...) : ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
        count_callers(handle, -1);
        return result;
    }
};

// Whatever a queued command or another object may use. It cannot be destroyed while one does.
struct Object {
    virtual ~Object() = default;
    int users = 0;
    bool is_live = true;
};

// A handle is a number that is never given out again.
inline auto& objects = *new std::map<uintptr_t, std::shared_ptr<Object>>;
inline uintptr_t latest_handle = 0;

template <class Kind, class Handle> Kind& create(Handle* handle) {
    auto object = std::make_shared<Kind>();
    objects[latest_handle += 16] = object;
    *handle = (Handle)latest_handle;
    return *object;
}

template <class Kind> std::shared_ptr<Kind> find(const void* handle) {
    const auto found = objects.find((uintptr_t)handle);
    auto object = found == objects.end() ? nullptr : std::dynamic_pointer_cast<Kind>(found->second);
    REQUIRE(object, INVALID_NULL_HANDLE, "a handle was destroyed, or is of another kind");
    return object;
}

template <class Kind, class Handle> void destroy(Handle handle) {
    const auto object = find<Kind>(handle);
    REQUIRE(!object->users, HANDLE_OBJECT_IN_USE, "an object is destroyed while it is in use");
    object->is_live = false;
    objects.erase((uintptr_t)handle);
}

// The protocol of a call that lists things: a count of zero asks how many there are.
template <class Item, class Fill> void list_items(uint32_t* count, Item* items, uint32_t total, Fill fill) {
    if (!*count || *count > total) *count = total;
    for (uint32_t place = 0; items && place < *count; ++place) fill(items[place], place);
}
