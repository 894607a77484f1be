# The detector's features: grids of SIFT cells, CHANNELS bytes each, sampled from a pyramid.
#
# Channels 0-7 are orientation bins without polarity, each the root of its share of the gradient in the 3 x 3 cells
# around. Polarity comes from the cells' mean brightness: its slope in x and y (8, 9) and its excess over the
# neighbours' (10), relative to that same gradient. 11 and 12 are colour, with 128 for none, and 13 is contrast.
# A grid is laid out as (row, channel, column).
from libc.math cimport fabs, floor, log2
from libc.stdint cimport int64_t, uint8_t, uint16_t
from libc.string cimport memcpy

from .orientations cimport pixels_spanned, pool_row
from .simd cimport (
    f32x8, f_abs, f_add, f_div, f_fma, f_fnma, f_load, f_max, f_min, f_mul, f_set, f_sqrt, f_store, f_sub, f_transpose,
    i_from_float, i_store_u8,
)
from .warp cimport Affine, Plane, warp, warp_scratch, whole_vectors

cdef enum:
    CHANNELS = 14
    BAND = 16  # rows of cells whose pixels are fetched together
    FIRST_COLOUR_LEVEL = 2


ctypedef struct Pyramid:
    const uint16_t* values
    const int64_t* table
    Py_ssize_t levels
    Py_ssize_t planes
    double first_step


cdef inline Pyramid pyramid_of(const uint16_t[::1] values, const int64_t[:, ::1] table, double first_step) noexcept:
    return Pyramid(&values[0], &table[0, 0], table.shape[0], table.shape[1] - 2, first_step)


cdef inline void sample(
    Pyramid pyramid, int plane, const double* frame, double pitch, int left, int top, int columns, int rows,
    float* scratch, float* out,
) noexcept nogil:
    """Sample points `pitch` cells apart, from the coarsest level that is still at least that fine."""
    cdef double area = fabs(frame[0] * frame[4] - frame[1] * frame[3]) * (pitch / pyramid.first_step) ** 2
    cdef double wanted = floor(log2(max(area, 1.0)) + 0.05)
    cdef Py_ssize_t level = <Py_ssize_t>wanted if wanted < pyramid.levels else pyramid.levels - 1
    level = max(level, FIRST_COLOUR_LEVEL if plane else 0)
    cdef const int64_t* entry = pyramid.table + level * (2 + pyramid.planes)
    cdef double zoom = 1 / (pyramid.first_step * 2 ** (level / 2.0))
    pitch *= zoom
    warp(
        Plane(pyramid.values + entry[2 + plane], entry[0], entry[1]),
        Affine(
            frame[0] * pitch, frame[1] * pitch, frame[2] * zoom - 0.5,
            frame[3] * pitch, frame[4] * pitch, frame[5] * zoom - 0.5,
        ),
        left, top, columns, rows, scratch, out,
    )


cdef inline void split_bins(const float* pooled, int cells, Py_ssize_t stride, float* out) noexcept nogil:
    """A row of 8-bin cells to nine rows: one for each bin, and their sum."""
    cdef f32x8 block[8]
    cdef f32x8 total
    cdef int x, b
    for x in range(0, cells, 8):
        for b in range(8):
            block[b] = f_load(pooled + 8 * (x + b))
        f_transpose(block)
        total = f_set(0)
        for b in range(8):
            f_store(out + b * stride + x, block[b])
            total = f_add(total, block[b])
        f_store(out + 8 * stride + x, total)


cdef inline f32x8 smoothed(const float* row) noexcept nogil:
    return f_fma(f_load(row + 1), f_set(2), f_add(f_load(row), f_load(row + 2)))


cdef inline void put(uint8_t* out, f32x8 value) noexcept nogil:
    i_store_u8(out, i_from_float(f_min(f_max(value, f_set(0)), f_set(255))))


cdef inline void put_signed(uint8_t* out, f32x8 value, f32x8 scale) noexcept nogil:
    """value / (|value| + scale) keeps faint values apart and never saturates."""
    put(out, f_fma(f_div(value, f_add(f_abs(value), scale)), f_set(150), f_set(128.5)))


cdef inline void encode_row(
    const float* above, const float* here, const float* below, const float* tones, Py_ssize_t stride,
    Py_ssize_t plane, int cells, float gain, uint8_t* out, Py_ssize_t out_stride,
) noexcept nogil:
    """One row of bytes, in whole vectors. The inputs have one more cell at each end, and `tones` at each side."""
    cdef f32x8 around, share, centre, west, east, north, south
    cdef Py_ssize_t tone_stride = stride - 8
    # A mean gradient under this share of the image's range, a pixel, is mostly noise and is not scaled up in full.
    cdef float noise = 0.004
    cdef int x, b
    for x in range(0, cells, 8):
        around = f_add(smoothed(above + 8 * stride + x), smoothed(below + 8 * stride + x))
        around = f_fma(smoothed(here + 8 * stride + x), f_set(2), around)
        around = f_fma(around, f_set(1.0 / 16), f_set(noise * 65535 / gain))
        share = f_div(f_set(220.0 * 220), around)
        for b in range(8):
            put(out + b * out_stride + x, f_sqrt(f_mul(f_load(here + b * stride + x + 1), share)))
        west, centre, east = f_load(tones + x), f_load(tones + x + 1), f_load(tones + x + 2)
        north, south = f_load(tones - tone_stride + x + 1), f_load(tones + tone_stride + x + 1)
        around = f_mul(around, f_set(8))
        put_signed(out + 8 * out_stride + x, f_sub(east, west), around)
        put_signed(out + 9 * out_stride + x, f_sub(south, north), around)
        centre = f_fnma(f_add(f_add(west, east), f_add(north, south)), f_set(0.5), f_add(centre, centre))
        put_signed(out + 10 * out_stride + x, centre, around)
        for b in range(1, 3):
            centre = f_sub(f_load(tones + b * plane + x + 1), f_set(32768))
            put_signed(out + (10 + b) * out_stride + x, centre, f_set(0.1 * 65535 / gain))
        put(out + 13 * out_stride + x, f_mul(f_sqrt(f_load(here + 8 * stride + x + 1)), f_set(2)))


ctypedef struct Describer:
    # Working space for grids of one shape. `rows` and `cells` include the ring of cells that normalisation reads.
    int rows, cells, cell
    Py_ssize_t width, pixel_stride, tone_stride, band_size, size


cdef inline Describer describer(int rows, int columns, int cell) noexcept nogil:
    """For grids of cells that are `cell` samples wide. It needs `size` floats of working space."""
    cdef Describer d
    d.rows, d.cells, d.cell = rows + 2, columns + 2, cell
    d.width = pixels_spanned(d.cells, cell, cell)
    d.pixel_stride, d.tone_stride = whole_vectors(d.width), whole_vectors(d.cells)
    d.band_size = pixels_spanned(min(BAND, d.rows), cell, cell) * d.pixel_stride + 16
    d.size = d.band_size + warp_scratch(d.width) + 8 * (d.pixel_stride + 8)
    d.size += (8 + 27 + CHANNELS) * (d.tone_stride + 8) + 3 * d.rows * d.tone_stride
    return d


cdef inline void describe_grid(
    Describer d, Pyramid pyramid, const double* frame, int left, int top, float* space, uint8_t* out,
    Py_ssize_t out_stride,
) noexcept nogil:
    """The cells of a frame, from cell (left, top) on. `space` is zeroed, or was last used by the same describer.

    A frame is (xx, xy, x0, yx, yy, y0, gain): cell (i, j) has its centre at (xx*i + xy*j + x0, yx*i + yy*j + y0),
    measured from the image's corner, and the image's contrast is multiplied by the gain.
    """
    cdef Py_ssize_t stride = d.tone_stride + 8, tone_size = d.rows * d.tone_stride, i
    cdef float* band = space
    cdef float* scratch = band + d.band_size
    cdef float* pooling = scratch + warp_scratch(d.width)
    cdef float* pooled = pooling + 8 * (d.pixel_stride + 8)
    cdef float* ring = pooled + 8 * stride  # the last three rows from split_bins
    cdef float* tones = ring + 27 * stride
    cdef uint8_t* encoded = <uint8_t*>(tones + 3 * tone_size)
    cdef int cell = d.cell, columns = d.cells - 2, row, p
    for p in range(pyramid.planes):
        sample(pyramid, p, frame, 1, left - 1, top - 1, d.cells, d.rows, scratch, tones + p * tone_size)
    for i in range(pyramid.planes * tone_size, 3 * tone_size):
        tones[i] = 32768
    for row in range(d.rows):
        if row % BAND == 0:
            sample(
                pyramid, 0, frame, 1.0 / cell, (left - 2) * cell, (top + row - 2) * cell, d.width,
                pixels_spanned(min(BAND, d.rows - row), cell, cell), scratch, band,
            )
        pool_row(band + row % BAND * cell * d.pixel_stride, d.pixel_stride, d.cells, cell, cell, False, pooling, pooled)
        split_bins(pooled, d.cells, stride, ring + row % 3 * 9 * stride)
        if row < 2:
            continue
        encode_row(
            ring + (row - 2) % 3 * 9 * stride, ring + (row - 1) % 3 * 9 * stride, ring + row % 3 * 9 * stride,
            tones + (row - 1) * d.tone_stride, stride, tone_size, columns, frame[6], encoded, d.tone_stride,
        )
        for p in range(CHANNELS):
            memcpy(out + ((row - 2) * CHANNELS + p) * out_stride, encoded + p * d.tone_stride, columns)
