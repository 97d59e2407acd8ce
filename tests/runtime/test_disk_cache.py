"""The disk cache. A new `Kernel` has no variants in memory, so it meets the cache as a new process would."""

import concurrent.futures
import enum
import importlib.util
import math
import os
import re
import stat
import subprocess
import sys
import types

import numpy as np
import pytest

import tack
from tack.plugin import hookimpl
from tack.plugin.discovery import open_backend

COMPILED, HIT = {"compiled": 1}, {"disk_hit": 1}
SCALE = 2
ROUNDED = True
settings = types.SimpleNamespace(offset=1)


@tack.func
def scaled(value):
    return SCALE * value + settings.offset


def total(x):
    result = 0
    for i in range(len(x)):
        result += scaled(x[i]) if ROUNDED else x[i]
    return result, (len(x),)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TACK_CACHE", "write")
    monkeypatch.setenv("TACK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("TACK_CACHE_SIZE", raising=False)
    return tmp_path / "cache" / "kernels"


@pytest.fixture
def run(counted):
    """Calls a fresh kernel, checks it against plain Python, and gives how its code was found."""

    def call(function=total, *arguments):
        arguments = arguments or (np.arange(5),)
        assert tack.kernel(function)(*arguments) == function(*arguments)
        return counted()

    return call


@pytest.mark.quick
def test_a_second_kernel_hits(device, run, folder):
    assert [run(), run(), run(total, np.arange(9))] == [COMPILED, HIT, HIT]
    assert run(total, np.arange(5, dtype=np.int32)) == COMPILED
    tack.set_debug(True)
    assert [run(), run()] == [COMPILED, HIT]
    assert tack.cache.info()["entries"] == 3
    if os.name == "posix":
        assert {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]} == {0o700, 0o600}
    tack.cache.clear()
    assert run() == COMPILED


def test_the_key_covers_what_lowering_read(interpreter, run, monkeypatch):
    module = sys.modules[__name__]
    changes = [
        (module, "SCALE", 3),
        (module, "SCALE", np.int8(2)),
        (settings, "offset", 5),
        (module, "scaled", tack.func(lambda value: -value)),
        (module, "ROUNDED", False),
    ]
    assert run() == COMPILED
    for expected in (COMPILED, HIT):
        for change in changes:
            with monkeypatch.context() as patch:
                patch.setattr(*change)
                assert run() == expected
            assert run() == HIT


def test_closures_and_function_arguments_are_told_apart(interpreter, run):
    def adder(amount):
        return tack.func(lambda value: value + amount)

    def apply(function, value):
        return function(value)

    assert [run(apply, adder(amount), 1) for amount in (1, 2, 1)] == [COMPILED, COMPILED, HIT]
    assert [run(apply, function, 4.0) for function in (math.sqrt, abs, math.sqrt)] == [COMPILED, COMPILED, HIT]


def local_class():
    class Kind:
        size = 3

    return Kind


def local_member():
    return enum.Enum("Mode", "FAST").FAST


@pytest.mark.parametrize("make", [local_class, local_member, lambda: tack.func(lambda value: value)])
def test_objects_that_look_alike_are_told_apart(interpreter, run, make):
    def same(first, second):
        return first is second

    def among(items):
        return items[0] in items[1]

    def closing_over(held):
        return lambda other: other == held[0]

    for expected in (COMPILED, HIT):
        one, other = make(), make()
        for second in (one, other):
            assert run(same, one, second) == expected
            assert run(among, (one, (None, second))) == expected
            assert run(closing_over((one,)), second) in (COMPILED, expected)


def test_a_cached_variant_still_sees_a_rebound_global(interpreter, run, counted, monkeypatch):
    run()
    kernel = tack.kernel(total)
    kernel(np.arange(5))
    assert counted() == HIT
    monkeypatch.setitem(globals(), "SCALE", 7)
    assert kernel(np.arange(5)) == total(np.arange(5))


def test_an_edit_of_the_kernel_misses_and_one_below_it_hits(interpreter, counted, tmp_path):
    def call(source):
        path = tmp_path / "edited.py"
        path.write_text(f"import tack\n{source}\n")
        module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("edited", path))
        exec(compile(path.read_text(), str(path), "exec"), vars(module))
        return tack.kernel(module.f)(300), counted()

    assert call("def f(n):\n    return n + 1") == (301, COMPILED)
    assert call("def f(n):\n    return n + 22") == (322, COMPILED)
    assert call("def f(n) -> tack.u8:\n    return n + 1") == (45, COMPILED)
    assert call("def f(n):\n    return n + 1\n\n# Later.\nother = 1") == (301, HIT)


def test_the_key_covers_the_target_and_the_backends_own_data(run):
    class Option:
        @hookimpl(wrapper=True)
        def tack_cache_target(self):
            return [(yield), "another compiler"]

    for options in ({}, {"expand": True}, {"grid": True}, {"grid": True, "subgroup_size": 8}):
        with tack.device("interpreter", **options):
            assert [run(), run()] == [COMPILED, HIT]
    with tack.device("interpreter"), open_backend("interpreter").observing("option", Option()):
        assert run() == COMPILED


def test_the_key_covers_the_workgroup(interpreter, counted):
    for size, expected in [(32, COMPILED), (64, COMPILED), (32, HIT)]:
        tack.kernel(total, workgroup=size)(np.arange(3))
        assert counted() == expected


def test_a_returned_vector_and_a_captured_vector_type(device, counted):
    kind = None

    def spread(value):
        return kind(value), value

    for length, expected in [(2, COMPILED), (3, COMPILED), (2, HIT)]:
        kernel = tack.kernel(spread)
        for _ in range(2):
            kind = tack.vec(length)
            vector, value = kernel(1.5)
            assert (vector.tolist(), vector.y, value) == ([1.5] * length, 1.5, 1.5)
        assert counted() == {**expected, "variant_hit": 1}


def test_messages_and_warnings_come_back_from_the_cache(device, counted, capsys):
    def noisy(x, n):
        x[0] = math.sqrt(n)
        print("n is", n)

    for expected in (COMPILED, HIT):
        kernel = tack.kernel(noisy)
        with pytest.warns(UserWarning):
            kernel(np.zeros(1), 4)
        assert (counted(), capsys.readouterr().out) == (expected, "n is 4\n")
        with pytest.raises(IndexError, match=r"test_disk_cache\.py"):
            kernel(np.zeros(0), 4)
        counted()


DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "one digit": lambda data: re.sub(rb"\d(?=\D*\Z)", lambda digit: b"2" if digit[0] == b"1" else b"1", data),
    "other JSON": lambda data: b"[1]",
    "deep JSON": lambda data: b"[" * 100_000,
    "not text": lambda data: b"\x80\x04\xff" + data,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["json", "bin", "reads"])
def test_a_damaged_file_is_a_miss_and_is_mended(interpreter, run, folder, suffix, damage):
    run()
    [path] = folder.glob(f"*.{suffix}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [run(), run()] == [COMPILED, HIT]


def test_modes(interpreter, run, folder, monkeypatch):
    for mode, expected in [
        ("off", COMPILED),
        ("read", COMPILED),
        ("write", COMPILED),
        ("read", HIT),
        ("off", COMPILED),
    ]:
        monkeypatch.setenv("TACK_CACHE", mode)
        before = {path: path.stat().st_mtime_ns for path in folder.glob("*")}
        assert run() == expected
        assert (before != {path: path.stat().st_mtime_ns for path in folder.glob("*")}) == (mode == "write")
    monkeypatch.setenv("TACK_CACHE", "sometimes")
    with pytest.raises(ValueError, match="TACK_CACHE must be one of write, read, off"):
        run()


def test_a_folder_that_cannot_be_made_is_no_error(interpreter, run, folder):
    folder.parent.write_text("a file is in the way")
    assert [run(), run()] == [COMPILED, COMPILED]


def test_a_write_that_fails_leaves_nothing(interpreter, run, folder, monkeypatch):
    def full(*paths):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert [run(), run()] == [COMPILED, COMPILED]
    assert not list(folder.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_folder_that_others_can_write_is_not_read(interpreter, run, folder):
    run()
    folder.chmod(0o777)
    assert run() == COMPILED


def test_the_least_recently_used_entries_go_first(interpreter, run, folder, monkeypatch):
    run()
    limit = 4 * tack.cache.info()["size"]
    monkeypatch.setenv("TACK_CACHE_SIZE", f"{limit / 1024:.6f}K")
    (folder / "notes.txt").write_text("not Tack's")
    for scale in range(10, 22):
        with monkeypatch.context() as patch:
            patch.setitem(globals(), "SCALE", scale)
            assert run() == COMPILED
        assert tack.cache.info()["size"] <= limit
        for path in folder.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 10))
        assert run() == HIT
    tack.cache.clear()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


SCRIPT = """
import sys
import numpy as np
import tack

@tack.kernel
def total(x):
    s = 0.0
    for i in range(len(x)):
        s += np.sqrt(x[i])
    return s

result = total(np.full(9, 4.0))
parts = ("tack.passes", "tack.analysis", "tack.expansions", "tack.frontend.source")
print(result, tack.cache.stats()["disk_hit"], any(name.startswith(parts) for name in sys.modules))
"""


def test_racing_processes_leave_an_entry_that_needs_no_compiler(python, tmp_path, folder):
    (tmp_path / "script.py").write_text(SCRIPT)
    device = "cpu" if tack.device_count("cpu") else "interpreter"

    def race(seed):
        environment = {**os.environ, "TACK_DEVICE": device, "PYTHONHASHSEED": str(seed)}
        return subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment, text=True)

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert all(output.startswith("18.0 ") for output in pool.map(race, range(3)))
    assert python(SCRIPT, TACK_DEVICE=device) == "18.0 1 False"
    assert sorted(path.suffix for path in folder.iterdir()) == [".bin", ".json", ".reads"]
