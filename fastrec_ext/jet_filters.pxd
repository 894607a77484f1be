# Normalised Gabor jets of small patches, and linear templates over them.
#
# The eight filters of a jet sit in the eight lanes of a vector, so a patch of any size costs the same for each pixel.
# A jet is 24 floats: the real parts, the imaginary parts and the amplitudes.
from libc.math cimport sqrtf

from .simd cimport (
    f32x8, f_add, f_fma, f_fnma, f_load, f_load_once, f_mul, f_set, f_sqrt, f_store, f_sub, f_sum, f_transpose,
)


cdef enum:
    JET = 24
    TAPS = 5  # a template reads TAPS x TAPS jets, GAP pixels apart
    GAP = 2
    POOL = 4
    SPAN = (TAPS - 1) * GAP
    TEMPLATE = TAPS * TAPS * JET  # and one more float, the bias


cdef inline void normalise(
    float* jets, float softness, Py_ssize_t height, Py_ssize_t width, float* scratch
) noexcept nogil:
    """Divide each jet by the root of its power plus `softness` times the mean power within POOL pixels.

    On entry a jet's last third holds squared amplitudes. `scratch` has room for (height + 3) (width + 2 POOL) floats.
    """
    cdef float* powers = scratch
    cdef float* gains = powers + height * width
    cdef float* columns = gains + width + POOL
    cdef float* jet
    cdef float total, share
    cdef Py_ssize_t x, y, j, top, bottom
    cdef f32x8 gain
    for x in range(height * width):
        powers[x] = f_sum(f_load(jets + x * JET + 16))
    for y in range(height):
        top, bottom = max(y - POOL, 0), min(y + POOL + 1, height)
        share = softness / ((bottom - top) * (2 * POOL + 1))
        for x in range(width):
            columns[x] = powers[top * width + x]
        for j in range(top + 1, bottom):
            for x in range(width):
                columns[x] += powers[j * width + x]
        for j in range(1, POOL + 1):
            columns[-j], columns[width - 1 + j] = columns[0], columns[width - 1]
        for x in range(width):
            total = 0
            for j in range(-POOL, POOL + 1):
                total += columns[x + j]
            gains[x] = 1 / sqrtf(powers[y * width + x] + share * total + <float>1e-36)
        for x in range(width):
            jet, gain = jets + (y * width + x) * JET, f_set(gains[x])
            f_store(jet, f_mul(f_load(jet), gain))
            f_store(jet + 8, f_mul(f_load(jet + 8), gain))
            f_store(jet + 16, f_mul(f_sqrt(f_load(jet + 16)), gain))


cdef inline void filter_patch(
    const float* patch, Py_ssize_t pitch, const float* taps, Py_ssize_t radius, float softness,
    Py_ssize_t height, Py_ssize_t width, float* rows, float* out,
) noexcept nogil:
    """(height, width) jets of a patch that is `radius` larger all round. `rows` is scratch: 16 floats a pixel."""
    cdef const float* column_taps = taps + 16 * (radius + 1)
    cdef const float* pixel
    cdef const float* middle
    cdef float* jet
    cdef f32x8 real, imaginary, real_odd, imaginary_odd, before, after, cosine, sine
    cdef Py_ssize_t x, y, offset, down = 16 * width
    # The filters have zero mean, so taking a level off changes nothing but the rounding: a flat patch gives zeros.
    cdef float level = patch[(height // 2 + radius) * pitch + width // 2 + radius]
    for y in range(height + 2 * radius):
        for x in range(width):
            pixel = patch + y * pitch + x + radius
            real, imaginary = f_mul(f_load(taps), f_set(pixel[0] - level)), f_set(0)
            for offset in range(1, radius + 1):
                before, after = f_set(pixel[-offset]), f_set(pixel[offset])
                real = f_fma(f_load(taps + 16 * offset), f_sub(f_add(before, after), f_set(2 * level)), real)
                imaginary = f_fma(f_load(taps + 16 * offset + 8), f_sub(before, after), imaginary)
            f_store(rows + y * down + 16 * x, real)
            f_store(rows + y * down + 16 * x + 8, imaginary)
    for y in range(height):
        for x in range(width):
            middle, jet = rows + (y + radius) * down + 16 * x, out + (y * width + x) * JET
            real, imaginary = f_mul(f_load(column_taps), f_load(middle)), f_mul(f_load(column_taps), f_load(middle + 8))
            real_odd = imaginary_odd = f_set(0)
            for offset in range(1, radius + 1):
                cosine, sine = f_load_once(column_taps + 16 * offset), f_load_once(column_taps + 16 * offset + 8)
                before, after = f_load_once(middle - offset * down), f_load_once(middle + offset * down)
                real = f_fma(cosine, f_add(before, after), real)
                imaginary_odd = f_fma(sine, f_sub(before, after), imaginary_odd)
                before, after = f_load_once(middle - offset * down + 8), f_load_once(middle + offset * down + 8)
                imaginary = f_fma(cosine, f_add(before, after), imaginary)
                real_odd = f_fnma(sine, f_sub(before, after), real_odd)
            real, imaginary = f_add(real, real_odd), f_add(imaginary, imaginary_odd)
            f_store(jet, real)
            f_store(jet + 8, imaginary)
            f_store(jet + 16, f_fma(real, real, f_mul(imaginary, imaginary)))
    normalise(out, softness, height, width, rows)


cdef inline void correlate(
    const float* jets, Py_ssize_t pitch, const float* template, Py_ssize_t stride, Py_ssize_t height, Py_ssize_t width,
    float* out, Py_ssize_t out_pitch,
) noexcept nogil:
    """A template's (height, width) responses, `stride` jets apart. The width is a multiple of 8."""
    cdef f32x8[8] sums
    cdef f32x8 weights
    cdef const float* source
    cdef Py_ssize_t y, block, row, column, part, j
    for y in range(height):
        for block in range(width // 8):
            for j in range(8):
                sums[j] = f_set(0)
            for row in range(TAPS):
                for column in range(TAPS):
                    source = jets + ((y * stride + row * GAP) * pitch + 8 * block * stride + column * GAP) * JET
                    for part in range(3):
                        weights = f_load_once(template + (row * TAPS + column) * JET + 8 * part)
                        for j in range(8):
                            sums[j] = f_fma(weights, f_load(source + j * stride * JET + 8 * part), sums[j])
            f_transpose(sums)
            weights = f_set(template[TEMPLATE])
            for j in range(8):
                weights = f_add(weights, sums[j])
            f_store(out + y * out_pitch + 8 * block, weights)
