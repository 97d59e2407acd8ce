"""Seeded random NumPy programs. TACK_TEST_GRAPHS=100:600 runs that range of seeds in place of the usual few."""

import os
import warnings

import numpy as np
import pytest


def templates(text):
    return [template.strip() for template in text.split(";")[:-1]]


LENGTHS = [0, 1, 1, 2, 3, 3, 4, 5, 5, 6, 7, 9, 9, 33, 47]
DTYPES = ["float32"] * 4 + ["float64"] * 3 + ["int32", "int64", "int16", "int8", "uint8", "uint32", "uint64", "bool"]
# {a}, {b} and {c} are arrays, {k} is a number, {axis} is what a reduction takes, and {view} follows an array.
#: These give NumPy's very bits if their operands are exact, and keep small errors small.
SMOOTH = templates("""
    {a} + {b}; {a} - {b}; {a} * {b}; {a} * {k}; {k} - {a}; -{a}; abs({a}); {a} + {b} * {c}; np.minimum({a}, {b});
    np.maximum({a}, {k}); np.clip({a}, {k}, 3); {a}.copy(); np.square({a}); {a}.max({axis}); {a}.min({axis});
    {a} - {a}.max({axis}, keepdims=True); np.outer({a}, {b}); {a}{view}; {a}{view}; {a}{view} + {a}{view};
    {a}{view} * {b}; ({a} + {k}){view}; {a}.T; {a}.ravel(); {a}[1:] - {a}[:-1];
    {a}[..., 2:] + {a}[..., :-2] - {a}[..., 1:-1]; np.zeros_like({a}); np.roll({a}, 2, -1);
    np.ones({a}.shape, '{dtype}'); np.concatenate([{a}, {b}]); {a}.reshape(len({a}), -1); np.diff({a});
    {a}.reshape(-1, 3); {a}.reshape(2, -1, 2); {a}.diagonal(); np.pad({a}, 1); np.full({a}.shape[::-1], {k});
    {a}.reshape({a}.shape[::-1]); np.swapaxes({a}, 0, -1); {a} * len({a});
""")
#: These jump, so their operands must be exact.
STEEP = templates("""
    {a} / {b}; {a} // {b}; {a} % {b}; {a} // {k}; {a} < {b}; {a} == {b}; {a} >= {k}; {a} & {b}; {a} ^ {b}; {a} | {k};
    ~{a}; {a} << {b}; {a} >> {k}; np.sign({a}); np.floor({a}); np.sqrt(abs({a})); {a}.astype('{dtype}');
    {a}.astype('{dtype}'); np.where({a} > {k}, {b}, {c}); np.where({a}, {k}, {b}); ({a} > {k}).any({axis});
    {a}.all({axis}); np.logical_xor({a}, {b}); {a}.argmax({one_axis}); {a} ** 2; np.count_nonzero({a} > {b}, {axis});
    np.round({a});
""")
#: These round floats in their own way.
ROUNDING = templates("""
    np.tanh({a}); np.sin({a}); np.exp(-abs({a})); {a}.sum({axis}); {a}.sum({axis}); {a}.mean({axis}); {a}.var({axis});
    np.clip({a}, -1, 1).prod({axis}); {a} - {a}.mean({axis}, keepdims=True); {a} @ {b}; {a} @ {a}.T; {a}.T @ {b};
    np.dot({a}, {b}); ({a} * {b}).sum({axis}, keepdims=True) + {a};
""")
UPDATES = templates("""
    {a} += {b}; {a} *= {k}; {a} -= {a}{view}; {a}{view} = {k}; {a}{view} = {b}{view}; {a}{view} += {b};
    {a}{view} = {a}{view} + {k}; {a}[1:] = {a}[:-1] * 2; {a}[...] = {a}[::-1]; {a}[:-1] += {a}[1:];
    np.maximum({b}, {c}, out={a}); {a}[1:-1] = {b}[2:] - {b}[:-2]; {a} += {a}.T; {a}[...] = {b};
    {a}.reshape(-1, 3){view} = {k}; {a}.reshape(-1, 2){view} += 1; {a}.ravel()[1::3] = 0;
    for _ in range(3): {a}[1:] -= {a}[:-1]; {a} -= {a}.min({axis}, keepdims=True);
""")
MASKED_UPDATES = ["{a}[{b} > {k}] = 1", "{a}[{a} < 0] *= 2", "{a}[{b} > 0] = {c}[{b} > 0] + 1"]


class Program:
    """Grows a function by statements that NumPy accepts, and whose floats stay finite and modest."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        shape = [self.pick(LENGTHS) for _ in range(self.pick([1, 2, 2, 2, 3]))]
        shape = shape if np.prod(shape) < 3000 else shape[1:]
        self.recipes = [self.recipe(shape), self.recipe(shape), self.recipe(self.related(shape))]
        self.lines = []
        #: Whether each name has NumPy's very bits.
        self.is_exact = {"x": True, "y": True, "z": True}
        self.scale = 1.0
        count = self.random.integers(3, 12)
        for _ in range(400):
            if len(self.lines) < count:
                self.try_statement()
        self.returned = [name for name in self.is_exact if self.random.random() < 0.2] + list(self.is_exact)[-1:]

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def related(self, shape):
        return self.pick([shape[::-1], shape[1:], [self.pick([1, extent]) for extent in shape], [shape[-1], 35]])

    def recipe(self, shape):
        steps = [self.pick([1, 1, 1, 1, 2, -1]) for _ in shape]
        order = self.random.permutation(len(shape)) if self.random.random() < 0.2 else range(len(shape))
        dtype = np.dtype(self.pick(DTYPES))
        data = 3 * self.random.standard_normal([abs(steps[axis]) * shape[axis] for axis in order])
        data = data > 0 if dtype.kind == "b" else abs(data) if dtype.kind == "u" else data
        return np.array(data, dtype), np.argsort(order), (*(slice(None, None, step) for step in steps), ...)

    def arguments(self):
        return [data.copy().transpose(order)[index] for data, order, index in self.recipes]

    def view(self):
        items = [":", ":", "1:", ":-1", "1:-1", "::2", "::-1", "2::3", "0", "-1", "None", "...", ":1"]
        return f"[{', '.join(self.pick(items) for _ in range(self.pick([1, 1, 2, 2, 3])))}]"

    def try_statement(self):
        kind = self.pick([SMOOTH] * 5 + [STEEP] * 3 + [ROUNDING] * 3 + [UPDATES] * 4 + [MASKED_UPDATES])
        template, names = self.pick(kind), list(self.is_exact)
        operands = {key: self.pick(names + names[-2:] * 2) for key in "abc"}
        are_exact = all(self.is_exact[name] for key, name in operands.items() if f"{{{key}}}" in template)
        if not are_exact and (kind in (STEEP, MASKED_UPDATES) or (kind is UPDATES and self.is_exact[operands["a"]])):
            return
        while "{view}" in template:
            template = template.replace("{view}", self.view(), 1)
        axis = self.pick([None, 0, -1, -1, 1, (0, 1), (0, -1)])
        number = self.pick([2, 3, -1, 0.5, 1.25, "np.float32(1.5)", "np.int64(2)", True])
        line = template.format(
            **operands, k=number, axis=axis, one_axis=self.pick([None, 0, -1]), dtype=self.pick(DTYPES)
        )
        name = None if kind in (UPDATES, MASKED_UPDATES) else f"t{len(self.lines)}"
        values = self.run([*self.lines, line := f"{name} = {line}" if name else line])
        if values is None or (not are_exact and values[name or operands["a"]].dtype.kind != "f"):
            return
        if kind is MASKED_UPDATES and not (values[operands["b"]].ndim and values[operands["b"]].size):
            return  # NumPy lets such a mask select from an array of any shape.
        if "{c}[" in template and values[operands["c"]].shape != values[operands["a"]].shape:
            return  # A graph does not broadcast what masks select.
        self.lines.append(line)
        if name:
            # A view of what is inexact is inexact, and what is exact is only ever given exact values.
            self.is_exact[name] = are_exact and not (kind is ROUNDING and values[name].dtype.kind == "f")
        floats = [abs(value).max(initial=0) for value in values.values() if value.dtype.kind == "f"]
        self.scale = max([self.scale, *floats])

    def run(self, lines):
        """Return the names after some lines, or None if NumPy objects, or if they rely on what it leaves undefined."""
        names = dict(zip("xyz", self.arguments(), strict=True))
        with warnings.catch_warnings(action="error"):
            try:
                exec("\n".join(lines), {"np": np}, names)
            except Exception:
                return None
        names.pop("_", None)
        for value in names.values():
            if not isinstance(value, np.ndarray | np.generic) or value.dtype == np.float16 or value.size > 5000:
                return None
            if value.dtype.kind == "f" and not (abs(value) < 300).all():
                return None
        # NumPy leaves it undefined what u64 a negative float becomes.
        types = {"uint64" * ("uint64" in lines[-1]), *(value.dtype.name for value in names.values())}
        converts = "astype" in lines[-1] or "] = " in lines[-1]
        return None if converts and "uint64" in types and types & {"float32", "float64"} else names

    @property
    def source(self):
        return "\n    ".join(["def program(x, y, z):", *self.lines, f"return {', '.join(self.returned)},"])


def seeds():
    start, _, stop = os.environ.get("TACK_TEST_GRAPHS", "0:12").partition(":")
    return range(int(start), int(stop))


@pytest.mark.parametrize("seed", seeds())
def test_a_random_program_agrees_with_numpy(seed, device, agrees):
    program, names = Program(seed), {"np": np}
    print(program.source, *(f"{each.dtype} {each.shape} {each.strides}" for each in program.arguments()), sep="\n")
    exec(program.source, names)
    tolerance = 0 if all(program.is_exact.values()) else 2e-5 * program.scale
    agrees(names["program"], *program.arguments(), tolerance=tolerance)
