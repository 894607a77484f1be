# Gaussian stand-ins for the landmarks' likelihoods, found by expectation propagation.
#
# A stand-in is exp(x' shift - x' precision x / 2), kept as (precision xx, xy, yy, shift x, y). `mean` and `covariance`
# are those of the prior times all the stand-ins; only the covariance's upper triangle is read and kept.
from libc.math cimport log, sqrt

from .landmark_grid cimport (
    Grid, Symmetric, Vector, add, apply, blur, cell_scale, determinant, dot, invert, outer, plus, sandwich,
    weigh_cells, widen,
)
from .simd cimport f32x8, f_add, f_fma, f_from_int, f_mul, f_set, f_sum, i_lanes


cdef inline double tilt(Grid grid, double floor, Vector* mean, Symmetric* covariance) noexcept nogil:
    """Replace a Gaussian by the moments of its product with the likelihood. Returns the grid's part of the integral."""
    cdef Symmetric precision = invert(widen(covariance[0], blur(grid)))
    cdef f32x8 total = f_set(0), sum_x = total, sum_y = total, sum_xx = total, sum_xy = total, sum_yy = total
    cdef f32x8 x, y, weights
    cdef Py_ssize_t row, block
    for row in range(grid.side):
        y = f_set(row)
        for block in range(grid.side // 8):
            x = f_add(f_from_int(i_lanes()), f_set(8 * block))
            weights = weigh_cells(grid, mean[0], precision, row, 8 * block)
            total, sum_x, sum_y = f_add(total, weights), f_fma(weights, x, sum_x), f_fma(weights, y, sum_y)
            sum_xx, sum_xy = f_fma(f_mul(weights, x), x, sum_xx), f_fma(f_mul(weights, x), y, sum_xy)
            sum_yy = f_fma(f_mul(weights, y), y, sum_yy)
    cdef double mass = f_sum(total), seen = mass * cell_scale(grid, precision), area = grid.step * grid.step
    if not seen > 0:
        return 0
    cdef Vector centre = Vector(f_sum(sum_x) / mass, f_sum(sum_y) / mass)
    cdef Symmetric spread = Symmetric(
        area * f_sum(sum_xx) / mass, area * f_sum(sum_xy) / mass, area * f_sum(sum_yy) / mass
    )
    spread = add(spread, outer(centre), -area)
    # Given cell c, the landmark is at mean + gain (c - mean), with the covariance blur * gain.
    cdef Symmetric gain = add(Symmetric(1, 0, 1), precision, -blur(grid))
    cdef Vector move = apply(gain, plus(plus(grid.corner, centre, grid.step), mean[0], -1))
    cdef double share = seen / (seen + floor)
    spread = add(add(sandwich(gain, spread), gain, blur(grid)), outer(move), 1 - share)
    mean[0] = plus(mean[0], move, share)
    covariance[0] = add(covariance[0], add(spread, covariance[0], -1), share)
    return seen


cdef inline Symmetric positive_part(Symmetric a) noexcept nogil:
    """The matrix with its negative eigenvalues set to zero."""
    cdef double middle = (a.xx + a.yy) / 2, gap = sqrt((a.xx - middle) * (a.xx - middle) + a.xy * a.xy)
    if middle >= gap:
        return a
    if middle <= -gap:
        return Symmetric(0, 0, 0)
    return add(Symmetric(0, 0, 0), widen(a, gap - middle), (middle + gap) / (2 * gap))


cdef inline double set_marginal(
    double[::1] mean, double[:, ::1] covariance, Py_ssize_t i, Vector centre, Symmetric spread, double* columns
) noexcept nogil:
    """Give landmark i this mean and covariance, keeping the others' distribution given it.

    Returns the log of the integral, over the Gaussian as it was, of the change in stand-in that does this.
    """
    cdef Py_ssize_t n = mean.shape[0], x = 2 * i, y = x + 1, row, column
    cdef Symmetric old = Symmetric(covariance[x, x], covariance[x, y], covariance[y, y]), precision = invert(old)
    cdef Symmetric change = sandwich(precision, add(spread, old, -1))
    cdef Vector pull = apply(precision, Vector(centre.x - mean[x], centre.y - mean[y])), factor
    cdef Vector before = Vector(mean[x], mean[y])
    cdef double gain = dot(centre, apply(invert(spread), centre)) - dot(before, apply(precision, before))
    cdef double* line
    for row in range(n):
        columns[row], columns[n + row] = covariance[min(row, x), max(row, x)], covariance[min(row, y), max(row, y)]
    for row in range(n):
        mean[row] += columns[row] * pull.x + columns[n + row] * pull.y
        factor, line = apply(change, Vector(columns[row], columns[n + row])), &covariance[row, 0]
        for column in range(row, n):
            line[column] += factor.x * columns[column] + factor.y * columns[n + column]
    return (gain + log(determinant(spread) / determinant(old))) / 2


cdef inline double refit(
    Grid grid, double floor, Py_ssize_t i, double[::1] mean, double[:, ::1] covariance, double* stand_in, double* seen,
    double* columns,
) noexcept nogil:
    """Refit landmark i's stand-in. `seen` takes its grid's integral over what the others expect.

    Returns the change in the log of the integral of the prior times the stand-ins. `columns` is scratch, 4 k long.
    """
    cdef Py_ssize_t x = 2 * i
    cdef Symmetric precision = invert(Symmetric(covariance[x, x], covariance[x, x + 1], covariance[x + 1, x + 1]))
    cdef Vector shift = plus(apply(precision, Vector(mean[x], mean[x + 1])), Vector(stand_in[3], stand_in[4]), -1)
    precision = add(precision, Symmetric(stand_in[0], stand_in[1], stand_in[2]), -1)
    if not (precision.xx > 0 and determinant(precision) > 0):
        return 0
    cdef Symmetric spread = invert(precision)
    cdef Vector centre = apply(spread, shift)
    seen[0] = tilt(grid, floor, &centre, &spread)
    if not (spread.xx > 0 and determinant(spread) > 0):
        return 0
    # A stand-in may not widen the belief: that keeps every later division by it proper.
    cdef Symmetric own = positive_part(add(invert(spread), precision, -1))
    precision = add(precision, own, 1)
    shift = plus(apply(precision, centre), shift, -1)
    stand_in[0], stand_in[1], stand_in[2], stand_in[3], stand_in[4] = own.xx, own.xy, own.yy, shift.x, shift.y
    return set_marginal(mean, covariance, i, centre, invert(precision), columns)
