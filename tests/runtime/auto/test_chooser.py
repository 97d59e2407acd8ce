"""The choice itself, on jobs that do nothing but move the clock."""

import os
import random

import pytest

import tack
from tack.runtime.auto import Chooser, Work, gpus
from tack.runtime.auto.costs import computing_seconds, moving_seconds
from tack.runtime.staging import PartlyWritten
from tack.runtime.variant import loads

pytestmark = pytest.mark.quick


def elementwise(size, operations, **more):
    return Work(size * operations, operations, 1, 0, 4 * size, 4 * size, 8 * size, 2)._replace(**more)


TINY, LIGHT, HEAVY = elementwise(100, 1000), elementwise(10**8, 4), elementwise(10**7, 1000)
HUGE = elementwise(10**7, 10**6)


@pytest.fixture
def job(clock):
    """Makes a job. Calling it gives the type of the device that ran it, which takes the model's time unless told."""

    def make(is_ready=True):
        chooser, compiled = Chooser("job"), set()

        def call(work, fails=None, **seconds):
            def run(device):
                compiled.add(device)
                if fails and device.type != "cpu":
                    raise fails
                moving = 0 if device.type == "cpu" else moving_seconds(work, device)
                clock.now += seconds.get(device.type, computing_seconds(work, device) + moving)
                return device.type

            return chooser.run(tack.device("auto"), work, run, lambda device: is_ready or device in compiled)

        return call

    return make


@pytest.fixture
def gpu(installed, monkeypatch):
    """A GPU that has already run something."""
    installed()
    monkeypatch.setattr(loads, "devices", {tack.device("acme")})
    return tack.device("acme")


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (TINY, "cpu"),
        (LIGHT, "cpu"),
        (HEAVY, "acme"),
        (HEAVY._replace(span=HEAVY.operations), "cpu"),
        (HEAVY._replace(launches=10**5, bytes_in=1000, bytes_out=1000), "cpu"),
        (elementwise(10**6, 4 * 500, launches=500), "acme"),
        (elementwise(10**4, 4 * 500, launches=500, waits=500), "cpu"),
    ],
    ids=["tiny", "light", "heavy", "serial", "many launches", "many passes over the data", "many waits"],
)
def test_the_first_call_follows_the_model(gpu, job, work, expected):
    assert job()(work) == expected


def test_memory_that_needs_no_bus_tips_the_balance(gpu, job):
    gpu.copy_bytes_per_second = 4e9
    work = elementwise(10**7, 100)
    assert job()(work) == "cpu"
    gpu.unified_memory = True
    assert [job()(work), job()(LIGHT)] == ["acme", "cpu"]
    gpu.uses_host_memory = True
    assert job()(LIGHT) == "acme"


def test_small_and_light_calls_open_no_gpu(installed, job, opened):
    installed()
    call = job(is_ready=False)
    assert {call(work) for work in [TINY, LIGHT] * 200} == {"cpu"}
    assert opened() == ["cpu"]


def test_one_long_call_repays_opening_the_gpu(installed, job):
    installed()
    assert job(is_ready=False)(HUGE) == "acme"


def test_shorter_calls_open_it_once_they_have_added_up(installed, job, opened):
    installed(start_seconds=0.3, compile_seconds=0.15)
    call, work = job(is_ready=False), elementwise(10**6, 1000)  # The GPU saves 9 ms a call.
    assert {call(work) for _ in range(10)} == {"cpu"}
    assert opened() == ["cpu"]
    assert [call(work) for _ in range(30)][-15:] == ["acme"] * 15
    # Another job must still earn its own compile.
    other = job(is_ready=False)
    assert [other(work) for _ in range(6)] == ["cpu"] * 4 + ["acme"] * 2


def test_a_gpu_that_proves_slow_once_it_is_open_is_not_used(installed, job, opened):
    installed(operations_per_second=1e10)
    assert job(is_ready=False)(HUGE) == "cpu"
    assert opened() == ["cpu", "acme"]


def test_a_software_driver_is_never_preferred(installed, job, monkeypatch):
    installed(is_gpu=False)
    assert {job()(HUGE) for _ in range(3)} == {"cpu"}
    monkeypatch.setenv("TACK_GPU_BACKEND", "acme")
    assert job()(HUGE) == "cpu"


def test_the_search_passes_over_what_is_no_gpu_and_stops_at_one(installed, job, opened):
    installed("absent", count=0)
    installed("emulated", is_gpu=False)
    installed("narrow", target={"narrow": True})
    installed("real")
    installed("spare")
    assert job()(HUGE) == "real"
    assert "spare" not in opened()


def test_a_gpu_that_the_program_has_opened_is_used(installed, job, opened):
    installed("first")
    installed("second", count=2)
    tack.device("second:1").operations_per_second *= 2
    assert job()(HUGE) == "second"
    assert (str(tack.device("auto").gpu), opened()) == ("second:1", ["cpu", "second"])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_leaves_the_gpu_alone(gpu, job):
    call = job()
    assert call(HUGE) == "acme"
    child = os.fork()
    if not child:
        try:
            os._exit(call(HUGE) != "cpu")
        finally:
            os._exit(2)
    assert (os.waitpid(child, 0)[1], call(HUGE), gpus._inherited) == (0, "acme", set())


def test_work_that_does_not_fit_stays_on_the_host(gpu, job):
    gpu.memory_bytes = HEAVY.bytes_held - 1
    assert [job()(HEAVY), job()(elementwise(10**6, 1000))] == ["cpu", "acme"]


def test_after_running_out_of_memory_only_smaller_calls_go_to_the_gpu(gpu, job):
    call = job()
    assert [call(HEAVY, fails=MemoryError()), call(HEAVY), call(elementwise(10**6, 1000))] == ["cpu", "cpu", "acme"]


def test_a_refused_job_is_not_offered_again(gpu, job):
    call = job()
    assert [call(HEAVY, fails=tack.UnsupportedError("no f64")), call(HUGE)] == ["cpu", "cpu"]


@pytest.mark.parametrize("error", [PartlyWritten(), IndexError()])
def test_other_errors_are_the_callers(gpu, job, error):
    with pytest.raises(type(error)):
        job()(HEAVY, fails=error)


@pytest.mark.parametrize("is_guess", [False, True])
def test_whatever_the_model_gets_wrong_the_calls_settle_near_the_best(gpu, job, clock, is_guess):
    rng = random.Random(0)
    for _ in range(100):
        work = elementwise(int(10 ** rng.uniform(4, 8)), 10 ** rng.uniform(0.5, 3.5), is_guess=is_guess)
        in_data = 10 ** rng.uniform(-2, 2) if is_guess else 1
        cpu = in_data * computing_seconds(work, tack.device("cpu")) * 3 ** rng.uniform(-1, 1)
        acme = (in_data * computing_seconds(work, gpu) + moving_seconds(work, gpu)) * 2 ** rng.uniform(-0.5, 1)
        call = job()
        for count in (6, 60):
            start = clock.now
            for _ in range(count):
                call(work, cpu=cpu * rng.uniform(1, 1.1), acme=acme * rng.uniform(1, 1.1))
        assert clock.now - start < 1.3 * count * min(cpu, acme) or cpu < 1e-4


@pytest.mark.parametrize(("faster", "slower"), [("cpu", "acme"), ("acme", "cpu")])
def test_a_device_is_not_judged_by_its_first_call_after_a_pause(gpu, job, faster, slower):
    call, work, ran = job(), elementwise(10**6, 100), [slower]
    for _ in range(200):
        ran.append(call(work, **{faster: 1e-3 if ran[-1] == faster else 2e-3, slower: 1.4e-3}))
    assert ran[100:].count(faster) > 85


def test_a_guess_is_timed_on_the_host_before_it_is_believed(installed, job, opened):
    installed()
    call, work = job(is_ready=False), HUGE._replace(is_guess=True)
    assert {call(work, cpu=1e-3) for _ in range(50)} == {"cpu"}
    assert opened() == ["cpu"]


def test_a_long_serial_loop_over_data_is_not_tried_on_the_gpu(gpu, job):
    call, work = job(), Work(1e3, 1e3, bytes_in=100, is_guess=True)
    assert {call(work, cpu=10) for _ in range(20)} == {"cpu"}


def test_the_choice_follows_the_data(gpu, job):
    call, work = job(), elementwise(10**5, 100, is_guess=True)
    for _ in range(2):
        assert [call(work, cpu=2e-5, acme=3e-4) for _ in range(10)][-8:] == ["cpu"] * 8
        assert [call(work, cpu=0.1, acme=1e-3) for _ in range(10)][-5:] == ["acme"] * 5


def test_a_change_that_the_gpu_hides_is_found_in_time(gpu, job):
    call, work = job(), elementwise(10**6, 100, is_guess=True)
    assert [call(work, cpu=4e-3, acme=1e-3) for _ in range(10)][-1] == "acme"
    assert [call(work, cpu=2e-4, acme=1e-3) for _ in range(120)][-10:] == ["cpu"] * 10


def test_data_that_keeps_changing_does_not_keep_the_host_on_trial(gpu, job):
    call, work = job(), elementwise(10**6, 100, is_guess=True)
    places = [call(work, cpu=1, acme=acme) for acme in [4e-3, 4e-3, 4e-3, 1e-3] * 50]
    assert places.count("cpu") <= 3


def test_plain_cases_are_seldom_weighed(gpu, job, monkeypatch):
    weighed, choose = [], Chooser._choose
    monkeypatch.setattr(Chooser, "_choose", lambda *arguments: weighed.append(1) or choose(*arguments))
    call = job()
    assert {call(elementwise(size, 4)) for size in range(1000, 0, -1)} == {"cpu"}
    assert len(weighed) == 1
    assert {call(elementwise(10**7, 1), cpu=1e-3) for _ in range(32)} == {"cpu"}
    assert len(weighed) == 2
    monkeypatch.setenv("TACK_NO_GPU", "1")
    assert {call(elementwise(size, 10**7)) for size in range(1000, 1010)} == {"cpu"}
    assert len(weighed) == 3


@pytest.mark.parametrize("is_guess", [False, True])
def test_a_call_may_have_nothing_to_do(gpu, job, is_guess):
    call = job()
    assert {call(Work(0, launches=0, is_guess=is_guess), cpu=seconds) for seconds in (0, 1e-3, 0)} == {"cpu"}


def test_one_hiccup_moves_nothing(gpu, job):
    for before in range(4):
        call = job()
        assert {call(TINY, cpu=seconds) for seconds in [2e-6] * before + [5e-3] + [2e-6] * 5} == {"cpu"}


def test_no_gpu_wins_over_the_other_variables(installed, job, opened, monkeypatch):
    installed()
    for variable, value in [("TACK_NO_GPU", "1"), ("TACK_FORCE_GPU", "1"), ("TACK_GPU_BACKEND", "nonsense")]:
        monkeypatch.setenv(variable, value)
        assert (job()(HUGE), opened()) == ("cpu", ["cpu"])


def test_forcing_takes_a_real_gpu_first_and_then_any(installed, job, monkeypatch):
    monkeypatch.setenv("TACK_FORCE_GPU", "1")
    with pytest.raises(tack.DeviceUnavailable, match="TACK_FORCE_GPU is set, but there is no GPU"):
        tack.device("auto")
    installed("emulated", is_gpu=False)
    installed("real")
    call = job(is_ready=False)
    assert [call(TINY) for _ in range(3)] == ["real"] * 3
    monkeypatch.setenv("TACK_GPU_BACKEND", "emulated")
    assert [call(TINY), call(TINY, fails=tack.UnsupportedError("no f64"))] == ["emulated", "cpu"]


def test_forcing_passes_over_a_simulator_that_can_do_little(installed, job, monkeypatch):
    monkeypatch.setenv("TACK_FORCE_GPU", "1")
    installed("accelerator", target={"features": ["reductions"]}, is_gpu=False)
    installed("emulated", is_gpu=False)
    assert job()(TINY) == "emulated"


def test_naming_a_backend(installed, job, monkeypatch):
    installed("absent", count=0)
    installed("first")
    installed("second", count=2)
    tack.device("first")
    monkeypatch.setenv("TACK_GPU_BACKEND", "second:1")
    assert [job()(TINY), job()(HUGE), str(tack.device("auto").gpu)] == ["cpu", "second", "second:1"]
    monkeypatch.setenv("TACK_GPU_BACKEND", "absent")
    with pytest.warns(RuntimeWarning, match="no driver"):
        assert job()(HUGE) == "cpu"
    monkeypatch.setenv("TACK_GPU_BACKEND", "nonsense")
    with pytest.raises(tack.DeviceUnavailable, match="not installed"):
        tack.device("auto")


def test_the_log_gives_each_choice_with_its_estimates(gpu, job, monkeypatch, capsys):
    job()(TINY)
    assert not capsys.readouterr().err
    monkeypatch.setenv("TACK_DISPATCH_VERBOSE", "1")
    call = job()
    call(TINY), call(TINY), call(HEAVY)
    first, second, third = capsys.readouterr().err.splitlines()
    assert first == second
    assert first.startswith("tack: job runs on cpu:0 (it should be faster): 1e+05 operations, 400 bytes in and 400 out")
    assert third.startswith("tack: job runs on acme:0")
    assert third.endswith("; cpu:0 100 ms, acme:0 8.62 ms")
