// Runs the threads of a grid on the host. Threads that wait for each other are coroutines.
// The fortified longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE
#include "runner.h"

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <mutex>

Index stand_in_thread, stand_in_group, stand_in_threads, stand_in_groups;
unsigned stand_in_subgroup_size;

namespace {

constexpr unsigned MOST_THREADS = 1024;
constexpr size_t STACK_BYTES = 1 << 19;

struct Meeting { unsigned arrived = 0, round = 0; };
struct Thread {
    jmp_buf place;
    Index index;
    bool has_stack, done;
    Meeting* awaited;  // With `round`, what the thread waits for.
    unsigned round;
    unsigned long long offered;
};

std::mutex one_launch;
Thread threads[MOST_THREADS];
Meeting whole_group, subgroups[MOST_THREADS];
unsigned group_size, running;
bool are_coroutines;
jmp_buf scheduler;
void (*body)(void**);
void** body_arguments;

// Unlike swapcontext, this makes no system call.
__attribute__((noinline)) void switch_from(jmp_buf from, jmp_buf to) {
    if (!_setjmp(from)) _longjmp(to, 1);
}

void serve() {
    for (;;) {
        switch_from(threads[running].place, scheduler);
        body(body_arguments);
        threads[running].done = true;
    }
}

__attribute__((noinline)) void give_stack() {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
    makecontext(&context, serve, 0);
    threads[running].has_stack = true;
    if (!_setjmp(scheduler)) setcontext(&context);
}

void meet(Meeting& meeting, unsigned size) {
    if (!are_coroutines) stand_in_fail("a kernel that was launched as not cooperating waits for other threads");
    if (++meeting.arrived == size) {
        meeting = {0, meeting.round + 1};
        return;
    }
    threads[running].awaited = &meeting;
    threads[running].round = meeting.round;
    switch_from(threads[running].place, scheduler);
}

void run_together() {
    for (running = 0; running < group_size; ++running) {
        if (!threads[running].has_stack) give_stack();
        threads[running].awaited = nullptr;
        threads[running].done = false;
    }
    for (unsigned live = group_size; live;) {
        bool moved = false;
        for (running = 0; running < group_size; ++running) {
            Thread& thread = threads[running];
            if (thread.done || (thread.awaited && thread.awaited->round == thread.round)) continue;
            thread.awaited = nullptr;
            stand_in_thread = thread.index;
            switch_from(scheduler, thread.place);
            live -= thread.done;
            moved = true;
        }
        if (!moved) stand_in_fail("some threads never reach a barrier or a shuffle at which others wait");
    }
}

// Backwards, so that a kernel that counts on the order of its threads gives a wrong answer.
void run_apart() {
    for (unsigned place = group_size; place--;) {
        stand_in_thread = threads[place].index;
        body(body_arguments);
    }
}

}  // namespace

void stand_in_fail(const char* why) {
    fprintf(stderr, "stand-in: %s\n", why);
    abort();
}

void stand_in_run(const Index* grid, const Index* group, unsigned subgroup_size, bool cooperates,
                  void (*entry)(void**), void** arguments) {
    std::lock_guard guard(one_launch);
    stand_in_groups = *grid, stand_in_threads = *group, stand_in_subgroup_size = subgroup_size;
    are_coroutines = cooperates, body = entry, body_arguments = arguments;
    group_size = group->x * group->y * group->z;
    if (group_size > MOST_THREADS) stand_in_fail("a group has too many threads");
    for (unsigned place = 0; place < group_size; ++place)
        threads[place].index = {place % group->x, place / group->x % group->y, place / group->x / group->y};
    Index& at = stand_in_group;
    for (at.z = 0; at.z < grid->z; ++at.z)
        for (at.y = 0; at.y < grid->y; ++at.y)
            for (at.x = 0; at.x < grid->x; ++at.x) cooperates ? run_together() : run_apart();
}

void stand_in_barrier() { meet(whole_group, group_size); }

unsigned long long stand_in_exchange(unsigned long long bits, int mask) {
    const unsigned size = stand_in_subgroup_size;
    if ((unsigned)mask >= size) stand_in_fail("a shuffle reaches outside its subgroup");
    threads[running].offered = bits;
    meet(subgroups[running / size], size);
    bits = threads[running ^ mask].offered;
    meet(subgroups[running / size], size);
    return bits;
}

float stand_in_sample(const Texels* texels, float x, float y, float z) {
    const float coordinates[] = {x, y, z};
    float sum = 0;
    for (int corner = 0; corner < 8; ++corner) {
        float weight = 1;
        size_t place = 0;
        for (int axis = 2; axis >= 0; --axis) {
            const float position = std::round((coordinates[axis] - 0.5f) * 256) / 256, before = std::floor(position);
            const int step = corner >> axis & 1;
            const size_t length = texels->lengths[axis];
            weight *= step ? position - before : 1 - (position - before);
            place = place * length + (size_t)std::clamp<float>(before + step, 0, length - 1);
        }
        sum += weight * texels->values[place];
    }
    return sum;
}
