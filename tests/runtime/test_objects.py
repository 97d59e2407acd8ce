"""Instances of device classes, as arguments and as the `self` of kernel methods."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import tack


@tack.func
def negated(value):
    return -value


@tack.func
def halved(value):
    return value / 2


@pytest.fixture
def Spring():
    """A new class for each test, so that its kernel has no variants yet."""

    @tack.device_class
    class Spring:
        MASS = 2.0

        def __init__(self, stiffness, make=tack.array, **others):
            self.x, self.a = make([1.0, 2.0], np.float32), make([0.0, 0.0], np.float32)
            self.stiffness = stiffness
            vars(self).update(others)

        @tack.func
        def force(self, x):
            return self.stiffness * x

        @tack.kernel
        def pull(self):
            for i in range(len(self.x)):
                self.a[i] = self.force(self.x[i]) / self.MASS

        def pulled(self):
            self.pull()
            return np.asarray(self.a).tolist()

    return Spring


@tack.device_class
class Bag:
    def __init__(self, **attributes):
        vars(self).update(attributes)


@pytest.mark.quick
def test_new_numbers_and_new_instances_are_warm(device, Spring, counted, general_calls):
    spring, other = Spring(4.0), Spring(8.0)
    assert spring.pulled() == [2, 4]
    assert counted() == {"compiled": 1}
    spring.stiffness, spring.x = 6.0, tack.array([3.0, 5.0])
    general_calls.clear()
    assert (spring.pulled(), other.pulled()) == ([9, 15], [4, 8])
    assert counted() == {"variant_hit": 2}
    assert not general_calls


def test_host_arrays_and_the_order_of_attributes_make_no_new_variant(device, Spring, counted):
    backwards = Spring(8.0, np.array)
    backwards.__dict__ = dict(reversed(vars(backwards).items()))
    assert (Spring(4.0).pulled(), backwards.pulled()) == ([2, 4], [4, 8])
    assert counted() == {"compiled": 1, "variant_hit": 1}


def test_a_changed_class_is_seen_at_the_next_call(device, Spring, counted):
    spring = Spring(4.0)
    assert spring.pulled() == spring.pulled() == [2, 4]
    Spring.MASS = 4.0
    assert spring.pulled() == [1, 2]

    @tack.func
    def force(self, x):
        return x + self.stiffness

    Spring.force = force
    assert spring.pulled() == [1.25, 1.5]
    assert counted()["compiled"] == 3


def test_an_instance_hides_its_class(device, Spring):
    spring = Spring(4.0)
    assert spring.pulled() == [2, 4]
    spring.MASS = 8.0
    assert spring.pulled() == [0.5, 1]
    spring.force = negated
    assert spring.pulled() == [-0.125, -0.25]
    del spring.MASS, spring.force
    assert spring.pulled() == [2, 4]


def test_a_subclass_has_variants_of_its_own(device, Spring):
    class Stiffer(Spring):
        @tack.func
        def force(self, x):
            return super().force(x) * x

    for _ in range(2):
        assert (Spring(4.0).pulled(), Stiffer(4.0).pulled()) == ([2, 4], [2, 8])


IGNORED = {
    "text": lambda: "a name",
    "list": lambda: [np.zeros(2)],
    "texts": lambda: (np.zeros(2), ("a", "b")),
    "long": lambda: tuple(range(10_000)),
    "huge": lambda: 1 << 100,
    "half": lambda: np.float16(1),
    "complex": lambda: np.zeros(2, complex),
    "masked": lambda: np.ma.zeros(2),
    "function": lambda: lambda: None,
}


def test_attributes_that_hold_no_leaves_are_ignored(device, Spring, counted, general_calls):
    Spring(4.0).pull()
    for name, make in IGNORED.items():
        assert Spring(4.0, **{name: make()}).pulled() == [2, 4]
        again = Spring(8.0, **{name: make()})
        general_calls.clear()
        assert again.pulled() == [4, 8]
        assert not general_calls, name
    assert counted()["compiled"] == 1


def test_unused_attributes_come_and_go_with_no_compile(device, Spring, counted):
    spring = Spring(4.0, time=0)
    assert spring.pulled() == [2, 4]
    changes = {
        "time": 0.5,
        "added": np.zeros(3, "i4"),
        "b": tack.zeros((2, 2)),
        "history": (1, 2),
        "v": tack.vec2(1, 2),
    }
    for step, (name, value) in enumerate(changes.items(), 1):
        setattr(spring, name, value)
        spring.stiffness = 2.0 * step
        assert spring.pulled() == spring.pulled() == [step, 2 * step]
    del spring.added, spring.time
    spring.x[0] = 3
    assert spring.pulled() == [15, 10]
    assert counted()["compiled"] == 1


def test_an_alias_that_ends_is_noticed(device, Spring):
    spring = Spring(4.0)
    spring.A = spring.x
    assert spring.pulled() == spring.pulled() == [2, 4]
    spring.x = tack.array([3.0, 4.0])
    assert spring.pulled() == [6, 8]


def test_unused_arrays_may_be_anything(device, Spring, general_calls):
    spring = Spring(4.0)
    spring.part, spring.repeats = spring.a[1:], np.broadcast_to(np.float32(1), 5)
    spring.elsewhere = tack.zeros(3, device=tack.device("interpreter", expand=True))
    spring.swapped = np.zeros(3, ">i4")
    assert spring.pulled() == [2, 4]
    general_calls.clear()
    assert spring.pulled() == [2, 4]
    assert not general_calls


def test_only_used_arrays_are_copied(separate, Spring, copies):
    Spring(4.0, np.array, unused=np.zeros(1000, np.float32)).pull()
    assert ("upload", 8) in copies
    assert ("upload", 4000) not in copies


def test_an_array_of_which_only_the_length_is_used_may_overlap(device):
    @tack.kernel
    def count(bag):
        for i in range(len(bag.out)):
            bag.out[i] = len(bag.part)

    out = tack.zeros(4)
    for length in (1, 3):
        count(Bag(out=out, part=out[:length]))
        assert out.numpy().tolist() == [length] * 4


def test_used_arrays_are_checked_as_arguments_are(device, Spring):
    spring, memory = Spring(4.0), tack.ones(3)
    spring.pull()
    spring.x, spring.a = memory[:2], memory[1:]
    with pytest.raises(ValueError, match=r"'self\.a' of pull\(\).*overlaps 'self\.x'"):
        spring.pull()
    spring.a = spring.x
    assert spring.pulled() == [2, 2]
    spring.a = np.broadcast_to(np.float32(0), 2)
    with pytest.raises(ValueError, match=r"'self\.a'.*read-only"):
        spring.pull()
    spring.a = tack.zeros(2, device=tack.device("interpreter", expand=True))
    with pytest.raises(ValueError, match=r"'self\.x'.* is on .* but 'self\.a' is on"):
        spring.pull()


def test_tuples_vectors_and_nested_objects_are_read_at_each_call(device, counted):
    @tack.kernel
    def apply(net, x):
        for layer, (bias, response) in net.layers:
            x = response(layer.weights[0] * x + bias)
        return x * net.direction

    def make(weight, bias):
        layers = tuple((Bag(weights=tack.full(1, weight)), (bias, response)) for response in (negated, halved))
        return Bag(layers=layers, direction=tack.vec2(1.0, bias))

    assert apply(make(2.0, 1.0), 1.0).tolist() == [-2.5, -2.5]
    assert apply(make(3.0, 2.0), 1.0).tolist() == [-6.5, -13]
    assert counted() == {"compiled": 1, "variant_hit": 1}


def test_a_captured_attribute_of_a_nested_object_is_guarded(device):
    @tack.kernel
    def apply(outer, x):
        return outer.pair[1].response(x) if outer.pair[0].mode == "on" else x

    outer = Bag(pair=(Bag(mode="on"), Bag(response=negated)))
    assert apply(outer, 3.0) == apply(outer, 3.0) == -3
    outer.pair[1].response = halved
    assert apply(outer, 3.0) == 1.5
    outer.pair[0].mode = "off"
    assert apply(outer, 3.0) == 3


def test_cycles_are_skipped(device, Spring, general_calls):
    springs = Spring(4.0), Spring(8.0)
    for spring in springs:
        spring.child = Bag(parent=spring, family=(spring,))
        spring.child.itself = spring.child
    assert springs[0].pulled() == [2, 4]
    general_calls.clear()
    assert springs[1].pulled() == [4, 8]
    assert not general_calls


def test_no_instance_is_kept_alive(device):
    class Settings:
        gain = 3

    @tack.kernel
    def total(bag):
        return bag.values[0] * bag.settings.gain + bag.inner.number

    bag = Bag(values=tack.ones(1), settings=Settings(), inner=Bag(number=1))
    bag.settings.owner = bag.inner.owner = bag
    assert total(bag) == total(bag) == 4
    references = [weakref.ref(part) for part in (bag, bag.values, bag.settings, bag.inner)]
    del bag
    gc.collect()
    assert [reference() for reference in references] == [None] * 4


def test_an_instance_copies_and_pickles(device):
    bag = Bag(values=tack.ones(2, tack.vec2()), number=3)
    for other in (copy.deepcopy(bag), pickle.loads(pickle.dumps(bag))):
        other.values.fill(2)
        assert (other.values.dtype, other.values[1].y, bag.values[1].y) == (tack.vec2(), 2, 1)


def test_a_method_is_inspected_with_its_instance(interpreter, Spring):
    assert "self.stiffness" in tack.inspect(Spring(4.0).pull, mode="ir")


@pytest.mark.device("opencl")
def test_an_image_decides_the_device_and_is_warm(general_calls):
    @tack.kernel
    def centre(texture):
        return texture.sample(0.5, 0.5, 0.5)

    textures = [tack.texture3d(np.full((2, 2, 2), value), device="opencl") for value in (1.0, 2.0)]
    if textures[0].image is None:
        pytest.skip("this OpenCL device has no images")
    general_calls.clear()
    assert [centre(texture) for texture in textures] == [1, 2]
    assert [call.device.type for call in general_calls] == ["opencl"]


def test_another_process_hits_the_disk_cache(python, tmp_path):
    script = """
        import sys
        import numpy as np
        import tack

        @tack.device_class
        class Scale:
            OFFSET = int(sys.argv[2])

            def __init__(self, factor):
                self.factor, self.name = factor, f"times {factor}"

            @tack.func
            def __call__(self, x):
                return self.factor * x + self.OFFSET

        @tack.device_class
        class Cloud:
            def __init__(self, factor):
                self.points, self.scale = tack.asarray(np.ones((1, 2), "f4"), tack.vec2()), Scale(factor)

            @tack.kernel
            def move(self):
                for i in range(len(self.points)):
                    self.points[i] = self.scale(self.points[i])

        cloud = Cloud(float(sys.argv[1]))
        cloud.move()
        print(cloud.points[0].x, tack.cache.stats()["disk_hit"], "tack.frontend.kernel" in sys.modules)
    """
    environment = {"TACK_CACHE": "write", "TACK_CACHE_DIR": str(tmp_path / "cache"), "TACK_DEVICE": "cpu"}
    runs = [python(script, *arguments, **environment) for arguments in ("21", "31", "32")]
    assert runs == ["3.0 0 True", "4.0 1 False", "5.0 0 True"]
