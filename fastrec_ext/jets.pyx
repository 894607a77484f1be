"""Jets and template responses of patches, and the votes of an object's parts for its centre."""

from libc.stdint cimport int32_t

from .jet_filters cimport JET, SPAN, correlate, filter_patch
from .lens cimport Lens, cut_patch, lens_of
from .workspace cimport aligned, floats_of, uncleared, workspace


def transform(const float[:, :, ::1] patches, const float[:, :, :, ::1] taps, float softness, float[:, :, :, ::1] out):
    """Each patch's jets, normalised for contrast.

    `taps` is (2, radius + 1, 2, 8): along rows then columns, by offset, cosine then sine, by filter.
    """
    cdef Py_ssize_t n
    cdef bytearray space = uncleared(16 * patches.shape[1] * out.shape[2])
    cdef float* rows = aligned(space)
    with nogil:
        for n in range(out.shape[0]):
            filter_patch(
                &patches[n, 0, 0], patches.shape[2], &taps[0, 0, 0, 0], taps.shape[1] - 1, softness,
                out.shape[1], out.shape[2], rows, &out[n, 0, 0, 0],
            )


cdef inline void respond_to(
    const float* patch, const float[:, :, :, ::1] taps, float softness, const float* template, Py_ssize_t window,
    float* jets, float* out,
) noexcept nogil:
    """`jets` is scratch, of `response_scratch` floats."""
    cdef Py_ssize_t side = window + SPAN, radius = taps.shape[1] - 1
    cdef float* rows = jets + JET * side * side
    filter_patch(patch, side + 2 * radius, &taps[0, 0, 0, 0], radius, softness, side, side, rows, jets)
    correlate(jets, side, template, 1, window, window, out, window)


cdef inline Py_ssize_t response_scratch(Py_ssize_t window, Py_ssize_t patch_side) noexcept:
    return (window + SPAN) * (16 * patch_side + JET * (window + SPAN))


def respond(
    const float[:, :, ::1] patches, const float[:, :, :, ::1] taps, float softness, const float[:, ::1] templates,
    float[:, :, ::1] out,
):
    """out[n] is the response of templates[n] over the jets of patches[n]. Both are square."""
    cdef Py_ssize_t window = out.shape[1], n
    cdef bytearray space = uncleared(response_scratch(window, patches.shape[1]))
    cdef float* jets = aligned(space)
    with nogil:
        for n in range(out.shape[0]):
            respond_to(&patches[n, 0, 0], taps, softness, &templates[n, 0], window, jets, &out[n, 0, 0])


def read(
    tuple parts, pose, const double[:, :] centres, const float[:, :, :, ::1] taps, float softness,
    const float[:, ::1] templates, float[:, :, ::1] out,
):
    """As `respond`, on the patches that a lens cuts about `centres`, which are in the frame of a Pose."""
    cdef const double[:, :] matrix = pose.matrix
    cdef const double[:] offset = pose.offset
    cdef double x, y
    cdef Lens lens = lens_of(parts)
    cdef Py_ssize_t window = out.shape[1], side = window + SPAN + 2 * (taps.shape[1] - 1), n
    cdef bytearray space = uncleared(side * side + response_scratch(window, side))
    cdef float* patch = aligned(space)
    with nogil:
        for n in range(out.shape[0]):
            x = matrix[0, 0] * centres[n, 0] + matrix[0, 1] * centres[n, 1] + offset[0]
            y = matrix[1, 0] * centres[n, 0] + matrix[1, 1] * centres[n, 1] + offset[1]
            cut_patch(lens, x, y, side, side, patch)
            respond_to(patch, taps, softness, &templates[n, 0], window, patch + side * side, &out[n, 0, 0])


def vote(
    tuple parts, double centre_x, double centre_y, const float[:, :, :, ::1] taps, float softness,
    const float[:, :, ::1] templates, const int32_t[:, :, ::1] offsets, const float[::1] ceilings, float slip,
    float[:, :, ::1] out,
):
    """out[pose, y, x] sums, over the parts, the best response within one cell of (x, y) + offsets[pose, part].

    Cells are two pixels of the patch that a lens cuts about the centre. A response is held between 0 and the part's
    ceiling, and loses the share `slip` for each step aside in x or y. The width of `out` is a multiple of 8.
    """
    cdef Py_ssize_t height = out.shape[1], width = out.shape[2], pitch = width + 2, pose, part, x, y, right, down
    cdef bytearray space = workspace(2 * (height + 2) * pitch)
    cdef float* responses = floats_of(space) + pitch + 1  # each has a border of zeros
    cdef float* pooled = responses + (height + 2) * pitch
    cdef float* line
    cdef float* total
    cdef float kept = 1 - slip, ceiling
    cdef Lens lens = lens_of(parts)
    cdef Py_ssize_t radius = taps.shape[1] - 1, jet_rows = 2 * height + SPAN, jet_columns = 2 * width + SPAN
    cdef Py_ssize_t rows = jet_rows + 2 * radius, columns = jet_columns + 2 * radius
    cdef bytearray room = uncleared(jet_columns * (JET * jet_rows + 16 * rows) + rows * columns)
    cdef float* jets = aligned(room)
    cdef float* filtered = jets + JET * jet_rows * jet_columns
    cdef float* patch = filtered + 16 * rows * jet_columns
    with nogil:
        cut_patch(lens, centre_x, centre_y, rows, columns, patch)
        filter_patch(patch, columns, &taps[0, 0, 0, 0], radius, softness, jet_rows, jet_columns, filtered, jets)
        for pose in range(out.shape[0]):
            out[pose, :, :] = 0
            for part in range(templates.shape[1]):
                correlate(jets, jet_columns, &templates[pose, part, 0], 2, height, width, responses, pitch)
                ceiling, right, down = ceilings[part], offsets[pose, part, 0], offsets[pose, part, 1]
                for y in range(height):
                    line = responses + y * pitch
                    for x in range(width):
                        pooled[y * pitch + x] = min(
                            max(line[x], kept * max(line[x - 1], line[x + 1]), <float>0), ceiling
                        )
                for y in range(max(0, -down), min(height, height - down)):
                    line, total = pooled + (y + down) * pitch, &out[pose, y, 0]
                    for x in range(max(0, -right), min(width, width - right)):
                        total[x] += max(line[x + right], kept * max(line[x + right - pitch], line[x + right + pitch]))


def highest(const float[:, :, :] votes):
    """For each pose, its greatest vote and the row and column where that first occurs."""
    cdef Py_ssize_t pose, x, y, row, column
    cdef list peaks = []
    cdef float most
    for pose in range(votes.shape[0]):
        most, row, column = votes[pose, 0, 0], 0, 0
        for y in range(votes.shape[1]):
            for x in range(votes.shape[2]):
                if votes[pose, y, x] > most:
                    most, row, column = votes[pose, y, x], y, x
        peaks.append((most, row, column))
    return peaks
