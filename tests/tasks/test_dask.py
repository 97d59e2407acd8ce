"""Runs on a Dask cluster of worker processes, which the tests start on the loopback interface."""

import os
import signal

import numpy as np
import pytest

import tack
from tack import tasks

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

SHAPE = (402, 500)
ROW = SHAPE[1] * 8


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": {"TACK_CPU_THREADS": "1", "TACK_DEVICE": "cpu"}}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


@pytest.fixture(scope="module")
def kernels():
    """Workers cannot import this file, and local kernels travel by value."""

    @tack.kernel
    def smooth(u, v):
        for i, j in tack.ndindex((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
            v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    @tack.kernel
    def total(u):
        return u.sum()

    return smooth, total


def relaxation(kernels, u, v, steps):
    smooth, total = kernels
    step = tasks.chain(tasks.spread(smooth, u, v, pieces=4), tasks.spread(smooth, v, u, pieces=4))
    return tasks.chain(tasks.iterate(steps, step), tasks.gather(total, u, pieces=4))


def relaxed(u, sweeps):
    u = u.copy()
    for _ in range(sweeps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


@pytest.fixture
def plate(rng):
    return rng.random(SHAPE)


def test_a_stencil_and_a_reduction_agree_with_one_device(client, kernels, plate):
    u, v, calls = plate.copy(), tack.array(plate), []
    result = tasks.run(relaxation(kernels, u, v, 5), on=client, progress=lambda *numbers: calls.append(numbers))
    np.testing.assert_array_equal(u, relaxed(plate, 10))
    np.testing.assert_array_equal(v.numpy(), relaxed(plate, 9))
    assert result == tasks.run(relaxation(kernels, plate.copy(), plate.copy(), 5), on="cpu")
    assert calls == [(done, len(calls)) for done in range(1, len(calls) + 1)] and len(calls) > 10


def transfers(client):
    """Return and forget the sizes of the values that workers have fetched from each other."""

    def drain(dask_worker):
        sizes = [size for entry in dask_worker.transfer_incoming_log for size in entry["keys"].values()]
        dask_worker.transfer_incoming_log.clear()
        return sizes

    return [size for sizes in client.run(drain).values() for size in sizes]


def test_only_halos_move_between_workers(client, kernels, plate):
    counts = []
    for steps in (2, 7):
        transfers(client)
        tasks.run(relaxation(kernels, plate.copy(), plate.copy(), steps), on=client)
        sizes = transfers(client)
        assert max(sizes) < ROW + 200  # Dask counts the list around a row too.
        counts.append(sum(size >= ROW for size in sizes))
    # In each of two sweeps, a row crosses the one boundary in each direction.
    assert counts[1] - counts[0] == 5 * 2 * 2


def test_dask_arrays_never_reach_the_client(client, kernels, plate, monkeypatch):
    u, v = (client.persist(da.from_array(plate, chunks=(90, 300)) + 0) for _ in range(2))
    chunks, gathered, gather = u.chunks, [], distributed.Client.gather

    def watched(*given, **options):
        gathered.append(gather(*given, **options))
        return gathered[-1]

    with monkeypatch.context() as patch:
        patch.setattr(distributed.Client, "gather", watched)
        for _ in range(2):
            result = tasks.run(relaxation(kernels, u, v, 2), on=client)
    assert 0 < sum(part.nbytes for parts in gathered for part in parts) < 200
    assert u.chunks == chunks and result == pytest.approx(relaxed(plate, 8).sum())
    np.testing.assert_array_equal(u.compute(), relaxed(plate, 8))
    np.testing.assert_array_equal(v.compute(), relaxed(plate, 7))


def test_dask_arrays_need_a_client_and_a_shape(kernels):
    x = da.ones(8)
    with pytest.raises(TypeError, match="'u' is a Dask array, so run on a Dask client"):
        tasks.run(tasks.gather(kernels[1], x, pieces=2))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        tasks.gather(kernels[1], x[x > 0], pieces=2)


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda x: da.ma.masked_greater(x, 3), "would ignore the mask"),
        (lambda x: x.map_blocks(lambda block: block / 2, dtype=x.dtype), r"declared as int64\[.\] but is float64"),
        (lambda x: x.map_blocks(lambda block: block[:1], dtype=x.dtype), r"declared as int64\[4\] but is int64\[1\]"),
    ],
)
def test_chunks_that_are_not_as_declared_are_refused(client, kernels, make, complaint):
    with pytest.raises(TypeError, match=complaint):
        tasks.run(tasks.gather(kernels[1], make(da.arange(8, chunks=4, dtype=np.int64)), pieces=2), on=client)


def test_workers_compile_for_their_own_device(client):
    class Where(tasks.Task):
        @staticmethod
        def run(encoding, windows):
            windows[0].array.fill(len(windows[0].buffer.device.type))

    @tack.device_class
    class Line:
        def __init__(self):
            self.points = tack.ones(6, tack.vec2())

        @tack.kernel
        def stretch(self, factors):
            for i in range(len(factors)):
                self.points[i].y *= factors[i]

    line, factors, probes = Line(), np.zeros(6, np.int32), [Where(), Where()]
    for unit, probe in enumerate(probes):
        probe.writes, probe.on = [tasks.data(factors)[3 * unit : 3 * unit + 3]], unit
    second = sorted(client.nthreads())[1:]
    client.run(tack.set_default_device, "interpreter", workers=second)
    try:
        tasks.run(tasks.chain(*probes, tasks.spread(line.stretch, factors, pieces=2)), on=client)
    finally:
        client.run(tack.set_default_device, None, workers=second)
    assert line.points.numpy().tolist() == [[1, len("cpu")]] * 3 + [[1, len("interpreter")]] * 3


def test_an_error_on_a_worker_is_raised_and_changes_nothing(client):
    @tack.kernel
    def hop(u, v):
        for i in range(len(u)):
            v[i] = u[u[i]]

    u, v = np.array([1, 2, 3, 9]), np.zeros(4, int)
    tack.set_debug(True)
    try:
        with pytest.raises(IndexError, match="index 9 is out of bounds for axis 0 of 'u', whose extent is 4"):
            tasks.run(tasks.iterate(20, tasks.spread(hop, u, v, pieces=2)), on=client)
    finally:
        tack.set_debug(False)
    assert not v.any()


def test_a_global_that_differs_on_a_worker_is_refused(client, monkeypatch):
    @tack.kernel
    def ahead(u, v):
        for i in range(4):
            v[i] = u[i + os.tack_test_reach]

    monkeypatch.setattr(os, "tack_test_reach", 1, raising=False)
    client.run(lambda: setattr(os, "tack_test_reach", 3))
    with pytest.raises(tasks.PlanError, match="a global that it reads has another value"):
        tasks.run(tasks.spread(ahead, np.zeros(9), np.zeros(9), pieces=2), on=client)


def test_kernels_and_graphs_work_in_map_blocks_and_map_overlap(client, kernels, plate):
    smooth = tack.kernel(kernels[0].py_func)

    def swept(block):
        out = block.copy()
        smooth(block, out)
        return out

    def in_pieces(block):
        out = block.copy()
        tasks.run(tasks.spread(smooth, block, out, pieces=2))
        return out

    @tack.graph
    def fused(x):
        return x * 2 + 1

    def compiles():
        return sum(client.run(lambda: tack.cache.stats()["compiled"]).values())

    x, before = da.from_array(plate, chunks=(51, 250)), compiles()
    np.testing.assert_array_equal(x.map_overlap(swept, depth=1, boundary="none").compute(), relaxed(plate, 1))
    assert compiles() - before <= 4, "each of the 16 blocks has compiled the kernel again"
    np.testing.assert_array_equal(x.map_overlap(in_pieces, depth=1, boundary="none").compute(), relaxed(plate, 1))
    np.testing.assert_allclose(
        x.map_blocks(lambda block: np.asarray(fused(block)), dtype=float).compute(), plate * 2 + 1
    )


def test_a_worker_is_killed_midway(client, kernels, plate):
    u, v, killed = plate.copy(), da.from_array(plate, chunks=100), []
    victim = min(client.run(os.getpid).items())

    def kill(done, total):
        if done >= total // 2 and not killed:
            killed.append(os.kill(victim[1], signal.SIGKILL))

    result = tasks.run(relaxation(kernels, u, v, 10), on=client, progress=kill)
    assert killed and victim[0] not in client.nthreads()
    np.testing.assert_array_equal(u, relaxed(plate, 20))
    np.testing.assert_array_equal(v.compute(), relaxed(plate, 19))
    assert result == tasks.run(relaxation(kernels, plate.copy(), plate.copy(), 10), on="cpu")
    client.wait_for_workers(2, timeout=120)
