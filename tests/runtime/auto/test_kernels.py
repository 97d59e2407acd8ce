"""Kernels under "auto": where they run, and that they compute the same there."""

import pickle

import numpy as np
import pytest

import tack
from tack.plugin import hookimpl, observing


def scale(x, out, factor=2):
    for i in range(len(x)):
        out[i] += factor * x[i]
    return len(x)


@pytest.fixture
def places(installed, clock):
    """The type of device of each launch. The CPU is so slow that 50 elements are worth moving, and 2 are not."""
    seen = []

    class Observer:
        @hookimpl(wrapper=True)
        def tack_launch(self, device):
            launch = yield

            def call(*values):
                seen.append(device.type)
                # Of main's arguments, only the extents are this small.
                clock.now += 1e-5 * max(value for value in values if value < 1000) if device.type == "cpu" else 0
                return launch(*values)

            return call

        @hookimpl(wrapper=True)
        def tack_fast_call(self, device):
            launch = yield

            def call(*leaves):
                results = launch(*leaves)
                if results is not NotImplemented:
                    seen.append(device.type)
                    clock.now += 1e-5 * max(np.size(leaf) for leaf in leaves)
                return results

            return call

    tack.device("cpu").operations_per_second = 5e5
    installed(start_seconds=0, compile_seconds=0, target={"dtypes": ("bool", "i32", "u32", "i64", "u64", "f32")})
    tack.device("acme")
    tack.set_default_device("auto")
    with observing(Observer()):
        yield seen


def run(kernel, size, dtype=np.float32, step=1):
    x, out = np.arange(size * step, dtype=dtype)[::step], np.ones(size, dtype)
    assert kernel(x, out) == size
    assert out.tolist() == (1 + 2 * x).tolist()


@pytest.mark.quick
def test_each_call_is_placed_by_its_size(places, counted):
    kernel = tack.kernel(scale)
    for size in (2, 50, 2, 50, 2):
        run(kernel, size)
    assert places == ["cpu", "acme", "cpu", "acme", "cpu"]
    assert counted() == {"compiled": 2, "variant_hit": 3}


def test_a_small_call_stays_warm(places, general_calls):
    kernel = tack.kernel(scale)
    for size in (2, 3, 1, 0, 2):
        run(kernel, size)
    assert (len(general_calls), set(places)) == (1, {"cpu"})


def test_only_the_variant_that_the_gpu_cannot_express_stays(places):
    kernel = tack.kernel(scale)
    for dtype in (np.float32, np.float64) * 2:
        run(kernel, 50, dtype)
    run(kernel, 50, step=2)
    assert places == ["acme", "cpu", "acme", "cpu", "acme"]


def test_a_call_that_runs_out_of_memory_is_made_once_on_the_host(places, monkeypatch):
    gpu = tack.device("acme")
    room = [gpu.allocate(200)]

    def allocate(size):
        if not room:
            raise MemoryError
        return room.pop()

    monkeypatch.setattr(gpu, "allocate", allocate)
    run(tack.kernel(scale), 50)
    assert (places, room) == (["cpu"], [])


def test_a_call_is_never_repeated_once_it_has_written(places, monkeypatch):
    def download(*arguments):
        raise MemoryError("no room to land")

    monkeypatch.setattr(tack.device("acme"), "download", download)
    with pytest.raises(MemoryError, match="no room to land"):
        run(tack.kernel(scale), 50)
    assert places == ["acme"]


def test_a_gpu_whose_compiler_fails_costs_a_warning(places):
    class Failing:
        @hookimpl
        def tack_compile(self, target):
            if target.backend == "acme":
                raise RuntimeError("its compiler is missing")

    kernel = tack.kernel(scale)
    with observing(Failing()), pytest.warns(RuntimeWarning, match="its compiler is missing") as caught:
        run(kernel, 50)
        run(kernel, 50)
    assert (places, len(caught)) == (["cpu", "cpu"], 1)


def test_data_stays_on_its_device(places):
    kernel = tack.kernel(scale)
    for device, size in [("acme", 2), ("cpu", 50)] * 2:
        out = np.zeros(size, np.float32)
        kernel(tack.array(np.ones(size, np.float32), device=device), out)
        assert (places.pop(), out[-1]) == (device, 2)


def test_a_block_overrides_it_and_it_may_be_a_block(places):
    kernel = tack.kernel(scale)
    run(kernel, 2)
    with tack.device("acme"):
        run(kernel, 2)
    tack.set_default_device("cpu")
    run(kernel, 50)
    with tack.device("auto"):
        run(kernel, 50)
    run(kernel, 50)
    assert places == ["cpu", "acme", "cpu", "acme", "cpu"]


def test_an_objects_unused_attributes_change_nothing(places, counted):
    @tack.device_class
    class Field:
        def __init__(self, size, **others):
            vars(self).update(others, values=np.zeros(size, np.float32))

        @tack.kernel
        def fill(self):
            for i in range(len(self.values)):
                self.values[i] = 3 * i + 1

    for size, others in [(2, {}), (2, {"a": np.zeros(1000, np.float32)}), (60, {"a": 1.5})]:
        field = Field(size, **others)
        field.fill()
        assert field.values[-1] == 3 * size - 2
    assert (places, counted()["compiled"]) == (["cpu", "cpu", "acme"], 2)


@pytest.mark.parametrize("size", [2, 50])
def test_errors_are_as_ever(places, size):
    kernel, x = tack.kernel(scale), np.ones(size, np.float32)
    run(kernel, size)
    with pytest.raises(IndexError, match="'out'"):
        kernel(x, x[1:].copy())
    with pytest.raises(ValueError, match="read-only"):
        kernel(x, np.broadcast_to(x.copy(), size))
    with pytest.raises(tack.CompileError):
        kernel(np.array(1, np.float32), x)


def test_a_graph_makes_one_choice_for_all_its_kernels(places):
    @tack.graph
    def centred(x):
        return x - x.sum(axis=0) - x.sum()

    for rows, dtype, expected in [(1, np.float32, "cpu"), (60, np.float32, "acme"), (60, np.float64, "cpu")]:
        x = np.ones((rows, min(rows, 3)), dtype)
        places.clear()
        assert np.array_equal(centred(x), x - rows - x.size)
        assert set(places) == {expected}
    assert len(places) > 1


def test_new_arrays_and_the_library_are_on_the_cpu(places):
    arrays = tack.zeros(3), tack.array([1], device="auto"), tack.algorithms.gather(np.arange(99), np.arange(99))
    moved = tack.zeros(3, device="acme").to_device("auto")
    assert {array.device for array in (*arrays, moved)} == {tack.device("cpu")}


def test_it_is_a_device_like_any_other(monkeypatch):
    monkeypatch.setenv("TACK_DEVICE", "auto")
    default = tack.get_default_device()
    assert (default.type, repr(default)) == ("auto", "tack.device('auto')")
    assert default is tack.device("auto") is pickle.loads(pickle.dumps(default))
    assert default not in tack.devices()
    assert "parallel" in tack.inspect(tack.kernel(scale), np.ones(2), np.ones(2), mode="ir", target="auto")
    with pytest.raises(TypeError, match="takes no options"):
        tack.device("auto", narrow=True)
    with pytest.raises(ValueError, match="takes no index"):
        tack.device("auto:1")


def test_without_a_cpu_it_is_the_gpu(installed, monkeypatch):
    installed()
    monkeypatch.setattr("tack.runtime.devices.PREFERRED", "absent")
    monkeypatch.setattr("tack.runtime.devices.types_by_preference", lambda: ["absent", "acme"])
    assert tack.device("auto") is tack.device("acme")


@pytest.mark.parametrize(
    ("cache", "is_shared", "expected"), [("off", False, "cpu"), ("off", True, "acme"), ("write", False, "acme")]
)
def test_a_slow_compiler_counts_unless_it_has_already_run(places, monkeypatch, tmp_path, cache, is_shared, expected):
    monkeypatch.setenv("TACK_CACHE", cache)
    monkeypatch.setenv("TACK_CACHE_DIR", str(tmp_path))
    kernel = tack.kernel(scale)
    with tack.device("acme") as gpu:
        gpu.compile_seconds = 100
        run(kernel, 50)
    run(kernel if is_shared else tack.kernel(scale), 50)
    assert places == ["acme", expected]


def test_an_entry_on_disk_holds_the_estimate(places, counted, monkeypatch, tmp_path):
    monkeypatch.setenv("TACK_CACHE", "write")
    monkeypatch.setenv("TACK_CACHE_DIR", str(tmp_path))
    run(tack.kernel(scale), 50)
    counted()
    monkeypatch.setattr("tack.runtime.compiler.translate", None)
    run(tack.kernel(scale), 50)
    run(tack.kernel(scale), 2)
    assert (places, counted()) == (["acme", "acme", "cpu"], {"disk_hit": 3})
