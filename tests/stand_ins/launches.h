// A launch of an entry that `simt_build.py` built, with its own copy of the arguments, for a driver to queue.
#pragma once
#include <dlfcn.h>

#include <cstring>
#include <string>
#include <vector>

#include "entry_point.h"
#include "runner.h"

// Returns null if the library has no such entry.
inline const EntryPoint* find_entry(void* library, const std::string& symbol) {
    return (const EntryPoint*)dlsym(library, ("stand_in_" + symbol).c_str());
}

inline size_t parameter_bytes(signed char parameter) { return parameter < 0 ? sizeof(void*) : parameter; }

struct Launch {
    const EntryPoint* entry;
    Index grid, group;
    unsigned subgroup_size;
    std::vector<unsigned long long> values;

    void copy_arguments(void* const* arguments) {
        for (size_t place = 0; entry->parameters[place]; ++place)
            memcpy(&values.emplace_back(), arguments[place], parameter_bytes(entry->parameters[place]));
    }

    void operator()() {
        std::vector<void*> pointers;
        for (auto& value : values) pointers.push_back(&value);
        stand_in_run(&grid, &group, subgroup_size, entry->cooperates, entry->call, pointers.data());
    }
};
