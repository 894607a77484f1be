# Histograms of gradient orientation: the cells from which SIFT descriptors are made.
#
# A gradient is split between the two bins beside it by the parallelogram rule,
# g = u * direction(b) + v * direction(b + 1), which needs no arctangent and no root. With 8 bins around the circle,
# a bin differs from SIFT's linear split of the angle by at most 5% of the gradient's length.
# In space, a cell weighs the pixel at (dx, dy) from its centre by (1 - |dx| / radius) * (1 - |dy| / radius).
from libc.stdlib cimport abs

from .simd cimport f32x8, f_abs, f_add, f_fma, f_fnma, f_load, f_max, f_min, f_mul, f_set, f_store, f_sub, f_transpose


cdef inline Py_ssize_t pixels_spanned(Py_ssize_t cells, int spacing, int radius) noexcept nogil:
    """The pixels that a run of cells reads, with one at each end for the gradient."""
    return (cells - 1) * spacing + 2 * radius + 1


cdef inline void pool_signed(const float* top, Py_ssize_t stride, int radius, f32x8* bins) noexcept nogil:
    """Eight columns of pixels, pooled down the rows. Bin b points along b * 45 degrees, from x towards y."""
    cdef f32x8 zero = f_set(0), dx, dy, weight, east, south, west, north
    cdef const float* centre
    cdef int b, d
    for d in range(1, 2 * radius):
        centre, weight = top + d * stride, f_set(radius - abs(d - radius))
        dx = f_sub(f_load(centre + 1), f_load(centre - 1))
        dy = f_sub(f_load(centre + stride), f_load(centre - stride))
        east, south = f_max(dx, zero), f_max(dy, zero)
        west, north = f_sub(east, dx), f_sub(south, dy)
        bins[0], bins[4] = f_fma(east, weight, bins[0]), f_fma(west, weight, bins[4])
        bins[2], bins[6] = f_fma(south, weight, bins[2]), f_fma(north, weight, bins[6])
        bins[1], bins[3] = f_fma(f_min(east, south), weight, bins[1]), f_fma(f_min(west, south), weight, bins[3])
        bins[5], bins[7] = f_fma(f_min(west, north), weight, bins[5]), f_fma(f_min(east, north), weight, bins[7])
    # An axis keeps what the diagonals beside it have not taken.
    for b in range(0, 8, 2):
        bins[b] = f_max(f_sub(bins[b], f_add(bins[b + 1], bins[(b + 7) & 7])), zero)
    for b in range(1, 8, 2):
        bins[b] = f_mul(bins[b], f_set(1.41421356))


cdef inline void pool_unsigned(const float* top, Py_ssize_t stride, int radius, f32x8* bins) noexcept nogil:
    """The same without polarity: bin b lies along b * 22.5 degrees, either way.

    With p(b) = |g x direction(b)|, bin b is (p(b - 1) + p(b + 1) - 2 cos(22.5) p(b)) / (2 sin(22.5)).
    That is linear in p, so it can wait until after the pooling.
    """
    cdef f32x8 tangent = f_set(0.41421356), dx, dy, weight
    cdef f32x8 p[8]
    cdef const float* centre
    cdef int b, d
    for d in range(1, 2 * radius):
        centre, weight = top + d * stride, f_set(radius - abs(d - radius))
        dx = f_sub(f_load(centre + 1), f_load(centre - 1))
        dy = f_sub(f_load(centre + stride), f_load(centre - stride))
        p[0], p[1], p[2], p[3] = dy, f_fnma(dx, tangent, dy), f_sub(dx, dy), f_fnma(dy, tangent, dx)
        p[4], p[5], p[6], p[7] = dx, f_fma(dy, tangent, dx), f_add(dx, dy), f_fma(dx, tangent, dy)
        for b in range(8):
            bins[b] = f_fma(f_abs(p[b]), weight, bins[b])
    for b in range(8):  # to directions of length 1
        p[b] = f_mul(bins[b], f_set(1.30656296 * (0.92387953 if b & 1 else 0.70710678 if b & 2 else 1)))
    for b in range(8):
        bins[b] = f_max(f_fnma(p[b], f_set(1.84775907), f_add(p[(b + 7) & 7], p[(b + 1) & 7])), f_set(0))


cdef inline void pool_row(
    const float* pixels, Py_ssize_t stride, int cells, int spacing, int radius, bint polarity, float* columns,
    float* out,
) noexcept nogil:
    """A row of cells, 8 floats each, the first centred on pixel (radius, radius). Values are mean gradients.

    It may read up to 8 floats past the last row. `columns` is working space of 8 * (stride + 8) floats.
    """
    cdef f32x8 bins[8]
    cdef f32x8 total, scale = f_set(0.5 / (<float>radius * radius * radius * radius))
    cdef Py_ssize_t x, cell
    cdef int b, d
    for x in range(0, pixels_spanned(cells, spacing, radius) - 2, 8):
        for b in range(8):
            bins[b] = f_set(0)
        if polarity:
            pool_signed(pixels + x + 1, stride, radius, bins)
        else:
            pool_unsigned(pixels + x + 1, stride, radius, bins)
        f_transpose(bins)
        for b in range(8):
            f_store(columns + 8 * (x + b), bins[b])
    for cell in range(cells):
        x = 8 * (cell * spacing + radius - 1)
        total = f_mul(f_load(columns + x), f_set(radius))
        for d in range(1, radius):
            total = f_fma(f_add(f_load(columns + x - 8 * d), f_load(columns + x + 8 * d)), f_set(radius - d), total)
        f_store(out + 8 * cell, f_mul(total, scale))
