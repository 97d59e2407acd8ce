"""Vectors and matrices, as values and as the elements of arrays."""

import numpy as np

import tack
from tack.conformance.case import DEBUG_MODE
from tack.conformance.stand_ins import Tensors
from tack.conformance.trials import agrees, case, raises
from tack.ir import boolean, f32, f64, i32, i64, u8


@case(
    lambda d: (d.tensors(d.dtype, 3), d.tensors(d.dtype, 3), d.tensors(d.dtype, 3), d.out(d.dtype, 5)),
    dtypes=[f32, i32],
)
def arithmetic_goes_per_component(a, b, out, scalars):
    for i in range(len(a)):
        p, q = a[i], b[i]
        out[i] = 2 * p - q * p + abs(q) // 2 + -p % 5 + p.cross(q)
        scalars[i, 0], scalars[i, 1], scalars[i, 2] = p.dot(q) + 1, p.norm_sqr(), (p + 20).sum()
        scalars[i, 3], scalars[i, 4] = p.min() + 20, q.max() + tack.vec2(p.x, p.y).cross(tack.vec2(q.z, 1)) + 200


@case(agrees(lambda d: (d.tensors(f32, 2), d.tensors(f32, 2), d.tensors(i32, 2), d.out(f32, 2)), tolerance=2e-6))
def math_and_casts_go_per_component(a, directions, cells, lengths):
    for i in range(len(a)):
        p = a[i] / 4 + 0.1
        directions[i] = p.normalized() + p.normalized(0.5) + np.sqrt(abs(p)) * np.sin(p) + np.maximum(p, 0)
        cells[i] = np.floor(p).astype(i32)
        lengths[i, 0], lengths[i, 1] = p.norm(), p.norm(0.25)


@case(lambda d: (d.tensors(f32, 4), d.whole(i32, 0, 4), d.tensors(f32, 4)))
def components_are_assignable(a, picks, out):
    for i in range(len(a)):
        v = tack.vec4(a[i].w, a[i].z, a[i].y, a[i].x)
        v.y = 20
        v.z += v[picks[i]]
        v[3 - picks[i]] *= 2
        for k in range(picks[i]):
            v[k], v[k + 1] = v[k + 1], v[k]
        out[i] = v
        a[i].x = v[-1]
        a[i][picks[i]] += 100
        a[i].w -= a[i].x


def _value_semantics(a, before, after):
    a, before, after = map(np.asarray, (a, before, after))
    before[:], after[:] = a, a[:, ::-1] + [1, 0, 0]
    a[:] = a[:, [1, 2, 0]]


@tack.func
def bumped(v):
    v.x += 1
    return v


@case(agrees(lambda d: (d.tensors(f32, 3), d.tensors(f32, 3), d.tensors(f32, 3)), reference=_value_semantics))
def vectors_are_values(a, before, after):
    for i in range(len(a)):
        old = a[i]
        a[i] = [a[i].y, a[i].z, a[i].x]
        copy = old
        copy.x, copy.z = copy.z, copy.x
        after[i] = bumped(copy)
        before[i] = old


@case(lambda d: (d.tensors(f32, 3), d.tensors(f32, 3), d.out(boolean, 3)))
def comparisons_give_masks(a, out, tests):
    for i in range(len(a)):
        inside = (a[i] > -5) & (a[i] <= tack.vec3(8, 4, 0))
        out[i] = tack.select(inside, a[i], 50)
        tests[i, 0], tests[i, 1], tests[i, 2] = any(a[i] == 3), all(inside), (~inside).any()


@case(lambda d: (d.tensors(f32, 2), d.whole(i32, 0, 6)))
def vectors_merge_across_control_flow(a, counts):
    for i in range(len(a)):
        position, velocity = tack.vec2(0, 1), a[i] * 1
        for _ in range(counts[i]):
            position += velocity
            if position.y < 0:
                velocity = tack.vec2(velocity.x, -velocity.y)
                continue
            if position.x > 12:
                break
        a[i] = position if counts[i] % 2 else velocity + position


def _matrices(d, n):
    matrices = d.tensors(d.dtype, n, n)
    matrices.view(np.ndarray)[...] += 40 * np.eye(n, dtype=d.dtype)
    return matrices, d.tensors(d.dtype, n), d.tensors(d.dtype, n, n), d.out(d.dtype, 3)


def _linear_algebra(a, v, out, scalars):
    a, v, out = map(np.asarray, (a, v, out))
    m = a.astype("f8")
    out[:] = 1000 * np.linalg.inv(m) + (m @ m.swapaxes(1, 2)) / 1000 + v[:, :, None] * v[:, None, :] / 100
    scalars[:] = np.transpose(
        [np.linalg.det(m), np.trace(m, axis1=1, axis2=2) + m.sum((1, 2)), np.linalg.norm(m, axis=(1, 2))]
    )
    v[:] = (m @ v[:, :, None])[:, :, 0] - 2 * (v[:, None, :] @ m)[:, 0]


@case(agrees(lambda d: _matrices(d, d.choice), (67,), _linear_algebra, 1e-5, choices=(2, 3, 4)), dtypes=[f32])
def linear_algebra(a, v, out, scalars):
    for i in range(len(a)):
        m, x = a[i], v[i]
        out[i] = 1000 * m.inverse() + m @ m.transpose() / 1000 + x.outer_product(x) / 100
        scalars[i, 0], scalars[i, 1], scalars[i, 2] = m.determinant(), m.trace() + m.sum(), m.norm()
        v[i] = m @ x - 2 * (x @ m)


ROTATION = tack.constant([[0, -1], [1, 0]], f32)
OFFSETS = tack.constant([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]], i32)


@case(lambda d: (d.tensors(f64, 2, 3), d.whole(i32, 0, 5), d.tensors(f64, 2, 2), d.tensors(f64, 2)))
def building_and_indexing_matrices(a, picks, out, rows):
    for i in range(len(a)):
        k = picks[i]
        m = tack.mat2(1, k, i, 0.5) + tack.mat2([k, 2], tack.vec2(3, 4)) * tack.identity(2)
        m[k % 2, k // 3] += a[i][1, k % 3]
        out[i] = ROTATION @ m + a[i] @ tack.mat([1, 0], [k, 1], [0, 2])
        a[i][k % 2, 2] = m.norm_sqr()
        rows[i] = m[k % 2] + OFFSETS[k] * OFFSETS[4 - k, 1]


def _neighbours(grid, out):
    out[1:-1, 1:-1] = (
        grid[1:-1, 1:-1] + grid[2:, 1:-1] * 2 + grid[1:-1, 2:] * 3 + grid[:-2, 1:-1] * 4 + grid[1:-1, :-2] * 5
    )


@case(agrees(lambda d: (d.whole(shape=(d.n, 23)), d.whole(shape=(d.n, 23))), (19, 3, 2), _neighbours))
def integer_vectors_index_arrays(grid, out):
    for i, j in tack.ndindex((1, grid.shape[0] - 1), (1, grid.shape[1] - 1)):
        here = tack.vec2(i, j)
        out[here] = 0
        for k in range(5):
            out[here] += grid[here + OFFSETS[k]] * (k + 1)


@case(
    lambda d: (d.tensors(f32, 3), d.whole(i32, 0, 4), Tensors.of(d.whole(f32, shape=(4, 3)), (3,))), needs=("atomics",)
)
def vectors_reduce_and_scatter(momenta, cells, grid):
    total, count = tack.vec3(0.0, 1.0, 2.0), tack.vec2(0, 0)
    lowest = tack.vec3(5.0, 5.0, -20.0)
    for i in range(len(momenta)):
        total += momenta[i]
        count += tack.vec2(1, cells[i])
        lowest = np.minimum(lowest, momenta[i] + 0.5)
        grid[cells[i]] += momenta[i] * 2
        grid[3 - cells[i]].y -= 1
    return total, count, lowest


@case(
    lambda d: (
        d.tensors(u8, 4),
        d.tensors(i64, 7),
        d.tensors(f32, 2, 2),
        tack.vec4(1, 2, 3, 4, dtype=u8),
        tack.mat2(0.5, 1, 2, -1),
    )
)
def elements_of_other_types_and_tensors_as_arguments(pixels, long, matrices, tint, transform):
    for i in range(len(pixels)):
        pixels[i] = pixels[i] * tint + 200
        long[i] = 3 if i % 2 else -1
        long[i] *= [1, 2, 3, 4, 5, 6, i]
        matrices[i] = transform @ matrices[i] + 0.25


@case(
    raises(
        IndexError,
        lambda d: (d.tensors(f32, 3), d.whole(i32, 0, 4), d.out(f32)),
        "3",
        leaves_behind=None,
        modes=DEBUG_MODE,
    ),
    agrees(lambda d: (d.tensors(f32, 3), d.whole(i32, 0, 3), d.out(f32)), modes=DEBUG_MODE),
)
def a_missing_component_is_reported(a, picks, out):
    for i in range(len(a)):
        v = a[i] + 1
        out[i] = v[picks[i]]  # fails
