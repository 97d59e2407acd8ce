"""The caches under races, kills, a full disk, a read-only folder and a great many kernels."""

import contextlib
import os
import pathlib
import platform
import tempfile

import numpy as np
import pytest

import tack

DEVICE = "cpu" if tack.device_count("cpu") else "interpreter"
NOBODY = 65534
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, resource limits or POSIX permissions")

# The children are forked once the compiler has been imported, which is cheap, and lets them start at the same instant.
PRELUDE = """
import os, resource, signal, sys, traceback, warnings
import numpy as np
import tack

warnings.simplefilter("ignore", DeprecationWarning)

def check(factor):
    def scaled_sum(x):
        result = 0
        for i in range(len(x)):
            result += factor * x[i]
        return result

    before = tack.cache.stats()["disk_hit"]
    assert tack.kernel(scaled_sum)(np.arange(5)) == 10 * factor
    return tack.cache.stats()["disk_hit"] > before

def start(work, *arguments):
    child = os.fork()
    if child:
        return child
    try:
        work(*arguments)
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)

def status(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

def files():
    return sorted(name.rpartition(".")[2] for name in os.listdir(os.environ["TACK_CACHE_DIR"] + "/kernels"))

check(99)
ENTRY_BYTES = tack.cache.info()["size"]
tack.cache.clear()
"""


@pytest.fixture
def scenario(python, tmp_path):
    def run(source):
        script = PRELUDE + "if True:" + source
        return python(script, TACK_DEVICE=DEVICE, TACK_CACHE="write", TACK_CACHE_DIR=str(tmp_path), TACK_VERIFY="0")

    return run


@needs_posix
def test_sixteen_racing_processes(scenario):
    script = """
        def race(work):
            gate, opener = os.pipe()

            def run(number):
                os.close(opener)
                os.read(gate, 1)
                work(number)

            children = [start(run, number) for number in range(16)]
            os.close(opener)
            return {status(child) for child in children}

        def with_evictions(number):
            os.environ["TACK_CACHE_SIZE"] = str(2 * ENTRY_BYTES)
            for turn in range(3):
                check(2 + (number + turn) % 4)
                if number == turn:
                    tack.cache.clear()

        print(race(lambda number: check(2)), files(), check(2), race(with_evictions))
        print([check(factor) or check(factor) for factor in range(2, 6)], "tmp" in files())
    """
    assert scenario(script).splitlines() == ["{0} ['bin', 'json', 'reads'] True {0}", "[True, True, True, True] False"]


@needs_posix
def test_a_kill_in_the_middle_of_each_file(scenario):
    script = """
        def die_within(number):
            replace = os.replace

            def arm():
                # The system kills a process that writes past this limit, and leaves what fitted.
                signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

            steps = [arm, *[int] * number]
            os.replace = lambda *paths: (replace(*paths), steps.pop()())
            steps.pop()()
            check(2)

        for number in range(3):
            tack.cache.clear()
            print(status(start(die_within, number)) == -signal.SIGXFSZ, *files(), check(2), check(2))

        for entry in os.scandir(os.environ["TACK_CACHE_DIR"] + "/kernels"):
            os.utime(entry, (0, 0))
        os.environ["TACK_CACHE_SIZE"] = "1G"
        print(check(3), "tmp" in files(), check(2))
    """
    assert scenario(script).splitlines() == [
        "True tmp False True",
        "True bin tmp False True",
        "True bin json tmp False True",
        "False False True",
    ]


@needs_posix
def test_a_disk_that_fills_up(scenario):
    script = """
        check(2)
        unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        for room in (0, 100):
            # Python ignores the signal, so a write past this limit fails part of the way, as on a full disk.
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, unlimited[1]))
            outcomes = check(2), check(3), check(3)
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
            print(*outcomes, *files())
        print(check(3), check(3))
    """
    assert scenario(script).splitlines() == [*["True False False bin json reads"] * 2, "False True"]


@contextlib.contextmanager
def read_only(root):
    """Permissions do not bind root, who therefore acts as another user meanwhile."""
    paths, user = [root, *root.rglob("*")], os.geteuid()
    for path in paths:
        path.chmod(0o555)
    try:
        os.seteuid(user or NOBODY)
        assert not any(os.access(path, os.W_OK, effective_ids=True) for path in paths)
        yield
    finally:
        os.seteuid(user)
        for path in paths:
            path.chmod(0o700)


def increment(value):
    return value + 1


@needs_posix
@pytest.mark.parametrize("is_filled", [True, False])
def test_a_read_only_folder_is_read_and_left_alone(monkeypatch, counted, is_filled):
    # Other users cannot enter pytest's own temporary folders.
    with tempfile.TemporaryDirectory() as name, tack.device(DEVICE):
        root, kernels = pathlib.Path(name), [tack.kernel(increment) for _ in range(3)]
        monkeypatch.setenv("TACK_CACHE_DIR", name)
        monkeypatch.setenv("TACK_CACHE", "write" if is_filled else "read")
        assert kernels[0](1) == 2
        monkeypatch.setenv("TACK_CACHE", "write")
        before, _ = sorted(root.rglob("*")), counted()
        with read_only(root):
            assert [kernels[1](1), kernels[2](np.int8(1))] == [2, 2]
            tack.cache.clear()
        assert counted() == ({"disk_hit": 1, "compiled": 1} if is_filled else {"compiled": 2})
        assert sorted(root.rglob("*")) == before


def test_a_user_with_no_home_gets_no_folder(interpreter, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TACK_CACHE", "write")
    monkeypatch.delenv("TACK_CACHE_DIR", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda *arguments, **options: "~/.cache/tack")
    assert tack.kernel(increment)(1) == 2
    assert not list(tmp_path.iterdir())


MANY_KERNELS = """
import ctypes, gc, linecache, sys
import numpy as np
import tack

def churn(numbers):
    x = np.ones(4, np.int64)
    for number in numbers:
        source = f"def sum_{number}(x):\\n s = 0\\n for i in range(len(x)):\\n  s += {number} * x[i]\\n return s\\n"
        file, names = f"<kernel {number}>", {}
        linecache.cache[file] = len(source), None, source.splitlines(True), file
        exec(compile(source, file, "exec"), names)
        kernel = tack.kernel(names[f"sum_{number}"])
        assert kernel(x) == kernel(x) == 4 * number
        del linecache.cache[file]

class Heap(ctypes.Structure):
    _fields_ = [("figures", ctypes.c_size_t * 10)]

def measure():
    gc.collect()
    heap = ctypes.CDLL(None).mallinfo2
    heap.restype = Heap
    figures = heap().figures
    with open("/proc/self/maps") as maps:
        return np.array([len(gc.get_objects()), figures[4] + figures[7], len(maps.readlines())])

count = int(sys.argv[1])
churn(range(2, 12))
before = measure()
churn(range(12, 12 + count))
print(*(measure() - before) / count)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="asks glibc how much memory is in use")
def test_dropped_kernels_give_their_memory_back(python):
    """TACK_TEST_KERNELS=5000 makes this the long run."""
    count = os.environ.get("TACK_TEST_KERNELS", "40")
    output = python(MANY_KERNELS, count, TACK_DEVICE=DEVICE, TACK_VERIFY="0", timeout=100 + int(count))
    print("objects, bytes and mappings for each kernel:", output)
    objects, size, mappings = map(float, output.split())
    # llvmlite loses 1.5 KB in each compile. A kernel that stayed loaded would hold a hundred times that.
    assert (objects < 0.5, size < 4096, mappings < 0.2) == (True, True, True)
