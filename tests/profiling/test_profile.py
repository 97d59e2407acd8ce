"""`tack.profile`, on each device that the run names."""

import gc
import itertools
import json
import os
import threading
import time
import weakref

import numpy as np
import pytest

import tack
from tack.plugin import hookimpl, observing
from tack.profiling import Event, Profile, observer
from tack.runtime import staging

DEVICES = os.environ["TACK_TEST_DEVICES"].split(",")


@pytest.fixture(params=DEVICES)
def device(request):
    name, _, architecture = request.param.partition("/")
    with tack.device(name, **({"grid": True} if architecture == "grid" else {})) as opened:
        yield opened


def double(x, out):
    for i in range(len(x)):
        out[i] = 2 * x[i]


def total(x):
    result = 0
    for i in range(len(x)):
        result += x[i]
    return result


def seen(profile, kind):
    return [
        (event.kernel, event.detail if kind != "launch" else event.device)
        for event in profile.events
        if event.kind == kind
    ]


@pytest.mark.quick
def test_a_first_call_compiles_copies_and_launches(device):
    kernel, x, out = tack.kernel(double), np.arange(10, dtype=np.int32), np.zeros(10, np.int32)
    with tack.profile() as profile:
        kernel(x, out)
        kernel(x, out)
    assert out.tolist() == (2 * x).tolist()
    copies = [] if device.uses_host_memory else [("double", "upload"), ("double", "download")] * 2
    assert (seen(profile, "compile"), seen(profile, "copy")) == ([("double", "compiler")], copies)
    [row] = profile.rows()
    assert (row.kernel, row.device, row.launches, row.copied_bytes) == ("double", str(device), 2, 40 * len(copies))
    assert row.seconds == pytest.approx(sum(event.seconds for event in profile.events))
    for earlier, later in itertools.pairwise(profile.events):
        assert 0 <= earlier.start < earlier.start + earlier.seconds <= later.start + 1e-3


@pytest.mark.parametrize("make", [np.ones, tack.ones])
def test_a_warm_kernel_is_seen_and_is_as_it_was_afterwards(device, make, monkeypatch):
    kernel, x, out = tack.kernel(double), make(10, np.int32), make(10, np.int32)
    kernel(x, out)
    [(_, variant)] = kernel._loaded
    before, was_warm = (variant.main, variant.fast), bool(kernel._routes)
    with tack.profile() as profile:
        for _ in range(3):
            kernel(x, out)
    assert (seen(profile, "launch"), seen(profile, "compile")) == ([("double", str(device))] * 3, [])
    count = len(profile.events)
    kernel(x, out)
    assert (variant.main, variant.fast) == before
    if was_warm:
        monkeypatch.setattr(staging, "run", None)
    kernel(x, out)
    assert len(profile.events) == count


@pytest.mark.skipif(not tack.device_count("cpu"), reason="needs a backend with a fast call")
@pytest.mark.parametrize("name", ["cpu", "auto"])
def test_fast_calls_stay_fast_and_one_that_declines_is_not_counted(name, monkeypatch):
    monkeypatch.setenv("TACK_NO_GPU", "1")
    kernel, pairs = tack.kernel(double), np.ones((10, 2))
    calls = [(np.ones(10), np.ones(10)), (np.ones(10, np.int32), np.ones(10)), (pairs[:, 0], pairs[:, 1])]
    with tack.device(name):
        for arguments in calls:
            kernel(*arguments)
        with tack.profile() as profile:
            for arguments in calls:
                kernel(*arguments)
            monkeypatch.setattr(staging, "run", None)
            for arguments in calls * 2:
                kernel(*arguments)
    assert seen(profile, "launch") == [("double", "cpu:0")] * 9


def test_copies_are_put_down_to_whoever_made_them(device):
    kernel = tack.kernel(total)
    with tack.profile() as profile:
        x = tack.array(np.arange(10, dtype=np.int32))
        assert [kernel(x), kernel(x), kernel(np.arange(10, dtype=">i4"))] == [45] * 3
    copied = {row.kernel: row.copied_bytes for row in profile.rows()}
    assert copied["(arrays)"] == 40
    assert copied["total"] >= (40 if device.target.runs_main else 40 + 3 * 4)


def test_library_kernels_and_graphs_are_seen(device):
    @tack.graph
    def shifted(x):
        return 2 * x + 1

    x = np.arange(10, dtype=np.float32)
    shifted(x)
    with tack.profile() as profile:
        assert shifted(x)[-1] == 19
    assert [row.launches for row in profile.rows() if row.launches and row.kernel.startswith("shifted")] == [1]
    assert all(row.kernel.startswith("shifted") for row in profile.rows())
    with tack.profile() as profile:
        assert tack.algorithms.gather(x, np.array([3], np.int32)).numpy().tolist() == [3]
    assert ("_take", str(device)) in seen(profile, "launch")


def test_a_load_from_disk_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("TACK_CACHE", "write")
    monkeypatch.setenv("TACK_CACHE_DIR", str(tmp_path))
    with tack.device("interpreter"), tack.profile() as profile:
        for _ in range(2):
            tack.kernel(total)(np.arange(3))
    assert seen(profile, "compile") == [("total", "compiler"), ("total", "cache")]


def test_a_launch_is_charged_for_its_own_queued_work_alone(monkeypatch):
    device, queue, now = tack.device("interpreter", grid=True), [], [0]

    class Queued:
        @hookimpl(wrapper=True)
        def tack_launch(self):
            launch = yield
            return lambda *values: queue.append(5) or launch(*values)

    def synchronize():
        now[0] += sum(queue)
        queue.clear()

    monkeypatch.setattr(device, "synchronize", synchronize)
    monkeypatch.setattr(observer, "perf_counter", lambda: now[0])
    kernel, x, out = tack.kernel(double), *(tack.array([1], device=device) for _ in range(2))
    with observing(Queued()):
        kernel(x, out)
        with tack.profile() as profile:
            kernel(x, out)
            queue.append(100)
            kernel(x, out)
    assert [(event.start, event.seconds) for event in profile.events] == [(0, 5), (105, 5)]


def test_blocks_nest_and_end_on_an_error():
    kernel, x = tack.kernel(total), np.arange(3)
    with tack.device("interpreter"), tack.profile() as outer:
        kernel(x)
        with pytest.raises(TypeError), tack.profile() as inner:
            kernel(x)
            kernel("text", x)
        kernel(x)
    assert [profile.rows()[0].launches for profile in (outer, inner)] == [3, 1]


def test_a_thread_that_is_already_calling_is_seen_for_the_block_only():
    kernel, x, calls, done = tack.kernel(total), tack.array([1], device="interpreter"), [], threading.Event()

    def work():
        while not done.is_set():
            calls.append(kernel(x))

    def wait_for_calls():
        goal = len(calls) + 3
        while len(calls) < goal and thread.is_alive():
            time.sleep(1e-4)

    thread = threading.Thread(target=work, name="worker")
    thread.start()
    try:
        for _ in range(5):
            wait_for_calls()
            with tack.profile() as profile:
                wait_for_calls()
            wait_for_calls()
            count = len(profile.events)
            wait_for_calls()
            assert {event.thread for event in profile.events} == {"worker"}
            assert len(profile.events) == count
    finally:
        done.set()
        thread.join()


def test_a_kernel_does_not_keep_a_profile_alive():
    class Marker:
        pass

    kernel = tack.kernel(total)
    with tack.device("interpreter"), tack.profile() as profile:
        kernel(np.arange(3))
    profile.events.append(Marker())
    marker = weakref.ref(profile.events[-1])
    del profile
    gc.collect()
    assert marker() is None


@pytest.fixture
def made_up():
    profile = Profile()
    profile.events += [
        Event("copy", "(arrays)", "acme:0", 0, 0.001, "upload", "MainThread", 3 << 19),
        Event("compile", "step", "acme:0", 0.25, 0.125, "compiler", "MainThread"),
        Event("launch", "step", "acme:0", 0.5, 0.002, "step_0", "MainThread"),
        Event("launch", "step", "acme:0", 0.5, 0.003, "step_0", "other"),
        Event("launch", "step", "cpu:0", 1, 0.5, "main", "MainThread"),
    ]
    return profile


def test_the_table(made_up):
    assert str(made_up).splitlines() == [
        "Kernel    Device  Launches  Compile ms  Copy ms  Device ms   Copied",
        "step      cpu:0          1       0.000    0.000    500.000      0 B",
        "step      acme:0         2     125.000    0.000      5.000      0 B",
        "(arrays)  acme:0         0       0.000    1.000      0.000  1.5 MiB",
        "Total                    3     125.000    1.000    505.000  1.5 MiB",
    ]
    assert len(Profile().table().splitlines()) == 2


def test_the_chrome_trace(made_up, tmp_path):
    trace = made_up.chrome_trace(tmp_path / "trace.json")
    assert trace == json.loads((tmp_path / "trace.json").read_text()) == made_up.chrome_trace()
    names = {
        (event["pid"], event["tid"]): event["args"]["name"] for event in trace["traceEvents"] if event["ph"] == "M"
    }
    spans = [
        (names[span["pid"], 0], names[span["pid"], span["tid"]], span["name"], span["ts"], span["dur"], span["args"])
        for span in trace["traceEvents"]
        if span["ph"] == "X"
    ]
    assert spans == [
        ("acme:0", "MainThread", "upload (arrays)", 0, 1000, {"bytes": 3 << 19}),
        ("acme:0", "MainThread", "compile step", 250_000, 125_000, {"from": "compiler"}),
        ("acme:0", "MainThread", "step", 500_000, 2000, {"entry": "step_0"}),
        ("acme:0", "other", "step", 500_000, 3000, {"entry": "step_0"}),
        ("cpu:0", "MainThread", "step", 1_000_000, 500_000, {"entry": "main"}),
    ]
