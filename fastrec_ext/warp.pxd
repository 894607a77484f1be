# Bilinear sampling of a 16-bit plane on an affine grid, mirrored at the plane's edges.
from libc.math cimport fabsf
from libc.stdint cimport int32_t, uint16_t

from .simd cimport (
    f32x8, f_floor, f_fma, f_from_int, f_less, f_load, f_max, f_min, f_permute, f_select, f_set,
    f_store, f_sub, i32x8, i_add, i_from_float, i_lanes, i_load, i_load_u16, i_set, i_store,
)
from .simd_double cimport prefetch_far


cdef enum:
    # A processor follows long rows by itself, and small planes are in its cache already.
    SHORT_ROW = 512
    CACHED_PIXELS = 1 << 20


# The plane's memory must run on for 32 values past its last row, since rows are read in whole vectors.
ctypedef struct Plane:
    const uint16_t* values
    int width
    int height

# Grid point (i, j) lies at (xx*i + xy*j + x0, yx*i + yy*j + y0), where the plane's first pixel has its centre at 0.
ctypedef struct Affine:
    float xx, xy, x0
    float yx, yy, y0


cdef inline Py_ssize_t whole_vectors(Py_ssize_t n) noexcept nogil:
    return (n + 7) & ~7


cdef inline Py_ssize_t warp_scratch(Py_ssize_t columns) noexcept nogil:
    """The floats of working space that `warp` needs."""
    return 5 * whole_vectors(columns) + 64


cdef inline f32x8 mirrored(f32x8 x, int length) noexcept nogil:
    """Mirror once at each edge, then clamp. NaN ends up inside too."""
    x = f_max(x, f_sub(f_set(-1), x))
    x = f_min(x, f_sub(f_set(2.0 * length - 1), x))
    return f_min(f_max(x, f_set(0)), f_set(length - 1))


cdef inline f32x8 counting_from(int first) noexcept nogil:
    return f_from_int(i_add(i_set(first), i_lanes()))


cdef inline f32x8 between(f32x8 a, f32x8 b, f32x8 share) noexcept nogil:
    return f_fma(f_sub(b, a), share, a)


cdef inline f32x8 pick(const float* sixteen, i32x8 index, i32x8 in_first_half) noexcept nogil:
    return f_select(in_first_half, f_permute(f_load(sixteen), index), f_permute(f_load(sixteen + 8), index))


cdef inline void fetch(Plane plane, int low, int high, float first, float last) noexcept nogil:
    """Ask for the columns from `low` to `high` of some rows, so that their cache misses overlap."""
    cdef Py_ssize_t x, y
    if -SHORT_ROW < first <= last < first + SHORT_ROW < plane.height + 2 * SHORT_ROW:
        for y in range(max(<Py_ssize_t>first, 0), min(<Py_ssize_t>last + 2, plane.height)):
            for x in range(low, high + 32, 32):
                prefetch_far(plane.values, 2 * (y * plane.width + x))


cdef inline void warp_upright(
    Plane plane, Affine grid, int left, int top, int columns, int rows, float* scratch, float* out
) noexcept nogil:
    """Without rotation, rows blend as whole vectors, and eight neighbours in a row come from 16 adjacent pixels."""
    cdef Py_ssize_t stride = whole_vectors(columns), i, j, lane
    cdef float* offsets = scratch  # of each column from the first pixel of its group of eight
    cdef int32_t* firsts = <int32_t*>(scratch + stride)
    cdef float* line = scratch + 2 * stride
    cdef float ys[8]
    cdef f32x8 x, whole, share
    cdef i32x8 index, in_first_half
    cdef int low = plane.width, high = 0, first, y
    cdef const uint16_t* above
    cdef const uint16_t* below
    for i in range(0, stride, 8):
        x = mirrored(f_fma(counting_from(left + i), f_set(grid.xx), f_set(grid.x0)), plane.width)
        f_store(offsets + i, x)
        first = plane.width
        for lane in range(8):
            first = min(first, <int>offsets[i + lane])
            high = max(high, <int>offsets[i + lane] + 2)
        f_store(offsets + i, f_sub(x, f_set(first)))
        firsts[i] = first
        low = min(low, first)
    if <Py_ssize_t>plane.width * plane.height > CACHED_PIXELS and high - low < SHORT_ROW:
        fetch(plane, low, high, grid.yy * top + grid.y0, grid.yy * (top + rows - 1) + grid.y0)
    for j in range(rows):
        if j % 8 == 0:
            f_store(ys, mirrored(f_fma(counting_from(top + j), f_set(grid.yy), f_set(grid.y0)), plane.height))
        y = <int>ys[j % 8]
        above = plane.values + <Py_ssize_t>y * plane.width + low
        below = above + (plane.width if y + 1 < plane.height else 0)
        share = f_set(ys[j % 8] - y)
        for i in range(0, high - low, 8):
            f_store(line + i, between(f_from_int(i_load_u16(above + i)), f_from_int(i_load_u16(below + i)), share))
        for i in range(0, stride, 8):
            x = f_load(offsets + i)
            whole = f_floor(x)
            index, in_first_half, first = i_from_float(whole), f_less(whole, f_set(8)), firsts[i] - low
            f_store(
                out + j * stride + i,
                between(
                    pick(line + first, index, in_first_half), pick(line + first + 1, index, in_first_half),
                    f_sub(x, whole),
                ),
            )


cdef inline void warp_turned(
    Plane plane, Affine grid, int left, int top, int columns, int rows, float* out
) noexcept nogil:
    cdef Py_ssize_t stride = whole_vectors(columns), i, j, lane, down
    cdef int32_t xs[8]
    cdef int32_t ys[8]
    cdef int32_t corners[4][8]
    cdef f32x8 x, y, across
    cdef const uint16_t* pixel
    for j in range(rows):
        for i in range(0, stride, 8):
            across = counting_from(left + i)
            x = mirrored(f_fma(across, f_set(grid.xx), f_set(grid.xy * (top + j) + grid.x0)), plane.width)
            y = mirrored(f_fma(across, f_set(grid.yx), f_set(grid.yy * (top + j) + grid.y0)), plane.height)
            i_store(xs, i_from_float(x))
            i_store(ys, i_from_float(y))
            for lane in range(8):
                pixel = plane.values + <Py_ssize_t>ys[lane] * plane.width + xs[lane]
                down = plane.width if ys[lane] + 1 < plane.height else 0
                corners[0][lane], corners[1][lane] = pixel[0], pixel[1]
                corners[2][lane], corners[3][lane] = pixel[down], pixel[down + 1]
            x = f_sub(x, f_floor(x))
            f_store(
                out + j * stride + i,
                between(
                    between(f_from_int(i_load(corners[0])), f_from_int(i_load(corners[1])), x),
                    between(f_from_int(i_load(corners[2])), f_from_int(i_load(corners[3])), x),
                    f_sub(y, f_floor(y)),
                ),
            )


cdef inline void warp(
    Plane plane, Affine grid, int left, int top, int columns, int rows, float* scratch, float* out
) noexcept nogil:
    """out[j, i] is the plane at grid point (left + i, top + j), in rows of whole_vectors(columns) floats.

    A point's value depends on its indices alone, so the tiles of one grid agree exactly where they overlap.
    """
    if grid.xy == 0 and grid.yx == 0 and fabsf(grid.xx) <= 2 and fabsf(grid.x0) < 4e6:
        warp_upright(plane, grid, left, top, columns, rows, scratch, out)
    else:
        warp_turned(plane, grid, left, top, columns, rows, out)
