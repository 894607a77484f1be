"""The detector's features: grids of SIFT cells, 16 bytes each, sampled from a pyramid.

Channels 0-7 are the orientation bins and 8-11 the sums of opposite bins, each as the root of its share of the
gradient in the 3 x 3 cells around. 12 is contrast, 13 brightness, and 14 and 15 are colour, with 128 for none.
A grid is laid out as (row, channel, column).
"""

from libc.math cimport fabs, floor, log2
from libc.stdint cimport int64_t, uint8_t, uint16_t
from libc.string cimport memcpy

from .orientations cimport pixels_spanned, pool_row
from .simd cimport (
    f32x8, f_abs, f_add, f_div, f_fma, f_load, f_max, f_min, f_mul, f_set, f_sqrt, f_store, f_sub, f_transpose,
    i_from_float, i_store_u8,
)
from .warp cimport Affine, Plane, warp, warp_scratch, whole_vectors
from .workspace cimport floats_of, workspace

cdef enum:
    CELL = 4  # pixels
    CHANNELS = 16
    BAND = 16  # rows of cells whose pixels are fetched together
    FIRST_COLOUR_LEVEL = 2

# A mean gradient under this share of the image's range, a pixel, is mostly noise and is not scaled up to full strength.
cdef float NOISE = 0.004


ctypedef struct Pyramid:
    const uint16_t* values
    const int64_t* table
    Py_ssize_t levels
    Py_ssize_t planes
    double first_step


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


cdef inline void encode_row(
    const float* above, const float* here, const float* below, Py_ssize_t stride, const float** tones, int cells,
    float gain, uint8_t* out, Py_ssize_t out_stride,
) noexcept nogil:
    """One row of bytes, in whole vectors. The rows from `split_bins` have one more cell at each end."""
    cdef f32x8 around, share, value
    cdef f32x8 unit = f_set(gain / 65535)
    cdef int x, b
    for x in range(0, cells, 8):
        around = f_add(smoothed(above + 8 * stride + x), smoothed(below + 8 * stride + x))
        around = f_mul(f_fma(smoothed(here + 8 * stride + x), f_set(2), around), f_set(1.0 / 16))
        share = f_div(f_set(200.0 * 200), f_add(around, f_set(NOISE * 65535 / gain)))
        for b in range(8):
            put(out + b * out_stride + x, f_sqrt(f_mul(f_load(here + b * stride + x + 1), share)))
        for b in range(4):
            value = f_add(f_load(here + b * stride + x + 1), f_load(here + (b + 4) * stride + x + 1))
            put(out + (8 + b) * out_stride + x, f_sqrt(f_mul(value, share)))
        put(out + 12 * out_stride + x, f_mul(f_sqrt(f_mul(f_load(here + 8 * stride + x + 1), unit)), f_set(500)))
        value = f_mul(f_sub(f_load(tones[0] + x), f_set(32768)), unit)
        put(out + 13 * out_stride + x, f_fma(value, f_set(255), f_set(128)))
        for b in range(1, 3):  # c / (|c| + 0.1) keeps faint colours apart and never saturates
            value = f_mul(f_sub(f_load(tones[b] + x), f_set(32768)), unit)
            value = f_div(value, f_add(f_abs(value), f_set(0.1)))
            put(out + (13 + b) * out_stride + x, f_fma(value, f_set(150), f_set(128.5)))


def describe(
    const uint16_t[::1] values, const int64_t[:, ::1] table, double first_step, const double[:, ::1] frames,
    int left, int top, int columns, uint8_t[:, :, :, ::1] out,
):
    """Fill out[n, :, :, :columns] with the cells of frame n, from cell (left, top) on.

    A frame is (xx, xy, x0, yx, yy, y0, gain): cell (i, j) has its centre at (xx*i + xy*j + x0, yx*i + yy*j + y0),
    measured from the image's corner, and the image's contrast is multiplied by the gain.
    """
    cdef Pyramid pyramid = Pyramid(&values[0], &table[0, 0], table.shape[0], table.shape[1] - 2, first_step)
    cdef int rows = out.shape[1], cells = columns + 2, row, p, band_rows = min(BAND, rows + 2)
    cdef Py_ssize_t width = pixels_spanned(cells, CELL, CELL), pixel_stride = whole_vectors(width), n, i
    cdef Py_ssize_t stride = whole_vectors(cells) + 8, tone_stride = whole_vectors(columns)
    cdef Py_ssize_t band_size = pixels_spanned(band_rows, CELL, CELL) * pixel_stride + 16, tone_size = rows * tone_stride
    cdef bytearray space = workspace(
        band_size + warp_scratch(width) + 8 * (pixel_stride + 8) + (8 + 27) * stride + 3 * tone_size + 4 * tone_stride
    )
    cdef float* band = floats_of(space)
    cdef float* scratch = band + band_size
    cdef float* pooling = scratch + warp_scratch(width)
    cdef float* pooled = pooling + 8 * (pixel_stride + 8)
    cdef float* ring = pooled + 8 * stride  # the last three rows from split_bins
    cdef float* tones = ring + 27 * stride
    cdef uint8_t* encoded = <uint8_t*>(tones + 3 * tone_size)
    cdef const float* tone_rows[3]
    cdef const double* frame
    with nogil:
        for i in range(pyramid.planes * tone_size, 3 * tone_size):
            tones[i] = 32768
        for n in range(frames.shape[0]):
            frame = &frames[n, 0]
            for p in range(pyramid.planes):
                sample(pyramid, p, frame, 1, left, top, columns, rows, scratch, tones + p * tone_size)
            for row in range(rows + 2):
                if row % BAND == 0:
                    sample(
                        pyramid, 0, frame, 1.0 / CELL, (left - 2) * CELL, (top + row - 2) * CELL, width,
                        pixels_spanned(min(BAND, rows + 2 - row), CELL, CELL), scratch, band,
                    )
                pool_row(band + row % BAND * CELL * pixel_stride, pixel_stride, cells, CELL, CELL, pooling, pooled)
                split_bins(pooled, cells, stride, ring + row % 3 * 9 * stride)
                if row < 2:
                    continue
                for p in range(3):
                    tone_rows[p] = tones + p * tone_size + (row - 2) * tone_stride
                encode_row(
                    ring + (row - 2) % 3 * 9 * stride, ring + (row - 1) % 3 * 9 * stride, ring + row % 3 * 9 * stride,
                    stride, tone_rows, columns, frame[6], encoded, tone_stride,
                )
                for p in range(CHANNELS):
                    memcpy(&out[n, row - 2, p, 0], encoded + p * tone_stride, columns)
