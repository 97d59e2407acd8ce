"""The sub-allocator, against a map of every byte."""

import numpy as np
import pytest

from tack_backend_vulkan.memory import ALIGNMENT, Gaps


@pytest.mark.parametrize("seed", range(4))
def test_ranges_never_overlap_and_a_request_fails_only_if_nothing_fits(seed):
    random, start, end = np.random.default_rng(seed), 16 * seed, 200 * ALIGNMENT
    gaps, taken, is_free = Gaps(start, end), [], np.arange(200) * ALIGNMENT >= start
    for _ in range(2000):
        if taken and random.random() < 0.45:
            address, size, lines = taken.pop(random.integers(len(taken)))
            gaps.give_back(address, size)
            is_free[lines] = True
            continue
        size = int(random.integers(1, 20 * ALIGNMENT))
        count, address = -(-size // ALIGNMENT), gaps.take(size)
        if address is None:
            assert b"\1" * count not in is_free.tobytes()
            continue
        lines = slice(address // ALIGNMENT, address // ALIGNMENT + count)
        assert address % ALIGNMENT == 0 and is_free[lines].sum() == count
        is_free[lines] = False
        taken.append((address, size, lines))
    for address, size, _ in taken:
        assert not gaps.is_unused
        gaps.give_back(address, size)
    assert gaps.is_unused
