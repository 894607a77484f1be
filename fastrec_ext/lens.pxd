# Cutting a patch of any size and heading from a grey plane.
from libc.stdint cimport int32_t

from .simd cimport (
    f32x8, f_floor, f_fma, f_from_int, f_gather, f_max, f_min, f_set, f_store, f_sub, i32x8, i_add, i_from_float,
    i_lanes, i_mul, i_set,
)
from .warp cimport between


ctypedef struct Lens:
    # The plane is the image from the origin on, scaled by `shrink`. xx to yy are a patch's steps, in the plane.
    const float* plane
    int32_t width, height
    double shrink, origin_x, origin_y, xx, xy, yx, yy


cdef inline Lens lens_of(tuple parts):
    """From what `Octaves.lens` returned, which the caller must hold on to."""
    cdef const float[:, ::1] plane
    cdef double shrink, origin_x, origin_y, xx, xy, yx, yy
    plane, shrink, (origin_x, origin_y), (xx, xy, yx, yy) = parts
    return Lens(
        &plane[0, 0], plane.shape[1], plane.shape[0], shrink, origin_x, origin_y,
        xx * shrink, xy * shrink, yx * shrink, yy * shrink,
    )


cdef inline void cut_patch(
    Lens lens, double centre_x, double centre_y, Py_ssize_t rows, Py_ssize_t columns, float* out
) noexcept nogil:
    """out[j, i] is the image at centre + steps @ (i - columns // 2, j - rows // 2), bilinear.

    The plane's edges repeat. `columns` is a multiple of 8.
    """
    cdef const float* above = lens.plane
    cdef const float* below = above + (lens.width if lens.height > 1 else 0)
    cdef Py_ssize_t right = lens.width > 1, j, down, block
    cdef f32x8 i, x, y, left, top
    cdef i32x8 index
    centre_x = (centre_x - lens.origin_x + 0.5) * lens.shrink - 0.5
    centre_y = (centre_y - lens.origin_y + 0.5) * lens.shrink - 0.5
    for j in range(rows):
        down = j - rows // 2
        for block in range(columns // 8):
            i = f_from_int(i_add(i_lanes(), i_set(8 * block - columns // 2)))
            x = f_fma(i, f_set(<float>lens.xx), f_set(<float>(centre_x + down * lens.xy)))
            y = f_fma(i, f_set(<float>lens.yx), f_set(<float>(centre_y + down * lens.yy)))
            x = f_min(f_max(x, f_set(0)), f_set(lens.width - 1))
            y = f_min(f_max(y, f_set(0)), f_set(lens.height - 1))
            left = f_min(f_floor(x), f_set(max(lens.width - 2, 0)))
            top = f_min(f_floor(y), f_set(max(lens.height - 2, 0)))
            index = i_add(i_mul(i_from_float(top), i_set(lens.width)), i_from_float(left))
            x = f_sub(x, left)
            f_store(out + j * columns + 8 * block, between(
                between(f_gather(above, index), f_gather(above + right, index), x),
                between(f_gather(below, index), f_gather(below + right, index), x),
                f_sub(y, top),
            ))
