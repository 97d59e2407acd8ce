"""Other libraries' arrays, on the host and on a stand-in for a device with streams."""

import dataclasses
import gc
import weakref

import numpy as np
import pytest

import tack
from tack import interpreter as reference
from tack.interpreter.device import InterpreterDevice
from tack.plugin import Buffer, hookimpl, register_backend
from tack.runtime import dlpack, interop

OWN_STREAM = 7


@tack.kernel
def double(x, y):
    for i in range(len(x)):
        y[i] = 2 * x[i]


class Foreign:
    """Offers an array through DLPack alone."""

    def __init__(self, array):
        self.array = array
        self.streams = []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream=None, **options):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream, **options)


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.mark.parametrize("wrap", [Foreign, OldForeign])
def test_host_arrays_by_dlpack(device, wrap):
    memory = np.arange(8, dtype=np.int16).reshape(4, 2)
    for _ in range(2):
        double(wrap(memory[::-1, 0]), wrap(memory[:, 1]))
    assert memory[:, 1].tolist() == [12, 8, 4, 0]


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy exports no read-only flag")
def test_dlpack_keeps_the_read_only_flag(interpreter):
    frozen = np.broadcast_to(np.zeros(2), 2)
    with pytest.raises(ValueError, match="read-only"):
        double(np.ones(2), Foreign(frozen))
    assert not np.from_dlpack(tack.from_dlpack(Foreign(frozen))).flags.writeable


def test_shared_memory_lives_as_long_as_its_last_user(interpreter):
    values = np.arange(6.0)
    alive = weakref.ref(values)
    exported = np.from_dlpack(tack.from_dlpack(Foreign(values))[::2])
    values[2] = 9
    del values
    gc.collect()
    assert exported.tolist() == [0, 9, 4]
    del exported
    assert alive() is None


def test_memory_that_cannot_be_shared_says_so(separate):
    array = tack.arange(3)
    assert not hasattr(array, "__cuda_array_interface__")
    with pytest.raises(BufferError, match=r"numpy\(\)"):
        array.__dlpack__()
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(array, copy=False)
    assert np.asarray(array).tolist() == [0, 1, 2]


def test_pytorch_on_the_host(device, general_calls):
    torch = pytest.importorskip("torch")
    memory = torch.arange(8.0).reshape(4, 2)
    double(memory[:, 0], memory[:, 1])
    assert memory[:, 1].tolist() == [0, 4, 8, 12]
    assert tack.array(memory).numpy().tolist() == memory.tolist()
    with pytest.raises(ValueError, match=r"argument 'x'.*detach"):
        double(torch.ones(4, requires_grad=True), memory[:, 1])
    with pytest.raises(TypeError, match=r"argument 'x'.*(?i:bfloat16)"):
        double(torch.ones(4, dtype=torch.bfloat16), memory[:, 1])


def test_pytorch_shares_host_memory_both_ways(interpreter):
    torch = pytest.importorskip("torch")
    tensor = torch.zeros(2, 3, dtype=torch.bool).T
    torch.from_dlpack(tack.from_dlpack(tensor)[1]).fill_(True)
    assert tensor.tolist() == [[False] * 2, [True] * 2, [False] * 2]


class StreamDevice(InterpreterDevice):
    """Claims CUDA's kind of memory, which is really the host's, and records how its queue is ordered."""

    stream = OWN_STREAM

    def __init__(self, target):
        super().__init__(target)
        self.uses_host_memory, self.dlpack_type, self.log = False, dlpack.CUDA, []

    def allocate(self, size):
        memory = np.zeros(size + 16, np.uint8)
        return Buffer(memory.ctypes.data, size, memory)

    def adopt(self, address, size, owner):
        return Buffer(address, size, owner)

    def synchronize(self):
        self.log.append("finish")

    def wait_for_stream(self, stream):
        self.log.append(f"after {stream}")

    def make_stream_wait(self, stream):
        self.log.append(f"before {stream}")


class StreamBackend:
    TACK_API_VERSION = 1
    tack_target = staticmethod(reference.tack_target)
    tack_cache_target = staticmethod(reference.tack_cache_target)
    tack_codegen = staticmethod(reference.tack_codegen)
    tack_compile = staticmethod(reference.tack_compile)

    @hookimpl
    def tack_devices(self):
        return [
            StreamDevice(dataclasses.replace(reference.make_target(), backend="streams", always_checks_bounds=False))
        ]

    @hookimpl
    def tack_launch(self, device, binary, entry):
        launch = reference.tack_launch(device, binary, entry)
        return lambda *values: device.log.append("launch") or launch(*values)


@pytest.fixture(scope="module")
def stream_device():
    from tack.plugin import discovery

    register_backend("streams", StreamBackend())
    yield tack.device("streams")
    del discovery._registered["streams"], discovery._opened["streams"]
    interop._device_at.cache_clear()


@pytest.fixture
def streams(stream_device, monkeypatch):
    interop._device_at.cache_clear()
    monkeypatch.setattr(interop, "usable_devices", lambda: [stream_device])
    stream_device.log.clear()
    with stream_device:
        yield stream_device.log


class Interfaced:
    """Offers host memory through CUDA's array interface."""

    def __init__(self, array, stream):
        self.array = array
        self.__cuda_array_interface__ = {**array.__array_interface__, "stream": stream}


@pytest.mark.parametrize(
    ("stream", "order"),
    [(5, ["after 5", "launch", "before 5"]), (OWN_STREAM, ["launch"]), (None, ["launch", "finish"])],
)
def test_a_launch_is_ordered_with_the_arrays_stream(streams, stream, order):
    x, y = np.arange(3.0), np.zeros(6)
    for _ in range(3):
        double(Interfaced(x, stream), Interfaced(y[::2], stream))
    assert streams == order * 3
    assert y.tolist() == [0, 0, 2, 0, 4, 0]


def test_own_arrays_are_only_queued_and_a_pointers_memory_is_waited_for(streams):
    memory = np.zeros(3)
    x, y = tack.array(np.ones(3)), tack.array_from_ptr(memory.ctypes.data, 3, tack.f64, writable=True)
    for _ in range(2):
        double(x, x)
        double(x, y)
    assert streams == ["launch", "launch", "finish"] * 2
    assert memory.tolist() == [8, 8, 8]


def test_device_memory_goes_out_and_in_by_dlpack(streams):
    array = tack.arange(6.0)
    producer = Foreign(array[1::2])
    assert producer.__dlpack_device__() == (dlpack.CUDA, 0)
    double(producer, producer)
    assert set(producer.streams) == {OWN_STREAM}
    assert streams == ["launch", "finish"]
    assert array.numpy().tolist() == [0, 2, 2, 6, 4, 10]
    streams.clear()
    for stream in (5, None, OWN_STREAM, dlpack.NO_STREAM):
        array.__dlpack__(stream=stream)
    assert streams == ["before 5", "before 1"]
    assert array.__cuda_array_interface__["stream"] == OWN_STREAM
    assert tack.from_dlpack(Foreign(array[:0])).shape == (0,)
