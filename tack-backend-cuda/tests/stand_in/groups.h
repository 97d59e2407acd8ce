// Runs the threads of a grid on the host, a group at a time. Threads that wait for each other are coroutines.
#pragma once
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

struct Index { unsigned x, y, z; };
extern "C" { Index threadIdx, blockIdx, gridDim; }

[[noreturn]] inline void fail(const char* why) {
    fprintf(stderr, "stand-in CUDA driver: %s\n", why);
    abort();
}

namespace groups {

constexpr unsigned WARP = 32, MOST_THREADS = 1024;
constexpr size_t STACK_BYTES = 1 << 19;

struct Meeting { unsigned arrived = 0, round = 0; };
struct Thread {
    ucontext_t context;
    Index index;
    char* stack = nullptr;
    Meeting* awaited;  // With `round`, what the thread waits for.
    unsigned round;
    bool done;
    unsigned long long offered;
};

inline Thread threads[MOST_THREADS];
inline Meeting whole_group, warps[MOST_THREADS / WARP];
inline unsigned group_size, running;
inline ucontext_t scheduler;
inline std::function<void()> body;

inline void meet(Meeting& meeting, unsigned size) {
    if (++meeting.arrived == size) {
        meeting = {0, meeting.round + 1};
        return;
    }
    threads[running].awaited = &meeting;
    threads[running].round = meeting.round;
    swapcontext(&threads[running].context, &scheduler);
}

inline void start() {
    body();
    threads[running].done = true;
}

inline void run_together() {
    for (unsigned place = 0; place < group_size; ++place) {
        Thread& thread = threads[place];
        if (!thread.stack) thread.stack = (char*)malloc(STACK_BYTES);
        getcontext(&thread.context);
        thread.context.uc_stack = {thread.stack, 0, STACK_BYTES};
        thread.context.uc_link = &scheduler;
        makecontext(&thread.context, start, 0);
        thread.awaited = nullptr;
        thread.done = false;
    }
    for (unsigned live = group_size; live;) {
        bool moved = false;
        for (running = 0; running < group_size; ++running) {
            Thread& thread = threads[running];
            if (thread.done || (thread.awaited && thread.awaited->round == thread.round)) continue;
            thread.awaited = nullptr;
            threadIdx = thread.index;
            swapcontext(&scheduler, &thread.context);
            live -= thread.done;
            moved = true;
        }
        if (!moved) fail("some threads never reach a barrier or a shuffle at which others wait");
    }
}

inline void run(Index grid, Index group, bool cooperates, std::function<void()> entry) {
    gridDim = grid;
    group_size = group.x * group.y * group.z;
    body = entry;
    for (unsigned place = 0; place < group_size; ++place)
        threads[place].index = {place % group.x, place / group.x % group.y, place / group.x / group.y};
    for (blockIdx.z = 0; blockIdx.z < grid.z; ++blockIdx.z)
        for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y)
            for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x)
                if (cooperates) run_together();
                else for (unsigned place = group_size; place--;) threadIdx = threads[place].index, body();
}

}  // namespace groups

extern "C" void stand_in_barrier() { groups::meet(groups::whole_group, groups::group_size); }

extern "C" unsigned long long stand_in_exchange(unsigned long long bits, int mask) {
    using namespace groups;
    threads[running].offered = bits;
    meet(warps[running / WARP], WARP);
    bits = threads[running ^ mask].offered;
    meet(warps[running / WARP], WARP);
    return bits;
}
