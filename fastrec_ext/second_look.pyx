"""The arithmetic of fastrec.detection.verification: components, similarities, verdicts and corrected boxes.

An image has a few dozen windows, and BLAS would spend longer arranging the matrices than multiplying by them.
Here they come arranged, with their columns padded by zeros to a multiple of PANEL.
"""

from libc.math cimport exp
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from .simd cimport f32x8, f_exp, f_fma, f_load, f_load_once, f_max, f_min, f_set, f_store, f_sub, f_sum
from .workspace cimport floats_of, workspace

cdef enum:
    VECTORS = 5  # two rows of so many sums fill the registers
    PANEL = 8 * VECTORS
    BATCH = 16  # windows that go through one part's matrix together, while it is in the cache


ctypedef struct Rows:
    # Rows `stride` apart, each made of `runs` runs of `length` floats that start `gap` apart.
    const float* first
    Py_ssize_t stride, runs, length, gap


cdef inline void multiply(
    Rows rows, Py_ssize_t n, const float* matrix, Py_ssize_t width, float* out
) noexcept nogil:
    """out = (rows, 1) @ matrix, whose last row is thus a bias. An odd `n` is rounded up."""
    cdef f32x8[VECTORS] upper, lower
    cdef f32x8 weights, above, below
    cdef const float* line
    cdef const float* values
    cdef Py_ssize_t panel, pair, run, i, v
    for panel in range(width // PANEL):
        for pair in range((n + 1) // 2):
            line = matrix + PANEL * panel
            for v in range(VECTORS):
                upper[v] = lower[v] = f_load(line + rows.runs * rows.length * width + 8 * v)
            for run in range(rows.runs):
                values = rows.first + 2 * pair * rows.stride + run * rows.gap
                for i in range(rows.length):
                    above, below = f_set(values[i]), f_set(values[rows.stride + i])
                    for v in range(VECTORS):
                        weights = f_load_once(line + 8 * v)
                        upper[v], lower[v] = f_fma(above, weights, upper[v]), f_fma(below, weights, lower[v])
                    line += width
            for v in range(VECTORS):
                f_store(out + 2 * pair * width + PANEL * panel + 8 * v, upper[v])
                f_store(out + (2 * pair + 1) * width + PANEL * panel + 8 * v, lower[v])


cdef inline float dot(const float* a, const float* b, Py_ssize_t n) noexcept nogil:
    cdef f32x8 sums = f_set(0)
    cdef Py_ssize_t i
    for i in range(n // 8):
        sums = f_fma(f_load(a + 8 * i), f_load(b + 8 * i), sums)
    cdef float total = f_sum(sums)
    for i in range(n - n % 8, n):
        total += a[i] * b[i]
    return total


def project(
    const uint8_t[:, :, ::1] cells, const int64_t[::1] starts, const float[:, :, ::1] matrices, Py_ssize_t length,
    float[:, :, ::1] out,
):
    """out[i, p] = (the bytes of part p of window i, 1) @ matrices[p].

    A window is lines of bytes. A part begins at its byte starts[p], and has `length` bytes of each of its lines.
    """
    cdef Py_ssize_t size = cells.shape[1] * cells.shape[2], width = matrices.shape[2], batch, n, p, i
    cdef bytearray space = workspace(BATCH * (size + width))
    cdef float* values = floats_of(space)
    cdef float* products = values + BATCH * size
    cdef Rows rows = Rows(NULL, size, (matrices.shape[1] - 1) // length, length, cells.shape[2])
    cdef const uint8_t* source
    with nogil:
        for batch in range((out.shape[0] + BATCH - 1) // BATCH):
            n, source = min(BATCH, out.shape[0] - batch * BATCH), &cells[batch * BATCH, 0, 0]
            for i in range(n * size):
                values[i] = source[i]
            for p in range(out.shape[1]):
                rows.first = values + starts[p]
                multiply(rows, n, &matrices[p, 0, 0], width, products)
                for i in range(n):
                    memcpy(&out[batch * BATCH + i, p, 0], products + i * width, out.shape[2] * sizeof(float))


def compare(const float[:, :, ::1] z, const float[:, :, ::1] matrices, float[:, :, ::1] out):
    """out[i, p] = exp((z[i, p], 1) @ matrices[p] - |z[i, p]|**2).

    The exponent is held within -20 to 0: smaller values would end as denormals in later sums, which is slow.
    """
    cdef Py_ssize_t k = z.shape[2], width = matrices.shape[2], batch, n, p, i, block
    cdef bytearray space = workspace(BATCH * (k + width))
    cdef float* values = floats_of(space)
    cdef float* products = values + BATCH * k
    cdef float* line
    cdef f32x8 square, exponent
    with nogil:
        for batch in range((z.shape[0] + BATCH - 1) // BATCH):
            n = min(BATCH, z.shape[0] - batch * BATCH)
            for p in range(z.shape[1]):
                for i in range(n):
                    memcpy(values + i * k, &z[batch * BATCH + i, p, 0], k * sizeof(float))
                multiply(Rows(values, k, 1, k, 0), n, &matrices[p, 0, 0], width, products)
                for i in range(n):
                    line, square = products + i * width, f_set(dot(values + i * k, values + i * k, k))
                    for block in range(width // 8):
                        exponent = f_sub(f_load(line + 8 * block), square)
                        f_store(line + 8 * block, f_exp(f_min(f_max(exponent, f_set(-20)), f_set(0))))
                    memcpy(&out[batch * BATCH + i, p, 0], line, out.shape[2] * sizeof(float))


def judge(
    const float[:, ::1] similarities, const float[:, ::1] coefficients, const int64_t[:] classes,
    const double[:] facings, double step, double limit, double[:, ::1] boxes, double[::1] verdicts,
):
    """Give each box its class's verdict, and correct it in place.

    Rows of `coefficients` are the classes, then the moves in x, y, log width and log height. A move is held within
    `limit` either way, and the share `step` of it is made. A facing of -1 is a window that was flipped.
    """
    cdef Py_ssize_t m = similarities.shape[1], first = coefficients.shape[0] - 4, i, j
    cdef double[4] moves
    cdef double extent, middle
    with nogil:
        for i in range(boxes.shape[0]):
            verdicts[i] = dot(&similarities[i, 0], &coefficients[classes[i], 0], m)
            for j in range(4):
                moves[j] = step * min(max(dot(&similarities[i, 0], &coefficients[first + j, 0], m), -limit), limit)
            moves[0] *= facings[i]
            for j in range(2):
                extent = boxes[i, j + 2] - boxes[i, j]
                middle = boxes[i, j] + (0.5 + moves[j]) * extent
                extent *= exp(moves[j + 2])
                boxes[i, j], boxes[i, j + 2] = middle - extent / 2, middle + extent / 2
