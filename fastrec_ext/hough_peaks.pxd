# Smoothing a Hough map, telling its peaks, and tracing a peak back to its voters. See ballots.pxd for the layout.
from libc.stdint cimport uint8_t
from libc.string cimport memset

from .ballots cimport BALLOT, Forest, Voters
from .simd cimport f32x8, f_abs, f_add, f_fma, f_from_int, f_load, f_max, f_mul, f_set, f_store, f_sub, f_sum, i_load_u8


ctypedef struct Tracing:
    # The votes of the first `n_trees` are summed in rows x columns squares of `across` x `down` cells.
    int n_trees, reach_x, reach_y, rows, columns, across, down


cdef inline f32x8 triangle(const float* centre, Py_ssize_t step) noexcept nogil:
    cdef f32x8 near = f_add(f_load(centre - step), f_load(centre + step))
    cdef f32x8 far = f_add(f_load(centre - 2 * step), f_load(centre + 2 * step))
    return f_fma(f_load(centre), f_set(3), f_fma(near, f_set(2), far))


cdef inline void smooth(float* plane, Py_ssize_t rows, Py_ssize_t stride, float* zeros) noexcept nogil:
    """Apply the Parzen window, 1 2 3 2 1 along each axis, in place. The stride is a multiple of 8.

    `zeros` is scratch of the plane's size, whose two top and bottom rows are zero and stay so.
    """
    cdef Py_ssize_t i
    for i in range(2 * stride, (rows - 2) * stride, 8):
        f_store(zeros + i, triangle(plane + i, stride))
    for i in range(2 * stride, (rows - 2) * stride, 8):
        f_store(plane + i, triangle(zeros + i, 1))


cdef inline bint is_peak(const float* cell, Py_ssize_t stride, float threshold) noexcept nogil:
    """Of equal neighbours, the first is the peak."""
    return (
        cell[0] > max(threshold, (cell - 1)[0], cell[-stride - 1], cell[-stride], cell[-stride + 1])
        and cell[0] >= max(cell[1], cell[stride - 1], cell[stride], cell[stride + 1])
    )


cdef inline float vertex(const float* peak, Py_ssize_t step) noexcept nogil:
    """How many steps from a peak the parabola through it and its two neighbours has its top."""
    return 0.5 * (peak[step] - peak[-step]) / (2 * peak[0] - peak[-step] - peak[step])


cdef inline f32x8 nearness(const uint8_t* values, float target, float radius) noexcept nogil:
    return f_max(f_sub(f_set(radius), f_abs(f_sub(f_from_int(i_load_u8(values)), f_set(target)))), f_set(0))


cdef inline double trace_peak(
    Forest forest, Voters voters, Tracing tracing, int label, int x, int y, float* support
) noexcept nogil:
    """Fill `support` with the smoothed votes for cell (x, y) of the voters' grid, and return their mean log aspect.

    The voters must be in order. Those beyond the squares count in the outermost, so with all the trees the sum is
    the peak's height.
    """
    cdef Py_ssize_t low = 0, high, middle, leaf, i, t
    cdef int reach_x = tracing.reach_x, reach_y = tracing.reach_y, row, column, dx, dy, first
    cdef f32x8 total = f_set(0), aspect = total, votes, share
    cdef const uint8_t* ballot
    memset(support, 0, tracing.rows * tracing.columns * sizeof(float))
    for dy in range(max(-reach_y - 2, -y), reach_y + 3):
        first, high = (y + dy) * voters.row_bytes + max(x - reach_x - 2, 0), voters.n
        while low < high:
            middle = (low + high) // 2
            if voters.places[middle] < first:
                low = middle + 1
            else:
                high = middle
        row = min(max(dy + tracing.rows * tracing.down // 2, 0) // tracing.down, tracing.rows - 1)
        for i in range(low, voters.n):
            dx = voters.places[i] - (y + dy) * voters.row_bytes - x
            if dx > reach_x + 2:
                break
            votes = f_set(0)
            for t in range(tracing.n_trees):
                leaf = voters.leaves[i * forest.n_trees + t]
                ballot = forest.ballots + BALLOT * leaf
                share = f_mul(nearness(ballot, reach_x - dx, 3), nearness(ballot + 8, reach_y - dy, 3))
                share = f_mul(share, f_mul(nearness(ballot + 16, label, 1), f_set(forest.weights[leaf])))
                votes = f_add(votes, share)
                aspect = f_fma(share, f_from_int(i_load_u8(ballot + 24)), aspect)
            total = f_add(total, votes)
            column = min(max(dx + tracing.columns * tracing.across // 2, 0) // tracing.across, tracing.columns - 1)
            support[row * tracing.columns + column] += f_sum(votes)
    return (f_sum(aspect) / f_sum(total) - 128) / 32 if f_sum(total) > 0 else 0
