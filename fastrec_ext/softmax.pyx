"""A softmax over positions whose logits are linear in some scores: what Newton's method needs to fit their gains."""

from libc.math cimport INFINITY, log

from .simd cimport f32x8, f_add, f_exp, f_fma, f_largest, f_load, f_max, f_mul, f_set, f_store, f_sub, f_sum
from .workspace cimport floats_of, workspace


cdef inline double soften(
    const float* scores, const float* log_prior, const double* gains, Py_ssize_t m, Py_ssize_t n, float* chances
) noexcept nogil:
    """Fill n `chances`, and return the log of what they were divided by."""
    cdef f32x8 logits, peaks = f_set(-INFINITY), totals = f_set(0)
    cdef Py_ssize_t x, a
    for x in range(0, n, 8):
        logits = f_load(log_prior + x)
        for a in range(m):
            logits = f_fma(f_load(scores + a * n + x), f_set(<float>gains[a]), logits)
        peaks = f_max(peaks, logits)
        f_store(chances + x, logits)
    cdef float peak = f_largest(peaks)
    for x in range(0, n, 8):
        f_store(chances + x, f_exp(f_max(f_sub(f_load(chances + x), f_set(peak)), f_set(-40))))  # no denormals
        totals = f_add(totals, f_load(chances + x))
    cdef float total = f_sum(totals)
    for x in range(0, n, 8):
        f_store(chances + x, f_mul(f_load(chances + x), f_set(1 / total)))
    return peak + log(total)


def moments(
    const float[:, :, :, ::1] scores, const float[:, :, ::1] log_prior, const double[:, ::1] gains,
    double[:, ::1] log_totals, double[:, :, ::1] means, double[:, :, :, ::1] covariances,
):
    """For object i and landmark j, the logits are log_prior[i, j] + gains[j] @ scores[i, j], a multiple of 8 long.

    Gives the log of the sum of their exponentials, and the mean and covariance of the m scores under their softmax.
    """
    cdef Py_ssize_t m = scores.shape[2], n = scores.shape[3], i, j, a, b, x
    cdef bytearray space = workspace(2 * n)
    cdef float* chances = floats_of(space)
    cdef float* weighted = chances + n
    cdef const float* own
    cdef f32x8 sums
    with nogil:
        for i in range(scores.shape[0]):
            for j in range(scores.shape[1]):
                own = &scores[i, j, 0, 0]
                log_totals[i, j] = soften(own, &log_prior[i, j, 0], &gains[j, 0], m, n, chances)
                for a in range(m):
                    sums = f_set(0)
                    for x in range(0, n, 8):
                        f_store(weighted + x, f_mul(f_load(chances + x), f_load(own + a * n + x)))
                        sums = f_add(sums, f_load(weighted + x))
                    means[i, j, a] = f_sum(sums)
                    for b in range(a + 1):
                        sums = f_set(0)
                        for x in range(0, n, 8):
                            sums = f_fma(f_load(weighted + x), f_load(own + b * n + x), sums)
                        covariances[i, j, a, b] = f_sum(sums) - means[i, j, a] * means[i, j, b]
                        covariances[i, j, b, a] = covariances[i, j, a, b]
