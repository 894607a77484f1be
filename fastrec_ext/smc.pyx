"""Python's way in to particle_weights.pxd."""

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t

from fastrec_ext.hashing cimport uniform
from fastrec_ext.particle_weights cimport (
    WeightSummary,
    log_sum_exp,
    normalise,
    resample_multinomial,
    resample_residual,
    resample_stratified,
    resample_systematic,
)
from fastrec_ext.simd_double cimport d_add, d_load, d_min, d_set, d_smallest, d_sum, f64x4


# In the order of fastrec.smc.METHODS.
cdef enum:
    SYSTEMATIC
    STRATIFIED
    RESIDUAL
    MULTINOMIAL


def reweight(const double[::1] before, const double[::1] log_likelihood, double[::1] after, double[::1] weights):
    """Fill `after` (in logs) and `weights`. Returns the effective sample size and the log evidence."""
    cdef Py_ssize_t n = before.shape[0], i
    cdef WeightSummary summary
    cdef double log_total_before
    with nogil:
        log_total_before = log_sum_exp(&before[0], n)
        for i in range(n):
            after[i] = before[i] + log_likelihood[i]
        summary = normalise(&after[0], &weights[0], n)
    return summary.ess, summary.log_total - log_total_before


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


def resample(
    const double[::1] weights, int scheme, uint64_t seed, int64_t[::1] out,
    double[::1] scratch=None, int64_t[::1] guide=None,
):
    """Fill `out` and return True, unless a weight is negative or their sum is NaN or too extreme to divide by.

    The residual and multinomial schemes need `scratch` and `guide`, as long as the weights.
    """
    cdef Py_ssize_t n = weights.shape[0], m = out.shape[0]
    cdef double total
    cdef bint usable
    with nogil:
        total = checked_sum(&weights[0], n)
        usable = 1e-200 < total < 1e200
        if not usable or m == 0:
            pass
        elif scheme == SYSTEMATIC:
            resample_systematic(&weights[0], n, total, uniform(seed, 0), &out[0], m)
        elif scheme == STRATIFIED:
            resample_stratified(&weights[0], n, total, seed, &out[0], m)
        elif scheme == RESIDUAL:
            resample_residual(&weights[0], n, total, seed, &out[0], m, &scratch[0], &guide[0])
        else:
            resample_multinomial(&weights[0], n, total, seed, &out[0], m, &scratch[0], &guide[0])
    return usable
