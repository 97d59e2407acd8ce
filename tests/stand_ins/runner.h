// What the runner, a library that every stand-in shares, offers to drivers and to kernels.
// It includes nothing, because a kernel then compiles several times faster.
#pragma once

typedef __SIZE_TYPE__ size_t;

struct Index { unsigned x, y, z; };

// A texture's f32 texels, x fastest.
struct Texels { size_t lengths[3]; float* values; };

extern "C" {

// Runs `entry(arguments)` once for each thread of a grid, a group at a time. Threads that call `stand_in_barrier` or
// `stand_in_exchange` need `cooperates`. The runner switches between threads only inside those two, so any other
// sequence of statements is atomic, and a `static` array is a group's shared memory.
void stand_in_run(const Index* grid, const Index* group, unsigned subgroup_size, bool cooperates,
                  void (*entry)(void**), void** arguments);

// The running thread's place in its group, its group's place in the grid, and the counts of both.
extern Index stand_in_thread, stand_in_group, stand_in_threads, stand_in_groups;
extern unsigned stand_in_subgroup_size;

void stand_in_barrier();

// Returns the bits that the thread whose lane is this one's xor `mask` offers. All of a subgroup must take part.
unsigned long long stand_in_exchange(unsigned long long bits, int mask);

// Filters linearly with the hardware's 8-bit weights, clamped to the edge. A texel's centre is its index plus a half.
float stand_in_sample(const Texels* texels, float x, float y, float z);

// Ends the process, for what real hardware would punish with a hang or with garbage.
[[noreturn]] void stand_in_fail(const char* why);

}  // extern "C"
