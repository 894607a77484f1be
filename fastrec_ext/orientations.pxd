# Histograms of gradient orientation: the cells from which SIFT descriptors are made.
#
# Bin b points along the angle b * 45 degrees, from x towards y. A gradient is split between the two bins beside it
# by the parallelogram rule, g = u * direction(b) + v * direction(b + 1), which needs no arctangent and no root.
# Against SIFT's linear split of the angle, a bin is off by at most 5% of the gradient's length.
# In space, a cell weighs the pixel at (dx, dy) from its centre by (1 - |dx| / radius) * (1 - |dy| / radius).
from libc.stdlib cimport abs

from .simd cimport f32x8, f_abs, f_fma, f_load, f_max, f_min, f_mul, f_set, f_store, f_sub, f_transpose


cdef inline Py_ssize_t pixels_spanned(Py_ssize_t cells, int spacing, int radius) noexcept nogil:
    """The pixels that a run of cells reads, with one at each end for the gradient."""
    return (cells - 1) * spacing + 2 * radius + 1


cdef inline void pool_row(
    const float* pixels, Py_ssize_t stride, int cells, int spacing, int radius, float* columns, float* out
) noexcept nogil:
    """A row of cells, 8 floats each, the first centred on pixel (radius, radius). Values are mean gradients.

    It may read up to 8 floats past the last row. `columns` is working space of 8 * (stride + 8) floats.
    """
    cdef f32x8 bins[8]
    cdef f32x8 zero = f_set(0), dx, dy, weight, straight, diagonal, total
    cdef const float* centre
    cdef Py_ssize_t x, cell
    cdef int b, d
    for x in range(0, pixels_spanned(cells, spacing, radius) - 2, 8):
        for b in range(8):
            bins[b] = zero
        for d in range(1, 2 * radius):
            centre = pixels + d * stride + x + 1
            dx = f_sub(f_load(centre + 1), f_load(centre - 1))
            dy = f_sub(f_load(centre + stride), f_load(centre - stride))
            weight = f_set(radius - abs(d - radius))
            straight = f_abs(dy)
            bins[0] = f_fma(f_max(f_sub(dx, straight), zero), weight, bins[0])
            bins[4] = f_fma(f_max(f_sub(f_sub(zero, dx), straight), zero), weight, bins[4])
            straight = f_abs(dx)
            bins[2] = f_fma(f_max(f_sub(dy, straight), zero), weight, bins[2])
            bins[6] = f_fma(f_max(f_sub(f_sub(zero, dy), straight), zero), weight, bins[6])
            straight, diagonal = f_max(dx, zero), f_max(dy, zero)
            dx, dy = f_sub(straight, dx), f_sub(diagonal, dy)  # the negative parts
            bins[1] = f_fma(f_min(straight, diagonal), weight, bins[1])
            bins[3] = f_fma(f_min(dx, diagonal), weight, bins[3])
            bins[5] = f_fma(f_min(dx, dy), weight, bins[5])
            bins[7] = f_fma(f_min(straight, dy), weight, bins[7])
        for b in range(1, 8, 2):
            bins[b] = f_mul(bins[b], f_set(1.41421356))
        f_transpose(bins)
        for b in range(8):
            f_store(columns + 8 * (x + b), bins[b])
    weight = f_set(0.5 / (<float>radius * radius * radius * radius))
    for cell in range(cells):
        total = zero
        for d in range(1, 2 * radius):
            total = f_fma(f_load(columns + 8 * (cell * spacing + d - 1)), f_set(radius - abs(d - radius)), total)
        f_store(out + 8 * cell, f_mul(total, weight))
