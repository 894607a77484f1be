"""An image's pixels to 16-bit planes, and a plane to a smaller one."""

from libc.stdint cimport int64_t, uint16_t

from .pixels cimport pixel_t
from .simd cimport f32x8, f_fma, f_load, f_max, f_min, f_set, f_store
from .warp cimport Affine, Plane, warp, warp_scratch, whole_vectors
from .workspace cimport floats_of, workspace


cdef enum:
    BAND = 16  # rows resampled at a time


def row_ranges(const pixel_t[:, ::1] rows, float[::1] lows, float[::1] highs):
    """The least and greatest value of each row."""
    cdef Py_ssize_t n = rows.shape[1], y, x
    cdef const pixel_t* row
    cdef pixel_t low, high
    cdef float lanes[16]
    cdef f32x8 least, greatest
    with nogil:
        for y in range(rows.shape[0]):
            row = &rows[y, 0]
            low = high = row[0]
            x = 0
            if pixel_t is float:  # a compiler may not reorder float comparisons by itself
                if n >= 8:
                    least = greatest = f_load(row)
                    for x in range(0, n - 7, 8):
                        least, greatest = f_min(least, f_load(row + x)), f_max(greatest, f_load(row + x))
                    f_store(lanes, least)
                    f_store(lanes + 8, greatest)
                    for x in range(8):
                        low, high = min(low, lanes[x]), max(high, lanes[8 + x])
                    x = n - 8
            for x in range(x, n):
                low, high = min(low, row[x]), max(high, row[x])
            lows[y], highs[y] = low, high


cdef inline void mix_bands(
    const float* sums, Py_ssize_t width, int bands, const float* weights, float* line
) noexcept nogil:
    cdef Py_ssize_t x
    cdef float red = weights[0], green = weights[1], blue = weights[2]
    if bands == 3:
        for x in range(width):
            line[x] = red * sums[3 * x] + green * sums[3 * x + 1] + blue * sums[3 * x + 2]
    else:
        for x in range(width):
            line[x] = red * sums[x]


cdef inline void to_words(float* line, Py_ssize_t n, float gain, float offset, uint16_t* out) noexcept nogil:
    """Scale, clamp and round a line, which is overwritten up to a whole number of vectors."""
    cdef Py_ssize_t x
    cdef f32x8 scaled
    for x in range(0, n, 8):
        scaled = f_fma(f_load(line + x), f_set(gain), f_set(offset + 0.5))
        f_store(line + x, f_min(f_max(scaled, f_set(0)), f_set(65535)))
    for x in range(n):
        out[x] = <uint16_t><int>line[x]


def reduce(
    const pixel_t[:, ::1] rows, int bands, int factor, float low, const float[:, ::1] mixes, uint16_t[:, :, :] out
):
    """out[p] is mixes[p, :3] . (pixel - low) + mixes[p, 3], averaged over squares of `factor`, a power of two.

    `rows` holds `bands` interleaved values a pixel. Squares that pass the edge repeat its pixels.
    """
    cdef Py_ssize_t n = rows.shape[1], width = n // bands, padded = out.shape[2] * factor, x, y, p, length
    cdef bytearray space = workspace(n + 2 * padded + 8)
    cdef float* sums = floats_of(space)
    cdef float* line
    cdef float* halved
    cdef const pixel_t* row
    cdef int step
    with nogil:
        for y in range(out.shape[1]):
            row = &rows[y * factor, 0]
            for x in range(n):
                sums[x] = row[x] - low
            for step in range(1, factor):
                row = &rows[min(y * factor + step, rows.shape[0] - 1), 0]
                for x in range(n):
                    sums[x] += row[x] - low
            for p in range(out.shape[0]):
                line, halved, length = sums + n, sums + n + padded, padded
                mix_bands(sums, width, bands, &mixes[p, 0], line)
                for x in range(width, padded):
                    line[x] = line[width - 1]
                while length > out.shape[2]:
                    length //= 2
                    for x in range(length):
                        halved[x] = line[2 * x] + line[2 * x + 1]
                    line, halved = halved, line
                to_words(line, length, 1.0 / factor / factor, mixes[p, 3], &out[p, y, 0])


def shrink(uint16_t[::1] values, const int64_t[:, ::1] table, Py_ssize_t plane, Py_ssize_t first):
    """Fill one plane of every level after `first`, each level being smaller than the last by the root of 2.

    A row of `table` is a level: its width, its height and where each of its planes starts in `values`.
    A level halves the one two before it where there is one, so blur does not pile up.
    """
    cdef Py_ssize_t widest = whole_vectors(table[first, 0]), level, source, n, top, y, rows, width
    cdef bytearray space = workspace(BAND * widest + warp_scratch(widest))
    cdef float* band = floats_of(space)
    cdef float step
    with nogil:
        for level in range(first + 1, table.shape[0]):
            source = max(level - 2, first)
            step = 2 if level - source == 2 else 1.41421356
            width = table[level, 0]
            for n in range((table[level, 1] + BAND - 1) // BAND):
                top = n * BAND
                rows = min(BAND, table[level, 1] - top)
                warp(
                    Plane(&values[table[source, 2 + plane]], table[source, 0], table[source, 1]),
                    Affine(step, 0, (step - 1) / 2, 0, step, (step - 1) / 2),
                    0, top, width, rows, band + BAND * widest, band,
                )
                for y in range(rows):
                    to_words(
                        band + y * whole_vectors(width), width, 1, 0,
                        &values[table[level, 2 + plane] + (top + y) * width],
                    )
