// What the stand-in framework needs of native code.
#include <mutex>

#include "allocations.h"
#include "runner.h"

namespace {

// The framework keeps each GPU within its own limit.
Allocations& allocations = *new Allocations(size_t(1) << 40);
std::mutex allocating;

// Apple's GPUs read and give a denormal as zero, and so does this thread while one of these lives.
struct FlushingDenormals {
#ifdef __x86_64__
    const unsigned before = __builtin_ia32_stmxcsr();
    FlushingDenormals() { __builtin_ia32_ldmxcsr(before | 0x8040); }
    ~FlushingDenormals() { __builtin_ia32_ldmxcsr(before); }
#else
    const unsigned before = __builtin_aarch64_get_fpcr();
    FlushingDenormals() { __builtin_aarch64_set_fpcr(before | 1 << 24); }
    ~FlushingDenormals() { __builtin_aarch64_set_fpcr(before); }
#endif
};

}  // namespace

extern "C" void* allocate(size_t size) {
    std::lock_guard guard(allocating);
    return allocations.allocate(size);
}

extern "C" void release(void* address) {
    std::lock_guard guard(allocating);
    if (!allocations.free(address)) stand_in_fail("memory is freed twice");
}

extern "C" void run(const Index* grid, const Index* group, unsigned width, bool cooperates, void (*entry)(void**),
                    void** arguments) {
    FlushingDenormals flushing;
    stand_in_run(grid, group, width, cooperates, entry, arguments);
}
