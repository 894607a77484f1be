"""Python's way in to cell_grid.pxd."""

from libc.stdint cimport int64_t, uint8_t, uint16_t

from .cell_grid cimport Describer, Pyramid, describe_grid, describer, pyramid_of
from .workspace cimport floats_of, workspace


def describe(
    const uint16_t[::1] values, const int64_t[:, ::1] table, double first_step, const double[:, ::1] frames, int cell,
    uint8_t[:, :, :, ::1] out,
):
    """Fill out[n] with the cells of frames[n], each `cell` samples wide."""
    cdef Pyramid pyramid = pyramid_of(values, table, first_step)
    cdef Describer shape = describer(out.shape[1], out.shape[3], cell)
    cdef bytearray space = workspace(shape.size)
    cdef float* floats = floats_of(space)
    cdef Py_ssize_t n
    with nogil:
        for n in range(frames.shape[0]):
            describe_grid(shape, pyramid, &frames[n, 0], 0, 0, floats, &out[n, 0, 0, 0], out.shape[3])
