"""Summing weighted votes into a grid.

The work is bound by memory: votes stream in while cells are hit at random. So a block's cells are first worked out
with vector code, which leaves a loop so short that many of its cache misses overlap, and that loop fetches the votes
that come next.
"""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t, uint32_t

from fastrec_ext.simd_double cimport d_fma, d_load, d_set, d_store_int, d_sum, d_within_or, f64x4, prefetch

ctypedef fused number:
    double
    float
    int64_t
    int32_t

cdef enum:
    BLOCK = 128  # votes
    AHEAD = 512  # votes
    MAX_AXES = 32


ctypedef struct Source:
    # Values of any supported type and strides, read a block at a time.
    const char* data
    Py_ssize_t row_stride, axis_stride, d
    char kind  # 0 to 3, in the order of `number`


cdef inline void widen(const number* data, const Source* source, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t rows = source.row_stride // <Py_ssize_t>sizeof(number), d = source.d, i, j
    cdef Py_ssize_t axes = source.axis_stride // <Py_ssize_t>sizeof(number)
    if rows == d and axes == 1:
        for i in range(n * d):
            out[i] = <double>data[i]
        return
    for j in range(d):
        for i in range(n):
            out[i * d + j] = <double>data[i * rows + j * axes]


cdef inline const double* read_block(const Source* source, Py_ssize_t first, Py_ssize_t n, double* room) noexcept nogil:
    """A whole block of C-ordered doubles: in place if they are stored so, and otherwise in `room`, padded with -1."""
    cdef const char* data = source.data + first * source.row_stride
    cdef Py_ssize_t i
    if source.kind == 0:
        if n == BLOCK and source.row_stride == 8 * source.d and source.axis_stride == 8:
            return <const double*>data
        widen(<const double*>data, source, n, room)
    elif source.kind == 1:
        widen(<const float*>data, source, n, room)
    elif source.kind == 2:
        widen(<const int64_t*>data, source, n, room)
    else:
        widen(<const int32_t*>data, source, n, room)
    for i in range(n * source.d, BLOCK * source.d):
        room[i] = -1
    return room


cdef inline void find_cells(
    const int32_t* places, const int32_t* shape, Py_ssize_t d, int32_t outside, int32_t* cells
) noexcept nogil:
    """The flat index of each vote's d `places`, or `outside` if one of them is negative."""
    cdef Py_ssize_t i, j
    cdef uint32_t cell  # it may wrap round for a vote outside
    cdef int32_t signs
    for i in range(BLOCK):
        cell, signs = places[i * d], places[i * d]
        for j in range(1, d):
            cell = cell * shape[j] + places[i * d + j]
            signs |= places[i * d + j]
        cells[i] = outside if signs < 0 else <int32_t>cell


cdef bint add_votes(
    const Source* coordinates, const Source* weights, Py_ssize_t n, const int32_t* shape, double* grid, int32_t outside
) noexcept nogil:
    cdef Py_ssize_t d = coordinates.d, block, first, i, j
    cdef double[BLOCK * MAX_AXES] room
    cdef double[BLOCK * MAX_AXES] limits
    cdef int32_t[BLOCK * MAX_AXES] places
    cdef double[BLOCK] weight_room
    cdef int32_t[BLOCK] cells
    cdef const double* values
    cdef const char* row
    cdef f64x4 zeros = d_set(0)  # until a weight is not finite, when 0 * weight is NaN
    cdef Py_ssize_t row_stride = coordinates.row_stride, weight_stride = weights.row_stride
    cdef Py_ssize_t last_axis = (d - 1) * coordinates.axis_stride
    for i in range(BLOCK * d):
        limits[i] = shape[i % d]
    for block in range((n + BLOCK - 1) // BLOCK):
        first = block * BLOCK
        values = read_block(coordinates, first, min(n - first, <Py_ssize_t>BLOCK), room)
        for i in range(0, BLOCK * d, 4):
            d_store_int(places + i, d_within_or(d_load(values + i), d_load(limits + i), d_set(-1)))
        # With a constant number of axes, the compiler unrolls and vectorises.
        if d == 1:
            find_cells(places, shape, 1, outside, cells)
        elif d == 2:
            find_cells(places, shape, 2, outside, cells)
        elif d == 3:
            find_cells(places, shape, 3, outside, cells)
        else:
            find_cells(places, shape, d, outside, cells)
        values = read_block(weights, first, min(n - first, <Py_ssize_t>BLOCK), weight_room)
        row = coordinates.data + first * row_stride
        for i in range(0, BLOCK, 4):
            prefetch(row, (i + AHEAD) * row_stride)
            prefetch(row, (i + AHEAD + 2) * row_stride + last_axis)
            prefetch(weights.data, (first + i + AHEAD) * weight_stride)
            for j in range(i, i + 4):
                grid[cells[j]] += values[j]
            zeros = d_fma(d_load(values + i), d_set(0), zeros)
    return d_sum(zeros) == 0


def accumulate(coordinates, int coordinate_kind, weights, int weight_kind, shape, double[::1] grid):
    """Add aligned (n, d) and (n,) votes to the flat `grid`. It has one more cell than `shape`, for those outside.

    A kind is 0 to 3 for float64, float32, int64 or int32. Returns whether every weight is finite.
    """
    cdef int32_t[MAX_AXES] sides
    cdef Py_buffer points, values
    cdef Source first, second
    cdef Py_ssize_t j
    cdef bint finite
    for j, side in enumerate(shape):
        sides[j] = side
    PyObject_GetBuffer(coordinates, &points, PyBUF_STRIDES)
    try:
        PyObject_GetBuffer(weights, &values, PyBUF_STRIDES)
        first = Source(<char*>points.buf, points.strides[0], points.strides[1], points.shape[1], coordinate_kind)
        second = Source(<char*>values.buf, values.strides[0], values.itemsize, 1, weight_kind)
        with nogil:
            finite = add_votes(&first, &second, points.shape[0], sides, &grid[0], grid.shape[0] - 1)
        PyBuffer_Release(&values)
    finally:
        PyBuffer_Release(&points)
    return finite
