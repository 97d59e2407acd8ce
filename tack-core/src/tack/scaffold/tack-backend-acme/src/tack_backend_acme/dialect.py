"""The language, as tables for the common emitter. An op with no spelling here is expanded into others by the core."""

from tack.emit import entry_symbol
from tack.emit.dialect import Dialect
from tack.emit.spellings import COMMON_SPELLINGS, compare_and_swap_rows, library_rows
from tack.emit.stage_text import StageText

# What a GPU does by itself. Where threads meet at barriers, each is a coroutine that runs on to the next one in turn.
PRELUDE = """
#include <coroutine>
#include <stddef.h>
struct Axes { int x, y, z; };
static Axes groups, group;
struct Thread : std::coroutine_handle<> {
    struct promise_type {
        Thread get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void unhandled_exception() {}
    };
};
template <int X, int Y, int Z, class Body> static void run_group(Body& body) {
    if constexpr (requires { body(Axes{}).done(); }) {
        Thread threads[X * Y * Z];
        for (int i = 0; i < X * Y * Z; ++i) threads[i] = body(Axes{i % X, i / X % Y, i / X / Y});
        while (!threads[0].done()) for (Thread thread : threads) thread.resume();
        for (Thread thread : threads) thread.destroy();
    } else for (int i = 0; i < X * Y * Z; ++i) body(Axes{i % X, i / X % Y, i / X / Y});
}
template <int X, int Y, int Z, class Body> static void run_grid(Body body) {
    for (group.z = 0; group.z < groups.z; ++group.z)
        for (group.y = 0; group.y < groups.y; ++group.y)
            for (group.x = 0; group.x < groups.x; ++group.x) run_group<X, Y, Z>(body);
}
"""
SPELLINGS = {
    **COMMON_SPELLINGS,
    **{row: f"__builtin_{call}" for row, call in library_rows("sqrt floor fma exp log sin cos", "f").items()},
    **compare_and_swap_rows("__sync_val_compare_and_swap", "__sync_val_compare_and_swap"),
    "thread_id": "thread.$component",
    "group_id": "group.$component",
    "group_count": "groups.$component",
    "barrier": "co_await std::suspend_always{}",
}


class HostDialect(Dialect):
    """C++ whose entries loop over the grid. A language with kernels of its own needs only `entry_header`."""

    def define(self, text: StageText) -> list[str]:
        """Return a function for one thread, and an entry that takes the counts of groups and runs it for each."""
        assert text.stage.workgroup
        symbol, size = entry_symbol(text.stage.name), ", ".join(map(str, text.stage.workgroup))
        parameters = "".join(f", {parameter.as_parameter}" for parameter in text.parameters)
        arguments = "".join(f", {parameter.name}" for parameter in text.parameters)
        result = "Thread" if any("co_await" in line for line in text.body) else "void"
        return [
            f"static {result} {symbol}_thread(Axes thread{parameters}) {{",
            *(f"    {variable.declaration}" for variable in text.outermost),
            *text.body,
            "}",
            f'extern "C" void {symbol}(int x, int y, int z{parameters}) {{',
            "    groups = {x, y, z};",
            f"    run_grid<{size}>([=](Axes thread) {{ return {symbol}_thread(thread{arguments}); }});",
            "}",
        ]


DIALECT = HostDialect(spellings=SPELLINGS, entry_header="", prelude=PRELUDE, shared_qualifier="static ")
