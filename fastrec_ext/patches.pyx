"""A grey pyramid in octaves, and patches cut from it at any size and heading."""

from libc.stdint cimport int32_t, uint8_t, uint16_t

from .simd cimport (
    f32x8, f_floor, f_fma, f_from_int, f_gather, f_max, f_min, f_set, f_store, f_sub, i32x8, i_add, i_from_float,
    i_lanes, i_mul, i_set,
)
from .workspace cimport floats_of, workspace

ctypedef fused pixel_t:
    uint8_t
    uint16_t
    float


def to_grey(const pixel_t[:, ::1] rows, const float[::1] weights, float[:, ::1] out):
    """The weighted sum of each pixel's one or three interleaved bands."""
    cdef Py_ssize_t width = out.shape[1], x, y
    cdef const pixel_t* row
    cdef float* grey
    cdef float red = weights[0], green = weights[1], blue = weights[2]
    with nogil:
        for y in range(out.shape[0]):
            row, grey = &rows[y, 0], &out[y, 0]
            if rows.shape[1] == width:
                for x in range(width):
                    grey[x] = row[x]
            else:
                for x in range(width):
                    grey[x] = red * row[3 * x] + green * row[3 * x + 1] + blue * row[3 * x + 2]


def halve(const float[:, ::1] plane, Py_ssize_t first, float[:, ::1] out):
    """Rows of the next octave, from `first` on: the filter (1, 3, 3, 1) / 8 both ways, with the edges repeated."""
    cdef Py_ssize_t width = plane.shape[1], last = plane.shape[0] - 1, x, y, top
    cdef bytearray space = workspace(width + 3)
    cdef float* line = floats_of(space)
    cdef const float* rows[4]
    cdef float* halved
    cdef float three = 3, scale = 1.0 / 64
    with nogil:
        for y in range(out.shape[0]):
            top, halved = 2 * (first + y) - 1, &out[y, 0]
            for x in range(4):
                rows[x] = &plane[min(max(top + x, 0), last), 0]
            for x in range(width):
                line[x + 1] = rows[0][x] + rows[3][x] + three * (rows[1][x] + rows[2][x])
            line[0], line[width + 1], line[width + 2] = line[1], line[width], line[width]
            for x in range(out.shape[1]):
                halved[x] = scale * (line[2 * x] + line[2 * x + 3] + three * (line[2 * x + 1] + line[2 * x + 2]))


cdef inline f32x8 blend(f32x8 a, f32x8 b, f32x8 share) noexcept nogil:
    return f_fma(f_sub(b, a), share, a)


def cut(
    const float[:, ::1] plane, double shrink, double origin_x, double origin_y,
    const double[:, :] centres, const double[:, :] steps, float[:, :, ::1] out,
):
    """out[n, j, i] is the image at centres[n] + steps @ (i - columns // 2, j - rows // 2), bilinear.

    The plane is the image from the origin on, scaled by `shrink`. Its edges repeat. `columns` is a multiple of 8.
    """
    cdef int32_t width = plane.shape[1], height = plane.shape[0]
    cdef const float* above = &plane[0, 0]
    cdef const float* below = above + (width if height > 1 else 0)
    cdef Py_ssize_t right = width > 1, n, j, down, block
    cdef f32x8 i, x, y, left, top
    cdef i32x8 index
    cdef double xx = steps[0, 0] * shrink, xy = steps[0, 1] * shrink
    cdef double yx = steps[1, 0] * shrink, yy = steps[1, 1] * shrink
    cdef double centre_x, centre_y
    with nogil:
        for n in range(out.shape[0]):
            centre_x = (centres[n, 0] - origin_x + 0.5) * shrink - 0.5
            centre_y = (centres[n, 1] - origin_y + 0.5) * shrink - 0.5
            for j in range(out.shape[1]):
                down = j - out.shape[1] // 2
                for block in range(out.shape[2] // 8):
                    i = f_from_int(i_add(i_lanes(), i_set(8 * block - out.shape[2] // 2)))
                    x = f_fma(i, f_set(<float>xx), f_set(<float>(centre_x + down * xy)))
                    y = f_fma(i, f_set(<float>yx), f_set(<float>(centre_y + down * yy)))
                    x = f_min(f_max(x, f_set(0)), f_set(width - 1))
                    y = f_min(f_max(y, f_set(0)), f_set(height - 1))
                    left = f_min(f_floor(x), f_set(max(width - 2, 0)))
                    top = f_min(f_floor(y), f_set(max(height - 2, 0)))
                    index = i_add(i_mul(i_from_float(top), i_set(width)), i_from_float(left))
                    x = f_sub(x, left)
                    f_store(&out[n, j, 8 * block], blend(
                        blend(f_gather(above, index), f_gather(above + right, index), x),
                        blend(f_gather(below, index), f_gather(below + right, index), x),
                        f_sub(y, top),
                    ))
