# One landmark's likelihood on a grid, weighed against a Gaussian belief about its position.
#
# The likelihood is floor + sum over cells c of value[c] step^2 N(x; c, step^2 I / 4). As a mixture of Gaussians it
# is smooth, and its product with a Gaussian has closed forms, however narrow that Gaussian is.
from libc.math cimport M_PI, sqrt

from .simd cimport f32x8, f_exp, f_fma, f_from_int, f_load, f_max, f_mul, f_set, i_lanes


ctypedef struct Vector:
    double x, y

ctypedef struct Symmetric:
    double xx, xy, yy

ctypedef struct Grid:
    const float* values  # (side, side), side a multiple of 8
    Py_ssize_t side
    Vector corner
    double step


cdef inline double blur(Grid grid) noexcept nogil:
    """A cell's variance. At half a step, neighbouring cells merge to within 1.5%."""
    return 0.25 * grid.step * grid.step


cdef inline Vector plus(Vector a, Vector b, double times) noexcept nogil:
    return Vector(a.x + times * b.x, a.y + times * b.y)


cdef inline Symmetric add(Symmetric a, Symmetric b, double times) noexcept nogil:
    return Symmetric(a.xx + times * b.xx, a.xy + times * b.xy, a.yy + times * b.yy)


cdef inline Symmetric outer(Vector a) noexcept nogil:
    return Symmetric(a.x * a.x, a.x * a.y, a.y * a.y)


cdef inline Symmetric widen(Symmetric a, double variance) noexcept nogil:
    return Symmetric(a.xx + variance, a.xy, a.yy + variance)


cdef inline double dot(Vector a, Vector b) noexcept nogil:
    return a.x * b.x + a.y * b.y


cdef inline Vector apply(Symmetric a, Vector v) noexcept nogil:
    return Vector(a.xx * v.x + a.xy * v.y, a.xy * v.x + a.yy * v.y)


cdef inline double determinant(Symmetric a) noexcept nogil:
    return a.xx * a.yy - a.xy * a.xy


cdef inline Symmetric invert(Symmetric a) noexcept nogil:
    cdef double scale = 1 / determinant(a)
    return Symmetric(scale * a.yy, -scale * a.xy, scale * a.xx)


cdef inline Symmetric sandwich(Symmetric bread, Symmetric filling) noexcept nogil:
    cdef Vector first = Vector(bread.xx, bread.xy), second = Vector(bread.xy, bread.yy)
    return Symmetric(
        dot(first, apply(filling, first)), dot(first, apply(filling, second)), dot(second, apply(filling, second))
    )


cdef inline f32x8 weigh_cells(Grid grid, Vector mean, Symmetric precision, Py_ssize_t row, Py_ssize_t x) noexcept nogil:
    """Eight cells' values times exp(-d' precision d / 2), where d runs from the mean to the cell."""
    cdef double down = grid.corner.y + row * grid.step - mean.y
    cdef f32x8 across = f_fma(
        f_from_int(i_lanes()), f_set(<float>grid.step), f_set(<float>(grid.corner.x + x * grid.step - mean.x))
    )
    cdef f32x8 exponent = f_fma(
        f_fma(across, f_set(<float>(-0.5 * precision.xx)), f_set(<float>(-precision.xy * down))),
        across, f_set(<float>(-0.5 * precision.yy * down * down)),
    )
    # The lower limit keeps the products out of the denormal range, where arithmetic is slow.
    return f_mul(f_exp(f_max(exponent, f_set(-50))), f_load(grid.values + row * grid.side + x))


cdef inline double cell_scale(Grid grid, Symmetric precision) noexcept nogil:
    """What turns a sum of `weigh_cells` into an integral over a normal density."""
    return grid.step * grid.step * sqrt(determinant(precision)) / (2 * M_PI)


cdef inline Grid grid_of(const float[:, :, ::1] values, const double[:, ::1] frames, Py_ssize_t i) noexcept nogil:
    return Grid(&values[i, 0, 0], values.shape[1], Vector(frames[i, 0], frames[i, 1]), frames[i, 2])
