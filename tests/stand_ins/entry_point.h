// How a kernel's library describes an entry to a driver. `simt_build.py` exports one as `stand_in_SYMBOL`.
#pragma once

struct EntryPoint {
    void (*call)(void** arguments);
    unsigned launch_bounds;
    bool cooperates;
    // Each parameter's size in bytes, or one of the kinds below, and then a zero.
    const signed char* parameters;

    enum { POINTER = -1, TEXTURE = -2 };
};
