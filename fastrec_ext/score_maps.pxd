# A landmark's maps of scores, one from each level, summed on one grid and turned into a likelihood.
from libc.math cimport fabsf

from .simd cimport f32x8, f_exp, f_fma, f_load, f_max, f_min, f_set, f_store


cdef enum:
    SIDE = 16  # of a map of scores and of the grid that they are merged on
    CELLS = SIDE * SIDE


cdef inline void cubic_weights(double first, double step, float* weights) noexcept nogil:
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


cdef inline void add_map(
    const float* scores, const double* own, float gain, const double* frame, float* total
) noexcept nogil:
    """Add `gain` times a map to a grid. Their frames are the x and y of the first cell, and the step."""
    cdef float[CELLS] weights, half
    cdef Py_ssize_t cell
    for cell in range(CELLS):
        half[cell] = 0
    cubic_weights((frame[0] - own[0]) / own[2], frame[2] / own[2], weights)
    multiply_add(scores, SIDE, 1, weights, 1, half)
    cubic_weights((frame[1] - own[1]) / own[2], frame[2] / own[2], weights)
    multiply_add(weights, 1, SIDE, half, gain, total)
