"""Gabor filters with a round envelope, as three one-dimensional passes.

1. Analysis, down the columns, at every `step`-th row only.
2. Along each of those rows.
3. Synthesis: the rows between are interpolated. A response is a slow envelope on a known carrier, so the carrier is
   taken off the kept rows, which lets real taps interpolate them, and is put back on the result.

A group is the filters at theta and pi - theta. With c and s the cosine and sine halves of a pass, columns first,
they are (cc - ss) + i (sc + cs) and (cc + ss) + i (sc - cs), so they share passes 1 and 2.
"""

import numpy as np

from libc.math cimport cos, sin
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from fastrec_ext.simd cimport (
    f32x8, f_add, f_fma, f_fnma, f_load, f_load_once, f_mul, f_permute, f_set, f_store, f_store_pairs, f_sub, i32x8,
    i_load,
)

cdef extern from "streaming.h" nogil:
    void f_stream(float* p, f32x8 a)
    void end_streaming()

cdef enum:
    MAX_TAPS = 8

cdef int32_t[8] SWAP_PAIRS = [1, 0, 3, 2, 5, 4, 7, 6]
cdef float[8] SIGN_OF_PAIRS = [-1, 1, -1, 1, -1, 1, -1, 1]


cdef void convolve(
    const float* source, Py_ssize_t stride, const float* taps, Py_ssize_t radius, Py_ssize_t n, float* even, float* odd
) noexcept nogil:
    """n outputs (a multiple of 32) of the even and odd halves of a filter, given as pairs for offsets 0 to radius."""
    cdef f32x8[4] even_sum, odd_sum
    cdef f32x8 before, after, even_tap, odd_tap
    cdef Py_ssize_t block, x, offset, j
    cdef bint even_only = -1e-9 * taps[2] <= taps[3] <= 1e-9 * taps[2]  # the wave runs across this pass
    for block in range(n // 32):
        x = 32 * block
        for j in range(4):
            even_sum[j] = f_mul(f_set(taps[0]), f_load(source + x + 8 * j))
            odd_sum[j] = f_set(0)
        for offset in range(1, radius + 1 if even_only else 0):
            even_tap = f_set(taps[2 * offset])
            for j in range(4):
                before = f_load(source + x + 8 * j - offset * stride)
                after = f_load(source + x + 8 * j + offset * stride)
                even_sum[j] = f_fma(even_tap, f_add(before, after), even_sum[j])
        for offset in range(1, 0 if even_only else radius + 1):
            even_tap, odd_tap = f_set(taps[2 * offset]), f_set(taps[2 * offset + 1])
            for j in range(4):
                before = f_load_once(source + x + 8 * j - offset * stride)
                after = f_load_once(source + x + 8 * j + offset * stride)
                even_sum[j] = f_fma(even_tap, f_add(before, after), even_sum[j])
                odd_sum[j] = f_fma(odd_tap, f_sub(before, after), odd_sum[j])
        for j in range(4):
            f_store(even + x + 8 * j, even_sum[j])
            f_store(odd + x + 8 * j, odd_sum[j])


cdef void combine(
    const float* halves, Py_ssize_t pitch, float sign, double phase, Py_ssize_t n, float* out
) noexcept nogil:
    """One filter's row, times exp(i phase), from the rows cc, cs, sc and ss. `sign` is -1 for pi - theta."""
    cdef f32x8 cosine = f_set(<float>cos(phase)), sine = f_set(<float>sin(phase)), side = f_set(sign), real, imaginary
    cdef Py_ssize_t block, x
    for block in range(n // 8):
        x = 8 * block
        real = f_fnma(side, f_load(halves + 3 * pitch + x), f_load(halves + x))
        imaginary = f_fma(side, f_load(halves + pitch + x), f_load(halves + 2 * pitch + x))
        f_store_pairs(
            out + 2 * x, f_fnma(imaginary, sine, f_mul(real, cosine)), f_fma(real, sine, f_mul(imaginary, cosine))
        )


cdef void interpolate(
    const float* ring, Py_ssize_t pitch, Py_ssize_t oldest, const float* taps, Py_ssize_t n_taps, Py_ssize_t n_rows,
    const float* turns, const float* blurred, float leak, Py_ssize_t n, float* out, Py_ssize_t out_pitch,
    bint stream,
) noexcept nogil:
    """n_rows rows of n floats: turn * sum(taps * the ring's rows) - leak * blurred, each with its own taps and turn.

    All rows of one block of columns are made together, while that block of the ring is in the nearest cache.
    """
    cdef f32x8 signs = f_load(SIGN_OF_PAIRS), cosine, sine, value
    cdef i32x8 swap = i_load(SWAP_PAIRS)
    cdef f32x8[8] total
    cdef float[64] last
    cdef const float* sources[MAX_TAPS]
    cdef const float* source
    cdef float* target
    cdef Py_ssize_t block, x, y, t, j
    for t in range(n_taps):
        sources[t] = ring + (oldest + t) % n_taps * pitch
    for block in range((n + 63) // 64):
        x = 64 * block
        for y in range(n_rows):
            for j in range(8):
                total[j] = f_set(0)
            for t in range(n_taps):
                value, source = f_set(taps[y * n_taps + t]), sources[t] + x
                for j in range(8):
                    total[j] = f_fma(value, f_load(source + 8 * j), total[j])
            cosine, sine = f_set(turns[2 * y]), f_mul(f_set(turns[2 * y + 1]), signs)
            source = blurred + y * pitch + x
            target = out + y * out_pitch + x if x + 64 <= n else &last[0]
            for j in range(8):
                value = f_fma(f_permute(total[j], swap), sine, f_mul(total[j], cosine))
                total[j] = f_fnma(f_set(leak), f_load(source + 8 * j), value)
            if stream and x + 64 <= n and <size_t>target % 32 == 0:
                for j in range(8):
                    f_stream(target + 8 * j, total[j])
            else:
                for j in range(8):
                    f_store(target + 8 * j, total[j])
            if x + 64 > n:
                memcpy(out + y * out_pitch + x, last, (n - x) * sizeof(float))


def filter_tile(
    const float[:, ::1] padded, Py_ssize_t top, Py_ssize_t left,
    const float[:, :, ::1] column_taps, const float[:, :, ::1] row_taps, const float[:, ::1] synthesis,
    const double[::1] carriers, const int32_t[:, ::1] members, const float[::1] leaks,
    float[:, :, ::1] rings, float[:, ::1] blurred, float[:, ::1] rows, float[:, :, :] out, bint stream,
):
    """Fill `out` (n_filters, h, 2 w) with the responses of the tile that starts at padded[top, left].

    For each group: `column_taps` and `row_taps` (radius + 1, 2), the vertical frequency in `carriers`, the two
    filters' indices in `members` (-1 for none), and in `leaks` the share of the blurred image to take off. The blur
    is filter n_filters, and its group comes first. `synthesis` is (step, n_taps). The scratch arrays `rings`
    (n_filters + 1, n_taps, 2 w), `blurred` (step, 2 w) and `rows` (4 + 2 n_groups, w + 2 left) are zero at first,
    and have 64 floats to spare in each row. `left` is a multiple of 16. `stream` writes past the cache.
    """
    cdef Py_ssize_t n_filters = out.shape[0], height = out.shape[1], width = (out.shape[2] // 2 + 31) // 32 * 32
    cdef Py_ssize_t step = synthesis.shape[0], n_taps = synthesis.shape[1], radius = row_taps.shape[1] - 1
    cdef Py_ssize_t reach = (radius + 15) // 16 * 16, wide = width + 2 * reach, pitch = rows.shape[1]
    cdef Py_ssize_t shared = members.shape[0] > 1  # the blur has the same column pass as the next group, theta = 0
    cdef const float* columns
    cdef const float* taps
    cdef Py_ssize_t kept, x, y, first, n_rows, group, side, member
    cdef float[:, ::1] turns = np.empty((step, 2), np.float32)
    with nogil:
        for kept in range((height + step - 1) // step + n_taps - 1):
            y = (kept - (n_taps - 1) // 2) * step
            # Every group takes a block of columns in turn, while it is in the nearest cache.
            for x in range(0, wide, 32):
                for group in range(shared, members.shape[0]):
                    convolve(
                        &padded[top + y, left - reach + x], padded.shape[1], &column_taps[group, 0, 0],
                        column_taps.shape[1] - 1, 32, &rows[4 + 2 * group, x], &rows[5 + 2 * group, x],
                    )
            for group in range(members.shape[0]):
                columns, taps = &rows[4 + 2 * max(group, shared), reach], &row_taps[group, 0, 0]
                convolve(columns, 1, taps, radius, width, &rows[0, 0], &rows[1, 0])
                if carriers[group] == 0:
                    memset(&rows[2, 0], 0, 2 * pitch * sizeof(float))
                else:
                    convolve(columns + pitch, 1, taps, radius, width, &rows[2, 0], &rows[3, 0])
                for side in range(2):
                    member = members[group, side]
                    if member >= 0:
                        combine(
                            &rows[0, 0], pitch, 1 - 2 * side, -carriers[group] * y, width,
                            &rings[member, kept % n_taps, 0],
                        )
            first = (kept - n_taps + 1) * step
            if first < 0:
                continue
            n_rows = min(step, height - first)
            for group in range(members.shape[0]):
                for y in range(n_rows):
                    turns[y, 0] = <float>cos(carriers[group] * (first + y))
                    turns[y, 1] = <float>sin(carriers[group] * (first + y))
                for side in range(2):
                    member = members[group, side]
                    if member >= 0:
                        interpolate(
                            &rings[member, 0, 0], rings.shape[2], kept + 1, &synthesis[0, 0], n_taps, n_rows,
                            &turns[0, 0], &blurred[0, 0], leaks[group], out.shape[2],
                            &out[member, first, 0] if member < n_filters else &blurred[0, 0],
                            out.strides[1] // 4 if member < n_filters else blurred.shape[1],
                            stream and member < n_filters,
                        )
        end_streaming()
