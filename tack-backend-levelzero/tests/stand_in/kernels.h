// Modules and kernels. Khronos's tools validate the SPIR-V and turn it into LLVM's IR, which clang builds for the host.
#pragma once
#include <dlfcn.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "memory.h"
#include "spirv.h"

struct Log : Object { std::string text; };

struct Module : Placed {
    std::unique_ptr<Reflection> reflection;
    void* library = nullptr;
    bool has_long_offsets;

    ~Module() override { if (library) dlclose(library); }
};

// Returns null, and what the tools said, if one of them fails.
inline void* build_for_host(const ze_module_desc_t& description, std::string& complaint) {
    std::string folder = std::filesystem::temp_directory_path() / "tack-level-zero-XXXXXX";
    REQUIRE(mkdtemp(folder.data()), UNKNOWN, "there is no room for temporary files");
    std::ofstream(folder + "/module.spv").write((const char*)description.pInputModule, description.inputSize);
    const std::string command = "cd '" + folder + R"(' && exec >log 2>&1 && spirv-val module.spv &&
        "$STAND_IN_TRANSLATOR" -r module.spv -o module.bc &&
        clang-15 -w -O0 --target=x86_64-linux-gnu -fPIC -shared -nostartfiles -Wl,-z,defs module.bc \
            "$STAND_IN_BUILTINS" -lm -o module.so)";
    void* library = system(command.c_str()) ? nullptr : dlopen((folder + "/module.so").c_str(), RTLD_NOW);
    complaint = (std::stringstream() << std::ifstream(folder + "/log").rdbuf()).str();
    std::filesystem::remove_all(folder);
    return library;
}

// Returns null if the GPU can run the module.
inline const char* unmet_need(const Reflection& module) {
    const auto needs = [&](auto capability) { return module.capabilities.contains(capability); };
    if (needs(Reflection::FLOAT64) && !model.has_f64) return "this GPU has no f64";
    if (needs(Reflection::INT64_ATOMICS) && !model.has_long_atomics) return "this GPU has no 64-bit atomics";
    if (needs(Reflection::IMAGES) && !model.has_images) return "this GPU has no images";
    if ((needs(Reflection::FLOAT32_ADD) || needs(Reflection::FLOAT64_ADD)) && !model.has_extensions)
        return "this GPU has no atomic addition of floats";
    for (const auto& [id, entry] : module.entries) {
        if (entry.shared_bytes > model.shared_bytes) return "a kernel needs too much shared memory";
        size_t argument_bytes = 0;
        for (const Type& parameter : entry.parameters) argument_bytes += parameter.size;
        if (argument_bytes > ARGUMENT_BYTES) return "a kernel's arguments exceed the limit";
    }
    return nullptr;
}

inline void create_module(ze_context_handle_t context, ze_device_handle_t gpu, const ze_module_desc_t* description,
                          ze_module_handle_t* made, ze_module_build_log_handle_t* log) {
    REQUIRE_KIND(description, MODULE_DESC);
    REQUIRE(description->format == ZE_MODULE_FORMAT_IL_SPIRV, INVALID_NATIVE_BINARY, "a module is not SPIR-V");
    std::string unread, &complaint = log ? create<Log>(log).text : unread;
    std::unique_ptr<void, int (*)(void*)> library(build_for_host(*description, complaint), dlclose);
    REQUIRE(library, MODULE_BUILD_FAILURE, nullptr);
    const std::span words((const uint32_t*)description->pInputModule, description->inputSize / 4);
    auto reflection = std::make_unique<Reflection>(words);
    const char* lacked = unmet_need(*reflection);
    if (lacked) complaint = lacked;
    REQUIRE(!lacked, MODULE_BUILD_FAILURE, nullptr);
    Module& module = create<Module>(made);
    module.place(context, gpu);
    module.reflection = std::move(reflection);
    module.library = library.release();
    const char* flags = description->pBuildFlags;
    module.has_long_offsets = flags && strstr(flags, "-ze-opt-greater-than-4GB-buffer-required");
}

inline void read_log(ze_module_build_log_handle_t log, size_t* size, char* text) {
    const std::string& whole = find<Log>(log)->text;
    REQUIRE(!text || *size > whole.size(), INVALID_SIZE, "there is no room for a log");
    if (text) strcpy(text, whole.c_str());
    *size = whole.size() + 1;
}

struct Argument {
    // A pointer, or a struct's bytes. It is empty until it is set.
    std::vector<uint64_t> words;
    std::shared_ptr<Placed> memory;
};

struct Kernel : Placed {
    std::shared_ptr<Module> module;
    const Interface* interface;
    void* code;
    std::array<uint32_t, 3> group{};
    std::vector<Argument> arguments;

    ~Kernel() override { --module->users; }
};

inline void create_kernel(ze_module_handle_t handle, const ze_kernel_desc_t* description, ze_kernel_handle_t* made) {
    REQUIRE_KIND(description, KERNEL_DESC);
    const auto module = find<Module>(handle);
    for (const auto& [id, entry] : module->reflection->entries) {
        if (entry.name != description->pKernelName) continue;
        Kernel& kernel = create<Kernel>(made);
        kernel.place(module->context, module->gpu);
        ++(kernel.module = module)->users;
        kernel.interface = &entry;
        kernel.code = dlsym(module->library, description->pKernelName);
        kernel.arguments.resize(entry.parameters.size());
        return;
    }
    REQUIRE(false, INVALID_KERNEL_NAME, "a module has no such kernel");
}

inline void set_group_size(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z) {
    const auto kernel = find<Kernel>(handle);
    REQUIRE((std::array{x, y, z} == kernel->interface->group) && x * y * z <= model.group_size,
            INVALID_GROUP_SIZE_DIMENSION, "a group is too large, or not the one that its kernel requires");
    kernel->group = {x, y, z};
}

inline void set_argument(ze_kernel_handle_t handle, uint32_t index, size_t size, const void* value) {
    const auto kernel = find<Kernel>(handle);
    REQUIRE(index < kernel->arguments.size(), INVALID_KERNEL_ARGUMENT_INDEX, "a kernel has no such argument");
    const Type& type = kernel->interface->parameters[index];
    REQUIRE(size == type.size, INVALID_KERNEL_ARGUMENT_SIZE, "an argument's size is wrong");
    Argument argument{std::vector<uint64_t>((size + 7) / 8)};
    memcpy(argument.words.data(), value, size);
    if (type.kind == Type::IMAGE) {
        const auto image = find<Image>((void*)argument.words[0]);
        argument = {{(uint64_t)&image->texels}, image};
    } else if (type.kind == Type::POINTER) {
        const auto block = block_around((void*)argument.words[0]);
        REQUIRE(argument.memory = block, INVALID_ARGUMENT, "an argument points to no allocation");
        REQUIRE(block->size <= 4ul << 30 || kernel->module->has_long_offsets, INVALID_ARGUMENT,
                "a kernel with 32-bit offsets is given more than 4 GiB");
    }
    kernel->arguments[index] = argument;
}

// A call of a kernel that takes pointers and then one struct. On x86-64 the first six pointers go in registers, and the
// others and then the struct lie on the stack. A callee ignores any more that it is given.
struct Call {
    void* code;
    uint64_t registers[6];
    struct Stack { uint64_t words[ARGUMENT_BYTES / 8]; } stack;

    explicit Call(const Kernel& kernel) : code(kernel.code) {
        size_t in_registers = 0, on_stack = 0;
        for (const Argument& argument : kernel.arguments) {
            REQUIRE(!argument.words.empty(), INVALID_ARGUMENT, "a kernel is launched before an argument is set");
            for (uint64_t word : argument.words)
                (argument.memory && in_registers < 6 ? registers[in_registers++] : stack.words[on_stack++]) = word;
        }
    }

    static void make(void** self) {
        using Word = uint64_t;
        const Call& call = *(Call*)self;
        const auto& [a, b, c, d, e, f] = call.registers;
        ((void (*)(Word, Word, Word, Word, Word, Word, Stack))call.code)(a, b, c, d, e, f, call.stack);
    }
};
