"""Sequential Monte Carlo over landmarks: each particle places one after another, given those that it has placed."""

from libc.math cimport log, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from .hashing cimport uniform
from .landmark_grid cimport (
    Grid, Symmetric, Vector, add, apply, blur, cell_scale, determinant, dot, grid_of, invert, plus, weigh_cells, widen,
)
from .particle_weights cimport WeightSummary, normalise, resample_systematic
from .simd cimport f32x8, f_add, f_set, f_store, f_sum
from .simd_double cimport d_fma, d_load, d_set, d_sum, f64x4
from .workspace cimport floats_of, workspace

cdef enum:
    REACH = 5  # rows more standard deviations than this from the mean are not weighed


cdef inline double inner(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef f64x4 sums = d_set(0)
    cdef Py_ssize_t i
    for i in range(n // 4):
        sums = d_fma(d_load(a + 4 * i), d_load(b + 4 * i), sums)
    cdef double total = d_sum(sums)
    for i in range(n - n % 4, n):
        total += a[i] * b[i]
    return total


cdef inline void extend_root(
    const double[:, ::1] upper, const int64_t[::1] order, Py_ssize_t row, double[:, ::1] root
) noexcept nogil:
    """The next row of the Cholesky factor of a covariance whose landmarks are taken in `order`."""
    cdef Py_ssize_t own = 2 * order[row // 2] + row % 2, column, other
    cdef double rest
    for column in range(row + 1):
        other = 2 * order[column // 2] + column % 2
        rest = upper[min(own, other), max(own, other)] - inner(&root[row, 0], &root[column, 0], column)
        root[row, column] = rest / root[column, column] if column < row else sqrt(rest)


cdef inline Vector scatter(Vector mean, Symmetric covariance, Vector normals) noexcept nogil:
    """A draw from a Gaussian, made of two standard normal numbers."""
    cdef double first = sqrt(covariance.xx), shared = covariance.xy / first
    cdef double second = sqrt(max(covariance.yy - shared * shared, 0.0))
    return Vector(mean.x + first * normals.x, mean.y + shared * normals.x + second * normals.y)


cdef inline double place(
    Grid grid, double floor, Vector* point, Symmetric covariance, double chance, Vector normals, float* cells
) noexcept nogil:
    """Draw from N(point, covariance) times the likelihood, exactly. Returns the grid's part of that product's integral.

    `cells` is scratch, side (side + 1) long.
    """
    cdef Symmetric precision = invert(widen(covariance, blur(grid)))
    cdef double middle = (point.y - grid.corner.y) / grid.step, side = grid.side, mass = 0
    cdef double reach = REACH * sqrt(covariance.yy + blur(grid)) / grid.step, scale = cell_scale(grid, precision)
    cdef Py_ssize_t first = <Py_ssize_t>min(middle - reach + 1, side) if middle - reach > 0 else 0
    cdef Py_ssize_t stop = <Py_ssize_t>min(middle + reach + 1, side) if middle + reach > 0 else 0
    cdef Py_ssize_t row, column, block
    cdef float* row_sums = cells + grid.side * grid.side
    cdef f32x8 weights, total
    for row in range(first, stop):
        total = f_set(0)
        for block in range(grid.side // 8):
            weights = weigh_cells(grid, point[0], precision, row, 8 * block)
            f_store(cells + row * grid.side + 8 * block, weights)
            total = f_add(total, weights)
        row_sums[row] = f_sum(total)
        mass += row_sums[row]
    chance *= mass + floor / scale
    if not chance < mass:  # hidden, so the shape alone places it
        point[0] = scatter(point[0], covariance, normals)
        return mass * scale
    row, column = first, 0
    while row + 1 < stop and chance >= row_sums[row]:
        chance -= row_sums[row]
        row += 1
    while column + 1 < grid.side and chance >= cells[row * grid.side + column]:
        chance -= cells[row * grid.side + column]
        column += 1
    cdef Symmetric gain = add(Symmetric(1, 0, 1), precision, -blur(grid))
    cdef Vector away = plus(plus(grid.corner, Vector(column, row), grid.step), point[0], -1)
    point[0] = scatter(plus(point[0], apply(gain, away), 1), add(Symmetric(0, 0, 0), gain, blur(grid)), normals)
    return mass * scale


cdef inline double chance_of_seen(Grid grid, double floor, Vector point) noexcept nogil:
    """The grid's share of the likelihood at a point. Only the four nearest rows of cells count."""
    cdef Symmetric precision = Symmetric(1 / blur(grid), 0, 1 / blur(grid))
    cdef double middle = (point.y - grid.corner.y) / grid.step, seen
    cdef Py_ssize_t row, block
    cdef f32x8 total = f_set(0)
    if not -1 < middle < grid.side:
        return 0
    for row in range(max(<Py_ssize_t>middle - 1, 0), min(<Py_ssize_t>middle + 3, grid.side)):
        for block in range(grid.side // 8):
            total = f_add(total, weigh_cells(grid, point, precision, row, 8 * block))
    seen = f_sum(total) * cell_scale(grid, precision)
    return seen / (seen + floor) if seen > 0 else 0


def advance(
    const float[:, :, ::1] values, const double[:, ::1] frames, const double[::1] floors,
    const double[:, ::1] stand_ins, const int64_t[::1] order, const double[::1] mean, const double[:, ::1] upper,
    const double[:, :, ::1] normals, uint64_t seed, Py_ssize_t first, double[:, ::1] root, double[:, :, ::1] particles,
    double[::1] log_weights, double[::1] weights, int64_t[::1] parents, double[::1] means,
):
    """Place landmarks order[first], order[first + 1], ..., one for each block of `normals`.

    A block is for half of the particles. The others get its opposite, so that much of the noise cancels in the mean.
    `mean` and the `upper` triangle of its covariance are the Gaussian with all stand-ins in it, and each step swaps
    one stand-in for the true likelihood. particles[0, p] takes 5 k numbers: whitened coordinates in `order`, then each
    landmark's coordinates, then its chance of being visible. `root`, particles[1] and `parents` are working space.
    After the last landmark, `means` takes the weighted means of the last 3 k numbers.
    Returns the gain in log evidence, which is NaN if the weights failed.
    """
    cdef Py_ssize_t n = weights.shape[0], k = order.shape[0], turn, i, x, p
    cdef Py_ssize_t half = normals.shape[1]
    cdef bytearray space = workspace(values.shape[1] * (values.shape[1] + 1))
    cdef float* cells = floats_of(space)
    cdef double* particle
    cdef double log_evidence = 0, volume, seen, a, b, c
    cdef Symmetric with_own, precision, covariance
    cdef Vector expected, pull, shift, point, noise
    cdef WeightSummary summary
    cdef Grid grid
    with nogil:
        if first == 0:
            log_weights[:] = -log(n)
        for turn in range(first, first + normals.shape[0]):
            i, x = order[turn], 2 * turn
            grid = grid_of(values, frames, i)
            extend_root(upper, order, x, root)
            extend_root(upper, order, x + 1, root)
            a, b, c = root[x, x], root[x + 1, x], root[x + 1, x + 1]
            with_own = invert(Symmetric(a * a, a * b, b * b + c * c))
            precision = add(with_own, Symmetric(stand_ins[i, 0], stand_ins[i, 1], stand_ins[i, 2]), -1)
            covariance = invert(precision)
            volume = log(determinant(with_own) / determinant(precision)) / 2
            for p in range(n):
                particle = &particles[0, p, 0]
                expected = Vector(
                    mean[2 * i] + inner(&root[x, 0], particle, x), mean[2 * i + 1] + inner(&root[x + 1, 0], particle, x)
                )
                pull = apply(with_own, expected)
                shift = plus(pull, Vector(stand_ins[i, 3], stand_ins[i, 4]), -1)
                point = apply(covariance, shift)
                log_weights[p] += volume + (dot(point, shift) - dot(expected, pull)) / 2
                if p < half:
                    noise = Vector(normals[turn - first, p, 0], normals[turn - first, p, 1])
                else:
                    noise = Vector(-normals[turn - first, p - half, 0], -normals[turn - first, p - half, 1])
                seen = place(grid, floors[i], &point, covariance, uniform(seed, turn * (n + 1) + p), noise, cells)
                log_weights[p] += log(seen + floors[i])
                particle[x] = (point.x - expected.x) / a
                particle[x + 1] = (point.y - expected.y - b * particle[x]) / c
                particle[2 * (k + i)], particle[2 * (k + i) + 1] = point.x, point.y
                particle[4 * k + i] = chance_of_seen(grid, floors[i], point)
            summary = normalise(&log_weights[0], &weights[0], n)
            log_evidence += summary.log_total
            if log_evidence != log_evidence:
                break
            if summary.ess < n / 2.0 and turn + 1 < k:
                resample_systematic(&weights[0], n, 1, uniform(seed, turn * (n + 1) + n), &parents[0], n)
                memcpy(&particles[1, 0, 0], &particles[0, 0, 0], 5 * k * n * sizeof(double))
                for p in range(n):
                    memcpy(&particles[0, p, 0], &particles[1, parents[p], 0], 5 * k * sizeof(double))
                    log_weights[p], weights[p] = -log(n), 1.0 / n
        if first + normals.shape[0] == k:
            means[:] = 0
            for p in range(n):
                for i in range(3 * k):
                    means[i] += weights[p] * particles[0, p, 2 * k + i]
    return log_evidence
