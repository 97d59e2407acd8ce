"""Threads, forks and signals. The pool is one to a process, so most of these run a script."""

import os
import sys

import pytest

from tack_backend_cpu.threads import cgroup_limits, thread_count

COUNT = """
        @tack.kernel
        def count(a):
            total = 0
            for i in range(len(a)):
                a[i] += 1
                total += a[i]
            return total

        def check(rounds, size=300_001):
            a = np.zeros(size, np.int64)
            return all(count(a) == size * (turn + 1) for turn in range(rounds)) and bool((a == rounds).all())
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
posix_only = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")


@linux_only
def test_workers_start_only_for_a_large_job_and_then_park(run_script):
    script = """
        import os, time

        def threads():
            return len(os.listdir("/proc/self/task"))

        before = threads()
        assert check(3, size=100) and threads() == before
        assert check(3)
        time.sleep(0.2)
        used = time.process_time()
        time.sleep(0.3)
        print(threads() - before, time.process_time() - used < 0.1, check(3))
    """
    assert run_script(COUNT + script, threads=3, OPENBLAS_NUM_THREADS="1") == "2 True True"


@pytest.mark.parametrize("threads", [3, 7])
def test_each_iteration_runs_once_however_the_chunks_are_cut(run_script, threads):
    script = """
        @tack.kernel
        def advance(a, trips):
            for i in range(len(a)):
                for _ in range(trips):
                    a[i] = a[i] * 3 + 1

        # These run from a single chunk to more chunks than there are gangs.
        for size, trips in [(1000, 1), (300_001, 1), (3_000_017, 1), (1, 10**5), (70, 10**5), (530, 10**5)]:
            a = np.zeros(size, np.uint32)
            advance(a, trips)
            print((a == (3**trips - 1) // 2 % 2**32).all())
    """
    assert run_script(script, threads).split() == ["True"] * 6


def test_a_few_iterations_of_unknown_length_are_shared(run_script):
    script = """
        @tack.kernel
        def meet(arrived):
            for i in range(2):
                tack.atomic_add(arrived, 0, 1)
                patience = 10**9
                while tack.atomic_add(arrived, 0, 0) < 2 and patience > 0:
                    patience -= 1
                tack.atomic_min(arrived, 1, patience)

        arrived = np.array([0, 10**9])
        meet(arrived)
        print(arrived[1] > 0)
    """
    assert run_script(script, TACK_CPU_ARCHITECTURE="scalar") == "True"


@pytest.mark.quick
def test_several_python_threads_at_once(run_script):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        print(all(ThreadPoolExecutor(6).map(check, [150] * 6, [300_001, 100, 70_001] * 2)))
    """
    assert run_script(COUNT + script) == "True"


@posix_only
def test_a_child_forked_in_the_middle_of_a_launch_has_a_pool_of_its_own(run_script):
    script = """
        import os, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        check(1)
        done = threading.Event()

        def keep_busy():
            while not done.is_set():
                check(5)

        threading.Thread(target=keep_busy).start()
        statuses = []
        for _ in range(5):
            if not (child := os.fork()):
                os._exit(not check(20))
            statuses.append(os.waitpid(child, 0)[1])
        done.set()
        print(statuses, check(3))
    """
    assert run_script(COUNT + script) == "[0, 0, 0, 0, 0] True"


@posix_only
@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_every_kind_of_endless_kernel(run_script, threads):
    script = """
        import os, signal, threading

        def many_iterations(a, n):
            s = 0
            for i in range(n):
                s ^= i * i
            a[0] = s

        def long_iterations(a, n):
            for i in range(len(a)):
                s = a[i]
                while s < n:
                    s = (s * 5 + 1) % 4096
                a[i] = s

        def serial_loop(a, n):
            for i in tack.serial(n):
                a[0] = a[0] * 3 + i

        def time_loop(a, n):
            for _ in range(n):
                for i in tack.parallel(len(a)):
                    a[i] += 1

        def short_loops(a, n):
            if n > 0:
                for i in tack.serial(200):
                    for j, k, l, m, o in tack.ndindex(200, 200, 200, 200, 200):
                        a[0] = a[0] * 3 + o

        signal.signal(signal.SIGINT, signal.default_int_handler)
        for function in (many_iterations, long_iterations, serial_loop, time_loop, short_loops):
            kernel, a = tack.kernel(function), np.zeros(1000, np.int64)
            kernel(a, -(2**60))
            # The timer's thread needs the GIL to send the signal, so this also shows that the kernel releases it.
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                kernel(a, 2**60)
            except KeyboardInterrupt:
                print(check(2))
    """
    assert run_script(COUNT + script, threads).split() == ["True"] * 5


@linux_only
def test_dropped_kernels_are_unloaded(run_script):
    script = """
        import gc
        from pathlib import Path

        def executable_bytes():
            spans = [line.split()[0].split("-") for line in Path("/proc/self/maps").open() if line.split()[1][2] == "x"]
            return sum(int(end, 16) - int(start, 16) for start, end in spans)

        def run(numbers):
            for number in numbers:
                def fill(a):
                    a[0] = number
                a = np.zeros(1, np.int32)
                tack.kernel(fill)(a)
                assert a[0] == number
            gc.collect()
            return executable_bytes()

        print(run(range(5)) - run(range(5, 45)))
    """
    assert int(run_script(script)) == 0


def test_the_thread_count_can_be_set(monkeypatch):
    monkeypatch.setenv("TACK_CPU_THREADS", "7")
    assert thread_count() == 7
    for wrong in ("0", "-1", "many"):
        monkeypatch.setenv("TACK_CPU_THREADS", wrong)
        with pytest.raises(ValueError, match="TACK_CPU_THREADS"):
            thread_count()
    monkeypatch.delenv("TACK_CPU_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {4}, raising=False)
    assert thread_count() == 1


@pytest.mark.parametrize(
    ("files", "limits"),
    [
        ({}, []),
        ({"cgroup": "0::/a/b", "a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, [3]),
        ({"cgroup": "0::/outside", "cpu.max": "50000 100000"}, [1]),
        (
            {
                "cgroup": "3:cpu,cpuacct:/",
                "cpu,cpuacct/cpu.cfs_quota_us": "400",
                "cpu,cpuacct/cpu.cfs_period_us": "100",
            },
            [4],
        ),
        ({"cgroup": "4:memory:/\n3:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, []),
    ],
)
def test_cgroup_quotas(tmp_path, files, limits):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(cgroup_limits(tmp_path, tmp_path / "cgroup")) == limits
