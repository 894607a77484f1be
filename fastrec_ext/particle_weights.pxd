# Weighting and resampling particles, for any kernel that runs Sequential Monte Carlo.
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from fastrec_ext.hashing cimport uniform
from fastrec_ext.signals cimport LONG_WORK, allow_interrupt
from fastrec_ext.simd_double cimport (
    d_add,
    d_exp,
    d_fma,
    d_largest,
    d_load,
    d_max,
    d_set,
    d_store,
    d_sub,
    d_sum,
    f64x4,
    running_maximum,
)


ctypedef struct WeightSummary:
    double log_total  # log of the sum of exp(log_weights); NaN if one is NaN or +inf, or if all are -inf
    double ess  # the effective sample size, 1 / sum(weights**2)


cdef inline double largest(const double* values, Py_ssize_t n) noexcept nogil:
    cdef f64x4 even = d_set(-INFINITY), odd = even
    cdef Py_ssize_t whole = n - n % 8, i
    for i in range(0, whole, 8):
        even = d_max(d_load(values + i), even)
        odd = d_max(d_load(values + i + 4), odd)
    cdef double peak = d_largest(d_max(even, odd))
    for i in range(whole, n):
        peak = max(peak, values[i])
    return peak


cdef inline double exponentiate(
    const double* log_weights, Py_ssize_t n, double peak, double* out, double* sum_of_squares
) noexcept nogil:
    """The sum of exp(log_weights - peak). Unless `out` is NULL, it takes the terms."""
    cdef f64x4 shift = d_set(peak), totals = d_set(0), squares = d_set(0), terms
    cdef Py_ssize_t whole = n - n % 4, i
    cdef double total, term
    for i in range(0, whole, 4):
        terms = d_exp(d_sub(d_load(log_weights + i), shift))
        totals = d_add(totals, terms)
        if out != NULL:
            squares = d_fma(terms, terms, squares)
            d_store(out + i, terms)
    total = d_sum(totals)
    if out != NULL:
        sum_of_squares[0] = d_sum(squares)
    for i in range(whole, n):
        term = exp(log_weights[i] - peak)
        total += term
        if out != NULL:
            sum_of_squares[0] += term * term
            out[i] = term
    return total


cdef inline WeightSummary normalise(double* log_weights, double* weights, Py_ssize_t n) noexcept nogil:
    """Shift `log_weights` in place so that their exponentials sum to 1, and put those in `weights`."""
    return normalise_from_peak(log_weights, weights, n, largest(log_weights, n))


cdef inline WeightSummary normalise_from_peak(
    double* log_weights, double* weights, Py_ssize_t n, double peak
) noexcept nogil:
    cdef double sum_of_squares = 0
    cdef double total = exponentiate(log_weights, n, peak, weights, &sum_of_squares)
    cdef double scale = 1 / total, log_rest = log(total)
    cdef Py_ssize_t i
    for i in range(n):
        weights[i] *= scale
        log_weights[i] = (log_weights[i] - peak) - log_rest  # in two steps: a huge peak would swallow the rest
    cdef WeightSummary summary
    summary.log_total = peak + log_rest
    summary.ess = total * total / sum_of_squares
    return summary


cdef inline Py_ssize_t last_positive(const double* weights, Py_ssize_t n) noexcept nogil:
    while n > 1 and not weights[n - 1] > 0:
        n -= 1
    return n - 1


cdef inline void invert_cdf(
    const double* weights, Py_ssize_t n, double total, double offset, const uint64_t* seed, int64_t* out, Py_ssize_t m
) noexcept nogil:
    """out[k] is the particle that holds the point (k + 1 - u) / m of the cumulative distribution.

    u is `offset`, or if `seed` is not NULL a new uniform number for each k. The weights are not negative and sum to
    `total`. A search would branch unpredictably; instead each particle writes its index where its copies would
    begin. One with no copies is overwritten by the next, and a running maximum fills in the repeats.
    """
    cdef double scale = m / total, below = 0
    cdef Py_ssize_t i, k
    memset(out, 0, m * sizeof(int64_t))
    for i in range(last_positive(weights, n)):
        below += weights[i]
        if seed != NULL:
            offset = uniform(seed[0], <Py_ssize_t>(below * scale))
        k = <Py_ssize_t>(below * scale + offset)
        if <size_t>k >= <size_t>m:
            break
        out[k] = i + 1
    running_maximum(out, m)


# Each scheme draws m indices from n >= 1 weights that sum to `total`, and never one whose weight is zero.

cdef inline void resample_systematic(
    const double* weights, Py_ssize_t n, double total, double offset, int64_t* out, Py_ssize_t m
) noexcept nogil:
    """Evenly spaced points, shifted together by `offset`, a uniform number in [0, 1)."""
    invert_cdf(weights, n, total, offset, NULL, out, m)


cdef inline void resample_stratified(
    const double* weights, Py_ssize_t n, double total, uint64_t seed, int64_t* out, Py_ssize_t m
) noexcept nogil:
    """One independent point in each of m equal strata."""
    invert_cdf(weights, n, total, 0, &seed, out, m)


cdef inline int resample_multinomial(
    const double* weights, Py_ssize_t n, double total, uint64_t seed, int64_t* out, Py_ssize_t m,
    double* cumulative, int64_t* guide,
) except -1 nogil:
    """Independent points. `cumulative` (which may be `weights` itself) and `guide` are scratch, n long.

    The guide holds the inverse CDF at k / n, so that each search starts a step or two from its end.
    """
    cdef Py_ssize_t last = last_positive(weights, n), i, k
    cdef double scale = n / total, below = 0, point
    invert_cdf(weights, n, total, 0, NULL, guide, n)
    for i in range(last):
        below += weights[i]
        cumulative[i] = below * scale
    cumulative[last] = INFINITY
    for k in range(m):
        point = uniform(seed, k) * n
        i = guide[<Py_ssize_t>point - 1] if point >= 1 else 0
        i += cumulative[i] <= point  # the usual step or two, without a branch
        i += cumulative[i] <= point
        while cumulative[i] <= point:
            i += 1
        out[k] = i
        if (k + 1) % LONG_WORK == 0:
            allow_interrupt()
    return 0


cdef inline int resample_residual(
    const double* weights, Py_ssize_t n, double total, uint64_t seed, int64_t* out, Py_ssize_t m,
    double* remainders, int64_t* guide,
) except -1 nogil:
    """The whole part of each expected count, then a multinomial draw on what is left. Scratch is n long."""
    cdef double scale = m / total, left = 0, expected
    cdef Py_ssize_t filled = 0, i, copies
    for i in range(n):
        expected = weights[i] * scale
        # The allowance is for rounding: n equal weights must give one copy each.
        copies = min(<Py_ssize_t>(expected + 1e-9), m - filled)
        remainders[i] = max(expected - copies, 0.0)
        left += remainders[i]
        if filled < m:
            out[filled] = i  # the usual single copy, without a branch; overwritten if there is none
        while copies > 1:
            copies -= 1
            filled += 1
            out[filled] = i
        filled += copies
    if filled < m:
        resample_multinomial(remainders, n, left, seed, out + filled, m - filled, remainders, guide)
    return 0
