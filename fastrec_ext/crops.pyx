"""Small pictures of single objects: resizing, sampling on a bent grid, and standardising."""

from libc.math cimport fabs, sqrt

from .pixels cimport pixel_t
from .workspace cimport floats_of, workspace


cdef enum:
    GAP = 3  # blocks of pixels are averaged first, so far as that leaves this many blocks to an output pixel


ctypedef struct Taps:
    Py_ssize_t first, count


cdef inline Py_ssize_t most_taps(Py_ssize_t n, Py_ssize_t m) noexcept nogil:
    return 3 * (n // m) + 6


cdef Taps weigh(Py_ssize_t i, Py_ssize_t n, Py_ssize_t m, double* weights) noexcept nogil:
    """The pixels, of n, that make pixel i of m, and their weights: a triangle over blocks."""
    cdef Py_ssize_t block = max(n // (GAP * m), 1), j, p, stop
    cdef double scale = <double>n / block / m, reach = max(scale, 1.0), centre = (i + 0.5) * scale, total = 0, weight
    cdef Py_ssize_t low = max(<Py_ssize_t>(centre - reach + 0.5), 0)
    cdef Py_ssize_t high = min(<Py_ssize_t>(centre + reach + 0.5), (n + block - 1) // block)
    for j in range(low, high):
        weight, stop = max(1 - fabs(j + 0.5 - centre) / reach, 0.0), min((j + 1) * block, n)
        total += weight
        for p in range(j * block, stop):
            weights[p - low * block] = weight / (stop - j * block)
    cdef Taps taps = Taps(low * block, min(high * block, n) - low * block)
    for p in range(taps.count):
        weights[p] /= total
    return taps


def resize(const pixel_t[:, ::1] rows, Py_ssize_t bands, const float[::1] luma, float[:, :, ::1] out):
    """Resize rows of interleaved bands, as Pillow's BILINEAR with `reducing_gap=3` does. `luma` mixes three to one.

    Sums are in double precision, so that a flat picture stays exactly flat.
    """
    cdef Py_ssize_t n = rows.shape[1], width = n // bands, columns = out.shape[1], kept = out.shape[2], x, y, t, b
    cdef Py_ssize_t pitch = most_taps(width, columns)
    cdef bytearray space = workspace(2 * (n + columns * (pitch + 2) + most_taps(rows.shape[0], out.shape[0])))
    cdef double* line = <double*>floats_of(space)
    cdef Taps* spans = <Taps*>(line + n)
    cdef double* across = line + n + 2 * columns
    cdef double* down = across + columns * pitch
    cdef const pixel_t* row
    cdef double total, weight
    cdef Taps taps
    with nogil:
        for x in range(columns):
            spans[x] = weigh(x, width, columns, across + x * pitch)
        for y in range(out.shape[0]):
            taps = weigh(y, rows.shape[0], out.shape[0], down)
            for x in range(n):
                line[x] = 0
            for t in range(taps.count):
                row, weight = &rows[taps.first + t, 0], down[t]
                for x in range(n):
                    line[x] += weight * row[x]
            if kept < bands:
                for x in range(width):
                    line[x] = luma[0] * line[3 * x] + luma[1] * line[3 * x + 1] + luma[2] * line[3 * x + 2]
            for x in range(columns):
                for b in range(kept):
                    total = 0
                    for t in range(spans[x].count):
                        total += across[x * pitch + t] * line[(spans[x].first + t) * kept + b]
                    out[y, x, b] = <float>total


def sample(const float[:, :, ::1] picture, across, down, const double[:, :, :] bends, float[:, :, ::1] out):
    """Fill a square with the picture, bilinear, whose edges repeat.

    With u and v from -1/2 to 1/2 over the square, x is (x0 + xu u + xv v + bends[0]) * zoom - 1/2, where `across` is
    (x0, xu, xv, zoom). `down` is the same for y. `bends` may be None.
    """
    cdef double[4] a = across, d = down
    cdef Py_ssize_t side = out.shape[0], bands = out.shape[2], i, j, b, left, top, right, below
    cdef bint bent = bends is not None
    cdef double u, v
    cdef float x, y, upper, lower
    cdef const float* pixel
    with nogil:
        for j in range(side):
            for i in range(side):
                u, v = (i + 0.5) / side - 0.5, (j + 0.5) / side - 0.5
                x = within((a[0] + a[1] * u + a[2] * v + (bends[0, j, i] if bent else 0)) * a[3], picture.shape[1])
                y = within((d[0] + d[1] * u + d[2] * v + (bends[1, j, i] if bent else 0)) * d[3], picture.shape[0])
                left, top = <Py_ssize_t>x, <Py_ssize_t>y
                x, y = x - left, y - top
                right, below = bands * (x > 0), bands * picture.shape[1] * (y > 0)
                for b in range(bands):
                    pixel = &picture[top, left, b]
                    upper = pixel[0] + x * (pixel[right] - pixel[0])
                    lower = pixel[below] + x * (pixel[below + right] - pixel[below])
                    out[j, i, b] = upper + y * (lower - upper)


cdef inline float within(double place, Py_ssize_t length) noexcept nogil:
    """From a place on pixel edges to one among the pixels' centres. NaN ends up inside too."""
    return <float>min(place - 0.5, <double>(length - 1)) if place > 0.5 else 0


def standardise(float[::1] values, double noise):
    """To mean 0 and standard deviation 1, in place, or to zeros if that is under `noise` times the largest value."""
    cdef Py_ssize_t n = values.shape[0], i
    cdef double mean = 0, square = 0, largest = 0
    for i in range(n):
        mean += values[i]
        largest = max(largest, fabs(values[i]))
    mean /= n
    for i in range(n):
        square += (values[i] - mean) * (values[i] - mean)
    cdef double spread = sqrt(square / n), gain = 1 / spread if spread > noise * largest else 0
    for i in range(n):
        values[i] = <float>((values[i] - mean) * gain)
