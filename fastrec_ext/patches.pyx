"""A grey pyramid in octaves, and patches cut from it at any size and heading."""

from .lens cimport Lens, cut_patch, lens_of
from .pixels cimport pixel_t
from .workspace cimport floats_of, workspace

cdef enum:
    WORTH_THE_GIL = 20_000  # fewer pixels are done sooner than the GIL could be handed over and taken back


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


cdef void halve_rows(const float[:, ::1] plane, Py_ssize_t first, float[:, ::1] out, float* line) noexcept nogil:
    cdef Py_ssize_t width = plane.shape[1], last = plane.shape[0] - 1, x, y, top
    cdef const float* rows[4]
    cdef float* halved
    cdef float three = 3, scale = 1.0 / 64
    for y in range(out.shape[0]):
        top, halved = 2 * (first + y) - 1, &out[y, 0]
        for x in range(4):
            rows[x] = &plane[min(max(top + x, 0), last), 0]
        for x in range(width):
            line[x + 1] = rows[0][x] + rows[3][x] + three * (rows[1][x] + rows[2][x])
        line[0], line[width + 1], line[width + 2] = line[1], line[width], line[width]
        for x in range(out.shape[1]):
            halved[x] = scale * (line[2 * x] + line[2 * x + 3] + three * (line[2 * x + 1] + line[2 * x + 2]))


def halve(const float[:, ::1] plane, Py_ssize_t first, float[:, ::1] out):
    """Rows of the next octave, from `first` on: the filter (1, 3, 3, 1) / 8 both ways, with the edges repeated."""
    cdef bytearray space = workspace(plane.shape[1] + 3)
    cdef float* line = floats_of(space)
    if out.shape[0] * out.shape[1] < WORTH_THE_GIL:
        halve_rows(plane, first, out, line)
    else:
        with nogil:
            halve_rows(plane, first, out, line)


def cut(tuple parts, const double[:, :] centres, float[:, :, :] out):
    """out[n] is the patch about centres[n], through a lens. Each patch is C-ordered."""
    cdef Lens lens = lens_of(parts)
    cdef Py_ssize_t n
    with nogil:
        for n in range(out.shape[0]):
            cut_patch(lens, centres[n, 0], centres[n, 1], out.shape[1], out.shape[2], &out[n, 0, 0])
