"""The kernels as array code, for NumPy, CuPy and PyTorch alike. `xp` is the library.

Like the kernels, each gives a number or writes its last array.
"""


def saxpy(xp, a, x, y):
    """Add a multiple of one vector to another."""
    if hasattr(y, "add_"):
        y.add_(x, alpha=a)
    else:
        y += a * x


def total(xp, x):
    """Sum a vector."""
    return float(x.sum())


def stencil(xp, u, out):
    """Average the four neighbours of each inner point."""
    xp.multiply(u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:], 0.25, out=out[1:-1, 1:-1])


def histogram(xp, keys, bins):
    """Count keys."""
    bins[:] = xp.bincount(keys, minlength=len(bins))


def black_scholes(xp, spot, strike, years, rate, volatility, call):
    """Price call options."""

    def normal_cdf(d):
        t = 1.0 / (1.0 + 0.2316419 * abs(d))
        series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
        tail = 0.39894228 * xp.exp(-0.5 * d * d) * series
        return xp.where(d > 0.0, 1.0 - tail, tail)

    spread = volatility * xp.sqrt(years)
    d = (xp.log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread
    xp.subtract(spot * normal_cdf(d), strike * xp.exp(-rate * years) * normal_cdf(d - spread), out=call)


def matmul(xp, a, b, c):
    """Multiply two matrices."""
    xp.matmul(a, b, out=c)


def brighten_u8(xp, image, out):
    """Brighten an 8-bit image, saturating."""
    xp.add(image.clip(None, 215), 40, out=out)


def add_columns(xp, a, b, out):
    """Add two arrays."""
    xp.add(a, b, out=out)


def difference(xp, x, out):
    """Take central differences."""
    xp.subtract(x[2:], x[:-2], out=out[1:-1])


def stencil_3d(xp, u, out):
    """Apply the seven-point Laplacian."""
    low, mid, high = slice(None, -2), slice(1, -1), slice(2, None)
    partial = u[low, mid, mid] + u[high, mid, mid] + u[mid, low, mid] + u[mid, high, mid] + u[mid, mid, low]
    xp.subtract(partial + u[mid, mid, high], 6.0 * u[mid, mid, mid], out=out[mid, mid, mid])


def transpose(xp, a, out):
    """Transpose a matrix."""
    out[:] = a.T


def dot(xp, x, y):
    """Take a dot product."""
    return float(xp.dot(x, y))


def highest(xp, a):
    """Find the greatest element."""
    return float(a.max())


def weighted_histogram(xp, keys, weights, bins):
    """Sum floats by key."""
    bins[:] = xp.bincount(keys, weights, minlength=len(bins))


def sparse_matvec(xp, starts, columns, values, x, y):
    """Multiply a vector by a matrix in compressed rows, through cuSPARSE."""
    if xp.__name__ == "torch":
        xp.mv(xp.sparse_csr_tensor(starts, columns, values, (len(y), len(x)), check_invariants=False), x, out=y)
    else:
        from cupyx.scipy.sparse import csr_matrix

        matrix = csr_matrix((values, columns, starts), (len(y), len(x)))
        matrix.has_canonical_format = True
        y[:] = matrix @ x


def row_sums(xp, a, out):
    """Sum each row."""
    xp.sum(a, axis=1, out=out)


def matvec(xp, a, x, out):
    """Multiply a vector by a dense matrix."""
    xp.matmul(a, x, out=out)


def column_sums(xp, a, out):
    """Sum each column."""
    xp.sum(a, axis=0, out=out)


FORMULAS = {
    "axpy_f64": saxpy,
    "launch": saxpy,
    **{
        function.__name__: function
        for function in (
            *(saxpy, total, stencil, histogram, black_scholes, matmul, brighten_u8, add_columns, difference),
            *(stencil_3d, transpose, dot, highest, weighted_histogram, sparse_matvec, row_sums, matvec, column_sums),
        )
    },
}
