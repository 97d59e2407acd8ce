"""Each of NumPy's functions that a graph takes, with NumPy's result types. Several share a graph, to compile less."""

import math

import numpy as np
import pytest

import tack
from tack.graphs.spellings import UFUNCS

EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 7.75, 100.0, -math.inf, math.inf, math.nan]


def accepted(ufunc, operands):
    try:
        return ufunc(*operands).dtype != np.float16
    except (TypeError, ValueError):
        return False


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float32", "float64"])
def test_every_ufunc_on_edge_values(dtype, agrees):
    with np.errstate(all="ignore"):
        values = np.array(EDGES, dtype) if dtype[0] == "f" else np.array([0, 1, -1, 2, -3, 7, 100, -128]).astype(dtype)
        x, y = (each.ravel() for each in np.meshgrid(values, values))
        ufuncs = [getattr(np, name) for name in sorted(UFUNCS)]
        # NumPy leaves 1 / 0 undefined for integers. Integers take the same code as floats to most other functions.
        skipped = () if dtype[0] == "f" else (np.reciprocal,)
        ufuncs = [each for each in ufuncs if each not in skipped and accepted(each, [x, y][: each.nin])]
        ufuncs = [
            each
            for each in ufuncs
            if dtype[0] == "f"
            or each(*[x, y][: each.nin]).dtype.kind != "f"
            or each in (np.divide, np.sqrt, np.heaviside)
        ]
    agrees(lambda x, y: {each.__name__: each(*[x, y][: each.nin]) for each in ufuncs}, x, y, tolerance=1e-6)


def test_types_are_numpys_and_not_a_kernels(agrees):
    def mixed(small, whole, huge, single, flag):
        return (
            *(whole + single, small + single, whole + huge, whole < huge, whole / whole, small * 0.5, single * 0.1),
            *(flag + flag, flag * flag, flag + 1, flag**2, small + 100, small < 1000, huge > -1, small == 2**70),
            *(
                single * np.float64(0.1),
                small + np.int16(3),
                np.add(small, small, dtype=np.int32),
                2 ** small.clip(0, 5),
            ),
            *(single.astype(np.uint8), single.astype(bool), np.where(flag, small, 1), np.where(flag, 1, 0.5)),
            *(
                np.clip(small, -1000, 5),
                divmod(whole, 7),
                whole**3,
                single**0.5,
                single**-1,
                np.ldexp(single, small % 3),
            ),
        )

    arguments = np.int8([-128, 5, 127]), np.int32([2**31 - 1, -9, 2**24 + 1]), np.uint64([2**63, 0, 7])
    agrees(mixed, *arguments, np.float32([-1.5, 0.1, 200.7]), np.array([True, False, True]))


def test_types_convert_when_called(agrees):
    agrees(
        lambda x: (np.float32(x[0]), np.int32(x), tack.u8(x[1]), np.int8(3), x.dtype.type is np.float64),
        np.array([0.1, 7.9]),
    )


def test_an_exponent_that_takes_no_part_may_be_negative(agrees):
    def raised(a, b):
        a[b >= 0] = a[b >= 0] ** b[b >= 0]
        np.power(a, b, out=a, where=b >= 0)

    agrees(raised, np.array([2, 3]), np.array([-1, 2]))


def test_products_are_rounded_before_they_are_added(agrees, random):
    agrees(lambda a, b: a * b - a * b + (a * a + b), random(99, dtype="f"), random(99, dtype="f"))


FUNCTIONS = {
    "views": lambda a, v: (
        *(a.T, a.mT, a[::-1, 1::2], a[None, ..., 2], a[-1, -2], a[1, 2, ...], a.reshape(2, -1, 2), a.T.reshape(-1)),
        *(a.reshape((6, 4), order="F"), a.T.ravel(), a.flatten(), np.squeeze(a[:1]), np.expand_dims(a, (0, 2))),
        *(
            np.moveaxis(a[None], 0, -1),
            a[None].transpose(2, 0, 1),
            np.broadcast_to(v, (2, 6)),
            np.flip(a),
            np.fliplr(a),
        ),
        *(a.diagonal(1), np.atleast_2d(v), np.split(a, 3, axis=1), np.array_split(v, 4), np.broadcast_arrays(a, v)),
        *(np.lib.stride_tricks.sliding_window_view(v, 3), a[5:], a.real),
    ),
    "shapes": lambda a, v: (
        a / len(a) + a.size * a.ndim - np.shape(a)[1] // 2 + np.size(a, 0) + a.itemsize,
        *(a[: len(a) // 2], a.shape, a.dtype, isinstance(a, np.ndarray), type(a) is np.ndarray, np.isscalar(v.sum())),
        *(np.result_type(a, 1), [2 * row for row in a[:2]], sum(a), np.finfo(a.dtype).eps),
    ),
    "creation": lambda a, v: (
        *(np.zeros(3), np.ones((2, 2), int), np.full(2, 1.5), np.full_like(a, 3, np.int8), np.zeros_like(a.T)),
        *(np.ones_like(v, shape=2), np.full(3, v[0]), np.array(a), np.asarray(v, np.float32), np.array([v[0], 1.0])),
        *(np.ascontiguousarray(a.T), np.arange(6) * v, v * [1, 2, 3, 4, 5, 6], np.eye(2), np.linspace(0, 1, 6) + a),
    ),
    "joining": lambda a, v: (
        *(np.vstack([a, v]), np.hstack([v, v[:2]]), np.stack([v, -v], -1), np.column_stack([v, v]), np.roll(a, -7)),
        *(np.roll(a, (1, 2), (0, 1)), np.repeat(a, 2, 1), np.tile(v, (2, 2)), np.diag(v, 1), np.tril(a), np.triu(a, 1)),
        *(np.diff(a, 2, axis=0), np.append(v, 1), np.meshgrid(v, v[:2])),
        np.meshgrid(v, a, indexing="ij", sparse=True),
    ),
    "padding": lambda a, v: (
        *(np.pad(a, 1), np.pad(v, (0, 7), constant_values=2), np.pad(a, ((1, 2), (3, 0)), "edge")),
        *(np.pad(a, (3, 1), "wrap"), np.pad(a, (2, 3), "reflect")),
    ),
    "statistics": lambda a, v: (
        *(a.var(), a.std(ddof=1), np.ptp(a), a.argmin(), np.linalg.norm(a), np.count_nonzero(a > 0, (0, 1)), a.trace()),
        *(
            a.sum(where=a > 0),
            a.max(initial=99),
            a.astype(np.int8).mean(),
            np.True_ & np.allclose(a, a + 1e-9),
            np.nanmean(a),
        ),
    ),
    "statistics of rows": lambda a, v: (
        *(a.var(1, ddof=1), a.argmax(1), np.average(a, 1, abs(v)), np.linalg.norm(a, 1, axis=1), (a > 0).sum(1)),
        *(np.linalg.norm(a, np.inf, axis=1), np.maximum.reduce(a, 1), a.astype("i2").prod(1), a.mean(1, where=v > 0)),
    ),
    "products": lambda a, v: (
        *(v @ v, np.dot(2, v), np.inner(a, v), np.vdot(a, a), np.outer(v, a), np.subtract.outer(v, v), a.T.dot(a)),
        *(np.tensordot(a, a), np.einsum("ij,j,ik->k", a, v, a), np.einsum("ii", a[:, :4]), np.einsum("ij->ji", a)),
        *(np.cross(a[:, :3], v[3:]), (a > 0) @ (v > 0), a.reshape(2, 2, 6) @ a.T),
    ),
    "others": lambda a, v: (
        *(a.round(1), np.isclose(a, v, 0.5), np.nan_to_num(a / (v > 0)), np.sinc(a), np.polyval([1, 2, 3], a)),
        *(np.clip(a, None, v), np.sqrt(a, out=np.zeros_like(a), where=a > 0), tack.erf(v[0])),
        *(np.select([a > 1, a < 0], [a, 2], 9), np.nanmax(np.sqrt(a), 1), a.conj(), round(v[0], 2), np.vecdot(a, v)),
        *(np.True_ & np.array_equal(a, a), isinstance(a, np.ndarray | list)),
    ),
}


@pytest.mark.parametrize("subject", FUNCTIONS)
def test_functions(subject, agrees, random):
    agrees(FUNCTIONS[subject], random(4, 6), random(6), tolerance=1e-12)


@pytest.mark.parametrize("shape", [(3, 700), (700, 3), (50, 45), (2, 8200)], ids=str)
def test_reductions_of_rows_and_columns_on_each_device(shape, device, agrees, random):
    def reductions(x):
        return [((x - x.mean(axis, keepdims=True)).max(axis), (x > 9).any(axis)) for axis in (0, 1)]

    x = random(*shape, dtype="f")
    x[1, 2] = np.nan
    agrees(reductions, x, tolerance=1e-5)


def test_reductions_over_several_axes(agrees, random):
    agrees(lambda x: [x.sum(axes) for axes in ((0, 2), (0, 1), 1)], random(9, 50, 14)[:, :-1, :-1], tolerance=1e-12)


def test_a_few_long_rows_on_each_device(device, agrees, random):
    def batch_norm(x):
        return (x - x.mean((0, 2), keepdims=True)) / x.std((0, 2), keepdims=True), x.reshape(2, -1).max(1)

    agrees(batch_norm, random(6, 2, 1400, dtype="f"), tolerance=1e-5)


def test_long_sums_of_f32_are_as_accurate_as_numpys(agrees):
    agrees(lambda x: (x.sum(), x.mean(1)), np.full((2, 500_001), 0.1, np.float32), tolerance=1e-6)


@pytest.mark.parametrize("sizes", [(50, 33, 37), (3, 5, 2), (30, 0, 40), (0, 3, 4), (1, 9, 1)], ids=str)
def test_matrix_products_on_each_device(sizes, device, agrees, random):
    rows, inner, columns = sizes
    arguments = random(rows, inner, dtype="f"), random(columns, inner, dtype="f"), random(columns, dtype="f")
    agrees(lambda a, b, bias: np.maximum(a @ b.T + bias, 0), *arguments, tolerance=1e-4)


def test_empty_arrays(agrees):
    agrees(lambda x: (x + 1, x.sum(), x.prod(0), x.any(0), x.all(), x.max(1), x.mean(1), x.T @ x), np.ones((0, 3)))


def test_unusual_layouts(device, agrees):
    records = np.zeros(5, "i1, f4")
    records["f1"] = swapped = np.arange(5, dtype=">f4")
    unaligned = np.frombuffer(bytes(1) + swapped.astype("f4").tobytes(), "f4", offset=1)
    graph = tack.graph(lambda x: x[1:] - 2 * x[:-1])
    for x in (records["f1"], swapped, unaligned, np.broadcast_to(np.float32(3), 5)):
        np.testing.assert_array_equal(graph(x), graph.py_func(x), strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.sum(axis=()),
        lambda x: x[0].sum(),
        lambda x: x[:, None].mean(axis=1),
        lambda x: np.nansum(x[:1]),
        lambda x: np.stack([x, x]).sum(axis=0),
        lambda x: x[:, None] @ x[None, :],
        lambda x: np.einsum("i,j->ij", x, x),
        lambda x: np.einsum("i->i", x),
        lambda x: np.outer(x, x),
        lambda x: x.prod(axis=()),
        lambda x: x.max(axis=()),
    ],
)
def test_only_a_sum_loses_the_sign_of_zero(function):
    x = np.float32([-0.0, 1, -2])
    assert tack.graph(function)(x).tobytes() == function(x).tobytes()
