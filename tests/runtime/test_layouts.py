"""Layout arithmetic against NumPy and against brute force, on seeded random views."""

import itertools
import random

import numpy as np
import pytest

import tack
from tack.ir.signature import SMALL
from tack.runtime.layout import layout_of, numpy_over, overlaps_itself, share_elements
from tack.runtime.reshaping import collapsed, indexed, reshaped
from tack.runtime.view import HostView

pytestmark = pytest.mark.quick


def random_layout(rng):
    shape = tuple(rng.randint(0, 4) for _ in range(rng.randint(0, 3)))
    return layout_of(rng.choice([tack.u8, tack.i16, tack.f32]), shape, tuple(rng.randint(-14, 14) for _ in shape))


def bytes_of(layout, start=0):
    indices = itertools.product(*map(range, layout.shape))
    offsets = [start + sum(i * stride for i, stride in zip(index, layout.strides, strict=True)) for index in indices]
    return [offset + byte for offset in offsets for byte in range(layout.dtype.itemsize)]


def random_index(rng, shape):
    def bound():
        return rng.choice([None, rng.randint(-7, 7)])

    items = [
        rng.randrange(-extent, extent) if extent and rng.random() < 0.3 else slice(bound(), bound(), step)
        for extent, step in zip(shape, rng.choices([None, None, 2, -1, -3], k=len(shape)), strict=True)
    ]
    start = rng.randint(0, len(items))
    items[start : rng.randint(start, len(items))] = [...]
    if rng.random() < 0.3:
        items.insert(rng.randint(0, len(items)), None)
    return tuple(items)


def elements(layout, address, owner):
    return numpy_over(layout, address, owner=owner).tolist()


def test_overlap_is_exact():
    rng = random.Random(0)
    answers = set()
    for _ in range(2000):
        first, second, distance = random_layout(rng), random_layout(rng), rng.randint(-20, 20)
        own = bytes_of(first)
        shared, repeated = bool(set(own) & set(bytes_of(second, distance))), len(set(own)) < len(own)
        assert share_elements(first, second, distance) == shared
        assert overlaps_itself(first) == repeated
        assert (first.low, first.high) == ((min(own), max(own) + 1) if own else (0, 0))
        answers.add((shared, repeated))
    assert len(answers) == 4


def test_indexing_and_collapsing_follow_numpy():
    rng = random.Random(1)
    base = np.arange(120, dtype=np.int32).reshape(4, 5, 6)
    whole = HostView(base)
    for _ in range(1000):
        index = random_index(rng, base.shape)
        layout, shift = indexed(whole.layout, index)
        assert layout.shape == base[index].shape
        assert layout.contiguous == base[index].flags.c_contiguous
        assert elements(layout, whole.address + shift, base) == base[index].tolist()
        [merged] = collapsed([layout])
        assert np.ravel(elements(merged, whole.address + shift, base)).tolist() == base[index].ravel().tolist()


def test_reshaping_gives_a_view_whenever_numpy_does():
    rng = random.Random(2)
    base = np.arange(192, dtype=np.int32).reshape(4, 6, 8)
    copied = 0
    for _ in range(1000):
        part = base[random_index(rng, base.shape)]
        first = rng.choice([n for n in range(1, part.size + 1) if part.size % n == 0] or [0])
        shape = rng.choice(
            [(first, part.size // max(first, 1)), (1, part.size), (part.size // max(first, 1), 1, first)]
        )
        view = HostView(part)
        layout, want = reshaped(view.layout, shape), part.reshape(shape)
        assert (layout is not None) == (np.shares_memory(want, base) or not part.size)
        if layout:
            assert elements(layout, view.address, base) == want.tolist()
        copied += layout is None
    assert copied


@pytest.mark.parametrize(
    ("shape", "strides", "small"),
    [
        ((SMALL,), None, True),
        ((SMALL + 1,), None, False),
        ((2**16, 2**16), (0, 0), False),
        ((0, SMALL + 1), None, False),
        ((2,), (-4 * SMALL,), True),
        ((2,), (-4 * SMALL - 4,), False),
    ],
)
def test_small_covers_size_extents_and_distance(shape, strides, small):
    assert layout_of(tack.f32, shape, strides).facts(aligned=False).small == small
