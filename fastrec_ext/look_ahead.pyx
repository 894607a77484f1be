"""The landmarks' likelihoods on grids, and Gaussian stand-ins for them, found by expectation propagation.

A stand-in is exp(x' shift - x' precision x / 2), kept as (precision xx, xy, yy, shift x, y). `mean` and `covariance`
are those of the prior times all the stand-ins; only the covariance's upper triangle is read and kept.
"""

from libc.math cimport INFINITY, fabsf, log, sqrt
from libc.stdint cimport int64_t

from .landmark_grid cimport (
    Grid, Symmetric, Vector, add, apply, blur, cell_scale, determinant, dot, grid_of, invert, outer, plus, sandwich,
    weigh_cells, widen,
)
from .simd cimport f32x8, f_add, f_exp, f_fma, f_from_int, f_load, f_max, f_min, f_mul, f_set, f_store, f_sum, i_lanes
from .workspace cimport floats_of, workspace

cdef enum:
    SIDE = 16  # of a response map and of the grid that they are merged on


cdef void cubic_weights(double first, double step, float* weights) noexcept nogil:
    """weights[j, i]: the Catmull-Rom weight of sample j at first + i step. Beyond the samples are zeros."""
    cdef Py_ssize_t i, j
    cdef float start = <float>first, stride = <float>step, d, near, far
    for j in range(SIDE):
        for i in range(SIDE):
            d = fabsf(start + <int>i * stride - <int>j)
            near = (<float>1.5 * d - <float>2.5) * d * d + 1
            far = ((<float>2.5 - <float>0.5 * d) * d - 4) * d + 2
            weights[j * SIDE + i] = near if d < 1 else far if d < 2 else 0


cdef inline void multiply_add(
    const float* left, Py_ssize_t down, Py_ssize_t across, const float* right, float times, float* out
) noexcept nogil:
    """out += times * left @ right, for SIDE x SIDE matrices, the left one with these strides."""
    cdef f32x8 low, high, factor
    cdef Py_ssize_t i, j
    for i in range(SIDE):
        low = high = f_set(0)
        for j in range(SIDE):
            factor = f_set(left[i * down + j * across])
            low, high = f_fma(factor, f_load(right + j * SIDE), low), f_fma(factor, f_load(right + j * SIDE + 8), high)
        f_store(out + i * SIDE, f_fma(f_set(times), low, f_load(out + i * SIDE)))
        f_store(out + i * SIDE + 8, f_fma(f_set(times), high, f_load(out + i * SIDE + 8)))


cdef inline f32x8 likelihood(f32x8 logits) noexcept nogil:
    return f_exp(f_min(f_max(logits, f_set(-30)), f_set(30)))


def exponentiate(float[:, :, ::1] maps, const double[::1] gains, const double[::1] offsets, double[::1] peaks):
    """Turn maps[i] into exp(offsets[i] + gains[i] maps[i]), like `merge` on one level. `peaks` takes the exponents'."""
    cdef float[8] lanes
    cdef f32x8 logits, highest
    cdef Py_ssize_t i, block
    for i in range(maps.shape[0]):
        highest = f_set(-INFINITY)
        for block in range(maps.shape[1] * maps.shape[2] // 8):
            logits = f_fma(f_load(&maps[i, 0, 0] + 8 * block), f_set(<float>gains[i]), f_set(<float>offsets[i]))
            highest = f_max(highest, logits)
            f_store(&maps[i, 0, 0] + 8 * block, likelihood(logits))
        f_store(lanes, highest)
        peaks[i] = max(lanes[0], lanes[1], lanes[2], lanes[3], lanes[4], lanes[5], lanes[6], lanes[7])


def merge(
    const float[:, :, :, ::1] maps, const double[:, :, ::1] map_frames, const double[:, ::1] gains,
    const double[::1] offsets, const double[:, ::1] frames, float[:, :, ::1] out,
):
    """out[i] = exp(offsets[i] + the sum over levels of gains[level, i] maps[level, i]), on the grid frames[i].

    A frame is the x and y of the first cell, and the step. The exponent is held within -30 to 30.
    """
    cdef float[SIDE * SIDE] weights, half, total
    cdef Py_ssize_t i, level, cell
    cdef double step
    with nogil:
        for i in range(out.shape[0]):
            for cell in range(SIDE * SIDE):
                total[cell] = <float>offsets[i]
            for level in range(maps.shape[0]):
                step = map_frames[level, i, 2]
                for cell in range(SIDE * SIDE):
                    half[cell] = 0
                cubic_weights((frames[i, 0] - map_frames[level, i, 0]) / step, frames[i, 2] / step, weights)
                multiply_add(&maps[level, i, 0, 0], SIDE, 1, weights, 1, half)
                cubic_weights((frames[i, 1] - map_frames[level, i, 1]) / step, frames[i, 2] / step, weights)
                multiply_add(weights, 1, SIDE, half, <float>gains[level, i], total)
            for cell in range(SIDE * SIDE // 8):
                f_store(&out[i, 0, 0] + 8 * cell, likelihood(f_load(total + 8 * cell)))


cdef double tilt(Grid grid, double floor, Vector* mean, Symmetric* covariance) noexcept nogil:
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


cdef Symmetric positive_part(Symmetric a) noexcept nogil:
    """The matrix with its negative eigenvalues set to zero."""
    cdef double middle = (a.xx + a.yy) / 2, gap = sqrt((a.xx - middle) * (a.xx - middle) + a.xy * a.xy)
    if middle >= gap:
        return a
    if middle <= -gap:
        return Symmetric(0, 0, 0)
    return add(Symmetric(0, 0, 0), widen(a, gap - middle), (middle + gap) / (2 * gap))


cdef double set_marginal(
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


def propagate(
    const float[:, :, ::1] values, const double[:, ::1] frames, const double[::1] floors, const int64_t[::1] order,
    double[::1] mean, double[:, ::1] covariance, double[:, ::1] stand_ins, double[::1] seen,
):
    """Refit the stand-in of each landmark in `order`. `seen` takes its grid's integral over what the others expect.

    Returns the change in the log of the integral of the prior times the stand-ins.
    """
    cdef bytearray space = workspace(4 * mean.shape[0])
    cdef double* columns = <double*>floats_of(space)
    cdef Py_ssize_t turn, i, x
    cdef Symmetric precision, spread, own
    cdef Vector shift, centre
    cdef double change = 0
    with nogil:
        for turn in range(order.shape[0]):
            i = order[turn]
            x = 2 * i
            precision = invert(Symmetric(covariance[x, x], covariance[x, x + 1], covariance[x + 1, x + 1]))
            shift = plus(apply(precision, Vector(mean[x], mean[x + 1])), Vector(stand_ins[i, 3], stand_ins[i, 4]), -1)
            precision = add(precision, Symmetric(stand_ins[i, 0], stand_ins[i, 1], stand_ins[i, 2]), -1)
            if not (precision.xx > 0 and determinant(precision) > 0):
                continue
            spread = invert(precision)
            centre = apply(spread, shift)
            seen[i] = tilt(grid_of(values, frames, i), floors[i], &centre, &spread)
            if not (spread.xx > 0 and determinant(spread) > 0):
                continue
            # A stand-in may not widen the belief: that keeps every later division by it proper.
            own = positive_part(add(invert(spread), precision, -1))
            precision = add(precision, own, 1)
            shift = plus(apply(precision, centre), shift, -1)
            stand_ins[i, 0], stand_ins[i, 1], stand_ins[i, 2] = own.xx, own.xy, own.yy
            stand_ins[i, 3], stand_ins[i, 4] = shift.x, shift.y
            change += set_marginal(mean, covariance, i, centre, invert(precision), columns)
    return change
