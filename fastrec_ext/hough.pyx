"""Summing weighted votes into a grid.

The work is bound by memory: votes stream in while cells are hit at random. Short steps keep both kinds of cache miss
under way at all times: the cells of eight votes are worked out and fetched while the eight before them are added.
"""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t

from fastrec_ext.simd cimport i32x8, i_add, i_mul, i_or, i_select_negative, i_set, i_store, i_sub
from fastrec_ext.simd_double cimport (
    d_add, d_fma, d_make, d_mul, d_set, d_sum, f64x4, i_from_doubles, prefetch, prefetch_far,
)

ctypedef fused number:
    double
    float
    int64_t
    int32_t

ctypedef fused weight_t:
    double
    float
    int64_t
    int32_t

cdef enum:
    STEP = 8  # votes
    AHEAD = 512  # votes
    CACHED_CELLS = 1 << 16  # a smaller grid stays in the cache unasked
    MAX_AXES = 32


ctypedef struct Work:
    Py_ssize_t n, d
    Py_ssize_t row_stride, axis_stride, weight_stride  # in values
    const int32_t* shape
    int32_t outside
    double* grid

# The commonest layouts of votes get a build of their own, whose strides are constants.
ctypedef struct Line:
    char unused

ctypedef struct Pairs:
    char unused

ctypedef struct Columns:
    char unused

ctypedef fused layout:
    Line
    Pairs
    Columns
    Work


cdef inline f64x4 four(const number* values, Py_ssize_t stride) noexcept nogil:
    return d_make(<double>values[0], <double>values[stride], <double>values[2 * stride], <double>values[3 * stride])


cdef inline f64x4 times_zero(const number* values, Py_ssize_t stride) noexcept nogil:
    """Zeros if eight values are finite, and otherwise some NaN."""
    return d_fma(four(values, stride), d_set(0), d_mul(four(values + 4 * stride, stride), d_set(0)))


cdef bint add_steps(const number* votes, const weight_t* weights, const Work work, layout* _) noexcept nogil:
    """Add the votes that make whole steps."""
    cdef Py_ssize_t n_steps = work.n // STEP, step, i, j
    cdef Py_ssize_t d = work.d, stride = work.row_stride, axis_stride = work.axis_stride, spacing = work.weight_stride
    cdef const number* axis
    cdef int32_t[2][STEP] cells
    cdef i32x8 flat, signs, places
    cdef f64x4 zeros = d_set(0)
    if layout is Line:
        d, stride = 1, 1
    elif layout is Pairs:
        d, stride, axis_stride = 2, 2, 1
    elif layout is Columns:
        d, stride = 2, 1
    for i in range(2):
        i_store(cells[i], i_set(0))
    for step in range(n_steps + 1):
        if step < n_steps:
            flat = signs = i_set(0)
            for j in range(d):
                axis = votes + j * axis_stride
                # Where a vote's coordinates lie side by side, each axis fetches another part of the step.
                prefetch_far(axis, (AHEAD + j * STEP // 2) * stride * <Py_ssize_t>sizeof(number))
                places = i_from_doubles(four(axis, stride), four(axis + 4 * stride, stride))
                signs = i_or(signs, i_or(places, i_sub(i_set(work.shape[j] - 1), places)))
                flat = i_add(i_mul(flat, i_set(work.shape[j])), places)
            i_store(cells[step & 1], i_select_negative(signs, i_set(work.outside), flat))
            votes += STEP * stride
        if step:
            prefetch_far(weights, AHEAD * spacing * <Py_ssize_t>sizeof(weight_t))
            if spacing == 1:
                zeros = d_add(zeros, times_zero(weights, 1))
            elif spacing or step == 1:
                zeros = d_add(zeros, times_zero(weights, spacing))
            if work.outside > CACHED_CELLS:
                for i in range(STEP):
                    prefetch(work.grid + cells[step & 1][i], 0)
            for i in range(STEP):
                work.grid[cells[~step & 1][i]] += <double>weights[i * spacing]
            weights += STEP * spacing
    return d_sum(zeros) == 0


cdef bint add_votes(const number* coordinates, const weight_t* weights, const Work* work) noexcept nogil:
    cdef double[MAX_AXES][STEP] rest
    cdef double[STEP] rest_weights
    cdef Py_ssize_t first = work.n - work.n % STEP, i, j
    cdef bint finite
    if work.d == 1 and work.row_stride == 1:
        finite = add_steps(coordinates, weights, work[0], <Line*>NULL)
    elif work.d == 2 and work.row_stride == 2 and work.axis_stride == 1:
        finite = add_steps(coordinates, weights, work[0], <Pairs*>NULL)
    elif work.d == 2 and work.row_stride == 1:
        finite = add_steps(coordinates, weights, work[0], <Columns*>NULL)
    else:
        finite = add_steps(coordinates, weights, work[0], <Work*>NULL)
    # The last few are made up to a step with votes outside the grid.
    for i in range(first, first + STEP):
        rest_weights[i - first] = <double>weights[i * work.weight_stride] if i < work.n else 0
        for j in range(work.d):
            rest[j][i - first] = <double>coordinates[i * work.row_stride + j * work.axis_stride] if i < work.n else -1
    cdef Work last = Work(STEP, work.d, 1, STEP, 1, work.shape, work.outside, work.grid)
    return finite and add_steps(&rest[0][0], &rest_weights[0], last, <Work*>NULL)


cdef bint add_weights(const number* coordinates, const void* weights, int kind, const Work* work) noexcept nogil:
    if kind == 0:
        return add_votes(coordinates, <const double*>weights, work)
    if kind == 1:
        return add_votes(coordinates, <const float*>weights, work)
    if kind == 2:
        return add_votes(coordinates, <const int64_t*>weights, work)
    return add_votes(coordinates, <const int32_t*>weights, work)


def accumulate(coordinates, int coordinate_kind, weights, int weight_kind, shape, double[::1] grid):
    """Add aligned (n, d) and (n,) votes to the flat `grid`. It has one more cell than `shape`, for those outside.

    A kind is 0 to 3 for float64, float32, int64 or int32. Returns whether every weight is finite.
    """
    cdef Py_buffer points, values
    cdef int32_t[MAX_AXES] sides
    cdef Work work
    cdef Py_ssize_t j
    cdef bint finite
    for j, side in enumerate(shape):
        sides[j] = side
    work.shape, work.grid, work.outside = sides, &grid[0], grid.shape[0] - 1
    PyObject_GetBuffer(coordinates, &points, PyBUF_STRIDES)
    try:
        PyObject_GetBuffer(weights, &values, PyBUF_STRIDES)
        work.n, work.d, work.weight_stride = points.shape[0], points.shape[1], values.strides[0] // values.itemsize
        work.row_stride, work.axis_stride = points.strides[0] // points.itemsize, points.strides[1] // points.itemsize
        with nogil:
            if coordinate_kind == 0:
                finite = add_weights(<const double*>points.buf, values.buf, weight_kind, &work)
            elif coordinate_kind == 1:
                finite = add_weights(<const float*>points.buf, values.buf, weight_kind, &work)
            elif coordinate_kind == 2:
                finite = add_weights(<const int64_t*>points.buf, values.buf, weight_kind, &work)
            else:
                finite = add_weights(<const int32_t*>points.buf, values.buf, weight_kind, &work)
        PyBuffer_Release(&values)
    finally:
        PyBuffer_Release(&points)
    return finite
