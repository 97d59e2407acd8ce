"""The memory pool, over a pretend driver with a fixed amount of memory."""

import gc
import random
import weakref

import pytest

from tack.plugin import Buffer, ForkGuard, Pool

pytestmark = pytest.mark.quick


class Driver:
    """Frees memory only at the next wait, as a driver that frees in the order of its queue does."""

    def __init__(self, memory=1 << 20, limit=1 << 18):
        self.memory = memory
        self.live = {}
        self.freed = []
        self.created = self.waits = 0
        self.guard = ForkGuard("pretend")
        self.pool = Pool(self.create, self.freed.append, self.wait, limit, self.guard)

    def create(self, size):
        if sum(self.live.values()) + size > self.memory:
            raise MemoryError
        self.created += 1
        self.live[self.created << 40] = size
        return Buffer(self.created << 40, size)

    def wait(self):
        self.waits += 1
        while self.freed:
            del self.live[self.freed.pop().address]


def test_a_dropped_block_serves_a_similar_size_without_a_wait():
    driver = Driver()
    address = driver.pool.allocate(10_000).address
    buffer = driver.pool.allocate(9_900)
    assert (buffer.address, buffer.size, buffer.pointer(8)) == (address, 9_900, address + 8)
    assert driver.pool.allocate(9_900).address != address
    assert driver.waits == 0


@pytest.mark.parametrize("size", [0, 1, 255, 257, 5000, 2**20 + 1, 2**33 + 1])
def test_blocks_are_whole_words_and_waste_little(size):
    driver = Driver(memory=2**34)
    address = driver.pool.allocate(size).address
    assert driver.live[address] % 4 == 0
    assert max(size, 1) <= driver.live[address] <= size + min(max(size // 4, 256), 2 << 20)


def test_live_buffers_never_share_a_block_and_kept_ones_stay_under_the_limit():
    driver, chance, held = Driver(memory=1 << 30), random.Random(0), []
    for _ in range(2000):
        held.append(driver.pool.allocate(int(2 ** chance.uniform(0, 19))))
        if len(held) > 10:
            del held[chance.randrange(len(held))]
        driver.wait()
        in_use = {buffer.address for buffer in held}
        assert len(in_use) == len(held) and in_use <= set(driver.live)
        assert sum(size for address, size in driver.live.items() if address not in in_use) <= 1 << 18


def test_running_out_frees_garbage_and_kept_blocks_before_it_gives_up():
    driver = Driver()
    gc.disable()
    try:
        cycle = [driver.pool.allocate(1 << 19)]
        cycle.append(cycle)
        del cycle
        driver.pool.allocate(1 << 17)
        whole = driver.pool.allocate(1 << 20)
    finally:
        gc.enable()
    with pytest.raises(MemoryError):
        driver.pool.allocate(1)
    del whole
    assert driver.pool.allocate(1).size == 1


def test_a_block_that_another_stream_may_use_is_reused_only_after_a_wait():
    driver = Driver()
    buffer = driver.pool.allocate(100)
    buffer.used_elsewhere = True
    del buffer
    assert driver.waits == 1
    driver.pool.allocate(100)
    assert (driver.created, driver.waits) == (1, 1)


def test_a_block_that_its_backend_marks_is_given_back_with_no_wait():
    driver = Driver()
    buffer = driver.pool.allocate(100)
    buffer.used_elsewhere = buffer.owner.used_elsewhere = True
    del buffer
    assert (len(driver.freed), driver.waits) == (1, 0)


def test_switched_off_it_neither_pads_nor_keeps(monkeypatch):
    monkeypatch.setenv("TACK_POOL", "off")
    driver = Driver()
    driver.pool.allocate(1001)
    assert [block.size for block in driver.freed] == [1004]


def test_after_a_fork_it_stays_out_of_the_driver():
    driver = Driver()
    buffer = driver.pool.allocate(1 << 19)
    driver.guard.inherited = True
    del buffer
    assert not driver.freed
    with pytest.raises(RuntimeError, match=r"pretend driver was started before this process was forked.*'spawn'"):
        driver.pool.allocate(1)


def test_a_block_that_comes_back_from_a_garbage_cycle_has_not_been_finalized():
    driver, finalized = Driver(), []
    cycle = [driver.pool.allocate(100)]
    cycle.append(cycle)
    address = cycle[0].address
    weakref.finalize(cycle[0].owner, finalized.append, address)
    del cycle
    gc.collect()
    assert (driver.pool.allocate(100).address, finalized) == (address, [])
