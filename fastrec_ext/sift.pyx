"""Dense SIFT descriptors with a flat window.

Descriptor (i, j) has its 4 x 4 cells centred on the pixels (i * step + a * bin_size, j * step + b * bin_size).
All cells lie on one grid, of spacing gcd(step, bin_size), so each is pooled once.
"""

from libc.math cimport sqrtf
from libc.stdint cimport uint8_t, uint16_t

from .orientations cimport pixels_spanned, pool_row
from .simd cimport f32x8, f_add, f_fma, f_load, f_min, f_mul, f_set, f_sum, i_from_float, i_store_u8
from .warp cimport Affine, Plane, warp, warp_scratch, whole_vectors
from .workspace cimport floats_of, workspace

cdef enum:
    BAND = 4  # rows of cells whose pixels are fetched together


cdef inline float squared_length(const f32x8* cells) noexcept nogil:
    cdef f32x8 even = f_set(0), odd = f_set(0)
    cdef int i
    for i in range(0, 16, 2):
        even, odd = f_fma(cells[i], cells[i], even), f_fma(cells[i + 1], cells[i + 1], odd)
    return f_sum(f_add(even, odd))


cdef inline void weigh(
    const float** rows, Py_ssize_t x, Py_ssize_t gap, const float* window, f32x8* cells
) noexcept nogil:
    cdef int a, b
    for b in range(4):
        for a in range(4):
            cells[4 * b + a] = f_mul(f_load(rows[b] + 8 * (x + a * gap)), f_set(window[4 * b + a]))


cdef inline void describe_row(
    const float** rows, Py_ssize_t n, Py_ssize_t step, Py_ssize_t gap, const float* window, float* lengths, uint8_t* out
) noexcept nogil:
    """Scale to length 1, clip at 0.2, scale to length 512. Three passes keep the roots out of each other's way."""
    cdef f32x8 cells[16]
    cdef Py_ssize_t x
    cdef int i
    cdef float* limits = lengths
    cdef float* gains = lengths + n
    for x in range(n):
        weigh(rows, x * step, gap, window, cells)
        limits[x] = <float>0.2 * sqrtf(squared_length(cells))
    for x in range(n):
        weigh(rows, x * step, gap, window, cells)
        for i in range(16):
            cells[i] = f_min(cells[i], f_set(limits[x]))
        gains[x] = 512 / sqrtf(squared_length(cells) + <float>1e-12)
    for x in range(n):
        weigh(rows, x * step, gap, window, cells)
        for i in range(16):
            cells[i] = f_mul(f_min(cells[i], f_set(limits[x])), f_set(gains[x]))
            i_store_u8(out + 128 * x + 8 * i, i_from_float(f_min(cells[i], f_set(255))))


def describe(
    const uint16_t[::1] values, int width, int height, int step, int bin_size, int spacing, const float[::1] window,
    int first_row, uint8_t[:, :, ::1] out,
):
    """Fill `out`, (rows, columns, 128), with the rows of descriptors from `first_row` on."""
    cdef int skip = step // spacing, gap = bin_size // spacing, kept = 3 * gap + 1, top = first_row * step - bin_size
    cdef int cells = (out.shape[1] - 1) * skip + kept, cell_rows = (out.shape[0] - 1) * skip + kept, row, b
    cdef Py_ssize_t columns = pixels_spanned(cells, spacing, bin_size), stride = whole_vectors(columns)
    cdef Py_ssize_t band_size = pixels_spanned(BAND, spacing, bin_size) * stride + 16, ring_row = 8 * <Py_ssize_t>cells
    cdef bytearray space = workspace(band_size + warp_scratch(columns) + 8 * (stride + 8) + kept * ring_row)
    cdef float* band = floats_of(space)
    cdef float* scratch = band + band_size
    cdef float* pooling = scratch + warp_scratch(columns)
    cdef float* ring = pooling + 8 * (stride + 8)  # the last `kept` rows of cells
    cdef const float* rows[4]
    with nogil:
        for row in range(cell_rows):
            if row % BAND == 0:
                warp(
                    Plane(&values[0], width, height), Affine(1, 0, 0, 0, 1, 0), -bin_size, top + row * spacing,
                    columns, pixels_spanned(BAND, spacing, bin_size), scratch, band,
                )
            pool_row(
                band + row % BAND * spacing * stride, stride, cells, spacing, bin_size, True, pooling,
                ring + row % kept * ring_row,
            )
            if row >= 3 * gap and (row - 3 * gap) % skip == 0:
                for b in range(4):
                    rows[b] = ring + (row - (3 - b) * gap) % kept * ring_row
                describe_row(rows, out.shape[1], skip, gap, &window[0], pooling, &out[(row - 3 * gap) // skip, 0, 0])
