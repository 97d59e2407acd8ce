"""Which of a device object's attributes a call reads, wherever they are stored and however they change."""

import dataclasses
import random
import types
import typing

import numpy as np
import pytest

import tack


@tack.device_class
class Bag:
    def __init__(self, **attributes):
        vars(self).update(attributes)


def step_of(bag):
    return bag.step


def test_what_a_kernel_learns_of_an_untouched_array_is_guarded(device):
    @tack.func
    def facts(bag):
        return bag.inner.values.ndim, bag.inner.values.dtype(1.5), len(bag.pair)

    @tack.kernel
    def look(bag):
        return facts(bag)

    for make in (np.zeros, tack.zeros):
        for shape, dtype, pair in [
            ((2,), "f4", (1, 2)),
            ((2, 2), "f4", (1, 2)),
            ((2,), "i4", (1, 2)),
            ((2,), "f4", ()),
        ]:
            bag = Bag(inner=Bag(values=make(shape, dtype)), pair=pair)
            assert look(bag) == look(bag) == (len(shape), np.dtype(dtype).type(1.5), len(pair))


@pytest.mark.parametrize("before", [None, np.zeros(1, np.float32), np.zeros(1, complex), ("a",), (1.0,)])
def test_any_f64_array_makes_the_kernels_float_f64(device, before):
    tenth = tack.kernel(step_of)
    bag = Bag(step=0.1, other=before)
    assert tenth(bag) == tenth(bag) == float(np.float32(0.1))
    bag.other = (np.zeros(1),) if isinstance(before, tuple) else np.zeros(1)
    assert tenth(bag) == 0.1
    bag.other, bag.added = before, tack.zeros(1, tack.f64)
    assert tenth(bag) == 0.1


@pytest.mark.parametrize(("count", "links"), [(30, 30), (500, 1)])
def test_a_web_of_objects_is_refused_rather_than_walked(interpreter, count, links):
    kernel, bags = tack.kernel(step_of), [Bag(step=1) for _ in range(count)]
    for k, bag in enumerate(bags):
        bag.neighbours = tuple(bags[k + 1 :][:links])
    with pytest.raises(ValueError, match=r"at most 1024 objects.*in a list"):
        kernel(bags[0])
    bags[0].neighbours = list(bags[0].neighbours)
    assert kernel(bags[0]) == 1


def test_any_history_of_changes_gives_pythons_answer(device):
    """Warm checks, adapted variants and new ones all take their turn."""

    @tack.kernel
    def blend(bag):
        for i in range(len(bag.out)):
            bag.out[i] = bag.inner.values[i] * bag.gain + bag.pair[-1] + bag.offsets.size
        return bag.gain

    choose = random.Random(0).choice
    memory = tack.arange(8)
    arrays = [memory[:2], memory[1:3], memory[4::2], tack.array([7, 9])]
    anything = [*arrays, 1, 2.5, None, "text", (1, 2), (arrays[0],), np.zeros(3, "i4"), tack.vec2(1, 2), Bag(x=1)]
    bag = Bag(out=tack.zeros(2, tack.i32), inner=Bag(values=arrays[0]), gain=1, pair=(1, 2), offsets=np.zeros(1, "u1"))
    changes = [
        lambda: setattr(choose([bag, bag.inner]), choose(["a", "h", "p", "z"]), choose(anything)),
        lambda: vars(choose([bag, bag.inner])).pop(choose(["a", "h", "p", "z"]), None),
        lambda: setattr(bag.inner, "values", choose(arrays)),
        lambda: setattr(bag, "gain", choose([2, 3, 4])),
        lambda: setattr(bag, "pair", choose([(3, 4), (5, 6), (7,)])),
        lambda: setattr(bag, "offsets", np.zeros(choose([0, 5]), "u1")),
    ]
    for _ in range(60):
        choose(changes)()
        want = bag.inner.values.numpy() * bag.gain + bag.pair[-1] + bag.offsets.size
        for _ in range(2):
            bag.out.fill(0)
            assert (blend(bag), bag.out.numpy().tolist()) == (bag.gain, want.tolist())


@tack.device_class
class Slotted:
    __slots__ = ("__hidden", "number", "unset")

    def __init__(self, number):
        self.number = self.__hidden = number


class SlottedAndOpen(Slotted):
    pass


@tack.device_class
@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    number: int


@tack.device_class
class Named(typing.NamedTuple):
    number: int


@pytest.mark.parametrize("kind", [Slotted, SlottedAndOpen, Frozen, Named])
def test_numbers_outside_a_dictionary_are_read_at_each_call(interpreter, counted, general_calls, kind):
    @tack.kernel
    def number_of(instance):
        return instance.number

    assert [number_of(kind(number)) for number in (1, 2, 3)] == [1, 2, 3]
    assert (counted()["compiled"], len(general_calls)) == (1, 1)


def test_a_property_hides_an_entry_of_its_name(interpreter):
    @tack.device_class
    class Doubling(Bag):
        @property
        def number(self):
            return 2 * vars(self)["number"]

    @tack.kernel
    def number_of(instance):
        return instance.number

    assert [number_of(Doubling(number=number)) for number in (1, 2)] == [2, 4]


def test_a_plain_object_within_compiles_in_by_what_is_read_from_it(interpreter, counted):
    @tack.kernel
    def gain(bag):
        return bag.settings.gain if bag.log is not None else 0

    def make(number):
        return Bag(settings=types.SimpleNamespace(gain=number), log=object())

    assert [gain(make(number)) for number in (1, 1, 2, 1)] == [1, 1, 2, 1]
    assert counted()["compiled"] == 2


def test_an_object_of_another_class_is_refused_with_advice(interpreter):
    with pytest.raises(TypeError, match=r"'bag' .* decorate its class with @tack\.device_class"):
        tack.kernel(step_of)(types.SimpleNamespace(step=1))


def test_a_wrapper_of_an_array_is_not_advised_to_become_a_device_class(interpreter):
    class Labelled:
        def __array__(self, dtype=None, copy=None):
            return np.ones(3)

    with pytest.raises(TypeError, match=r"'bag' .* pass np\.asarray\(\) of it"):
        tack.kernel(step_of)(Labelled())
