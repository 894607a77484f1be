"""Python's way in to particle_weights.pxd.

A step on 1,000 particles takes two microseconds, and six typed memoryviews would add a third. So arrays come as plain
buffers here, and are checked and allocated here too.
"""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, NAN, log
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport strcmp

from fastrec_ext.hashing cimport uniform
from fastrec_ext.particle_weights cimport (
    WeightSummary,
    exponentiate,
    normalise_from_peak,
    resample_multinomial,
    resample_residual,
    resample_stratified,
    resample_systematic,
)
from fastrec_ext.simd_double cimport d_add, d_largest, d_load, d_max, d_min, d_set, d_smallest, d_store, d_sum, f64x4

from numpy import dtype, empty, ndarray

cdef object INDEX = dtype("int64")


# In the order of fastrec.smc.METHODS.
cdef enum:
    SYSTEMATIC
    STRATIFIED
    RESIDUAL
    MULTINOMIAL


cdef Py_ssize_t usable_length(values, Py_ssize_t most, const double** data) except -1:
    """The length and memory of an array that these kernels can read as it is. Anything else has length 0."""
    cdef Py_buffer view
    if type(values) is not ndarray:
        return 0
    PyObject_GetBuffer(values, &view, PyBUF_RECORDS_RO)
    cdef bint doubles = view.ndim == 1 and strcmp(view.format, "d") == 0
    cdef Py_ssize_t length = view.shape[0] if doubles and view.strides[0] == 8 and <uintptr_t>view.buf % 8 == 0 else 0
    data[0] = <const double*>view.buf
    PyBuffer_Release(&view)
    return length if length <= most else 0


cdef void* data_of(array) except? NULL:
    """The memory of a NumPy array, which stays put for as long as the caller holds the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    PyBuffer_Release(&view)
    return view.buf


cdef WeightSummary update(
    const double* before, const double* log_likelihood, Py_ssize_t n, double* after, double* weights
) noexcept nogil:
    """As `normalise` on before + log_likelihood, with `log_total` taken relative to the total of `before`."""
    cdef f64x4 old_peaks = d_set(-INFINITY), new_peaks = old_peaks, joint
    cdef Py_ssize_t whole = n - n % 4, i
    for i in range(0, whole, 4):
        joint = d_add(d_load(before + i), d_load(log_likelihood + i))
        old_peaks, new_peaks = d_max(d_load(before + i), old_peaks), d_max(joint, new_peaks)
        d_store(after + i, joint)
    cdef double old_peak = d_largest(old_peaks), new_peak = d_largest(new_peaks)
    for i in range(whole, n):
        after[i] = before[i] + log_likelihood[i]
        old_peak, new_peak = max(old_peak, before[i]), max(new_peak, after[i])
    cdef double old_total = exponentiate(before, n, old_peak, NULL, NULL)
    cdef WeightSummary summary = normalise_from_peak(after, weights, n, new_peak)
    summary.log_total -= old_peak + log(old_total)
    return summary


def reweight(before, log_likelihood, Py_ssize_t most):
    """The fields of fastrec.smc.Weights, or None unless both arrays are usable and of one length, up to `most`."""
    cdef const double* old = NULL
    cdef const double* change = NULL
    cdef Py_ssize_t n = usable_length(before, most, &old)
    if n == 0 or usable_length(log_likelihood, most, &change) != n:
        return None
    both = empty((2, n))  # malloc keeps one block for the next call, but would return two to the system
    cdef double* weights = <double*>data_of(both)
    cdef WeightSummary summary
    with nogil:
        summary = update(old, change, n, weights + n, weights)
    return both[0], both[1], summary.ess, summary.log_total


cdef double checked_sum(const double* weights, Py_ssize_t n) noexcept nogil:
    """The sum, or NaN if a weight is negative."""
    cdef f64x4 even = d_set(0), odd = even, least = even
    cdef Py_ssize_t whole = n - n % 8, i
    for i in range(0, whole, 8):
        even = d_add(even, d_load(weights + i))
        odd = d_add(odd, d_load(weights + i + 4))
        least = d_min(least, d_min(d_load(weights + i), d_load(weights + i + 4)))
    cdef double total = d_sum(d_add(even, odd)), lowest = d_smallest(least)
    for i in range(whole, n):
        total += weights[i]
        lowest = min(lowest, weights[i])
    return NAN if lowest < 0 else total


def resample(weights, Py_ssize_t most, int scheme, uint64_t seed, size):
    """`size` indices, by default one a weight.

    It is None if the array is not usable, a weight is negative, or their sum is NaN or too extreme to divide by.
    """
    cdef const double* values = NULL
    cdef Py_ssize_t n = usable_length(weights, most, &values), m = n if size is None else size
    if n == 0:
        return None
    out, scratch = empty(m, INDEX), empty(2 * n) if scheme == RESIDUAL or scheme == MULTINOMIAL else None
    cdef int64_t* indices = <int64_t*>data_of(out)
    cdef double* room = NULL if scratch is None else <double*>data_of(scratch)
    cdef double total
    cdef bint usable
    with nogil:
        total = checked_sum(values, n)
        usable = 1e-200 < total < 1e200
        if not usable:
            pass
        elif scheme == SYSTEMATIC:
            resample_systematic(values, n, total, uniform(seed, 0), indices, m)
        elif scheme == STRATIFIED:
            resample_stratified(values, n, total, seed, indices, m)
        elif scheme == RESIDUAL:
            resample_residual(values, n, total, seed, indices, m, room, <int64_t*>(room + n))
        elif scheme == MULTINOMIAL:
            resample_multinomial(values, n, total, seed, indices, m, room, <int64_t*>(room + n))
    return out if usable else None
