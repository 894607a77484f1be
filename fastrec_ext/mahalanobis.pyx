"""Squared Mahalanobis distances from rows to several Gaussians: |W (x - mean)|^2, with W lower triangular.

Twelve rows lie side by side in three vectors, and four rows of W are applied to them at once. So twelve sums stay in
registers, the zero half of W is skipped, and no whitened row is ever stored.
"""
from fastrec_ext.simd_double cimport d_add, d_fma, d_load, d_set, d_store, d_sub, f64x4

cdef enum:
    ROWS = 12
    PANEL = 4

ROWS_AT_ONCE = ROWS
PANEL_ROWS = PANEL


cdef inline const double* add_panel(
    const double* weights, const double* residuals, Py_ssize_t length, double* totals
) noexcept nogil:
    """Add the squares of four whitened coordinates to each row's total. Returns the next panel."""
    cdef f64x4[3 * PANEL] sums
    cdef f64x4 first, second, third, weight, total
    cdef Py_ssize_t _
    cdef int i, vector
    for i in range(3 * PANEL):
        sums[i] = d_set(0)
    for _ in range(length):
        first, second, third = d_load(residuals), d_load(residuals + 4), d_load(residuals + 8)
        for i in range(PANEL):
            weight = d_set(weights[i])
            sums[i] = d_fma(weight, first, sums[i])
            sums[PANEL + i] = d_fma(weight, second, sums[PANEL + i])
            sums[2 * PANEL + i] = d_fma(weight, third, sums[2 * PANEL + i])
        weights += PANEL
        residuals += ROWS
    for vector in range(3):
        total = d_set(0)
        for i in range(PANEL):
            total = d_fma(sums[vector * PANEL + i], sums[vector * PANEL + i], total)
        d_store(totals + 4 * vector, d_add(total, d_load(totals + 4 * vector)))
    return weights


cdef void measure(
    const double[:, :] rows,
    const double[:, ::1] means,
    const double[:, ::1] panels,
    double* block,
    double* residuals,
    double[:, ::1] out,
) noexcept nogil:
    cdef Py_ssize_t n = rows.shape[0], d = rows.shape[1], start = 0, count, row, feature, gaussian, panel, at
    cdef double[ROWS] totals
    cdef const double* weights
    cdef f64x4 mean
    while start < n:
        count = min(<Py_ssize_t>ROWS, n - start)
        for row in range(ROWS):  # spare lanes repeat the last row
            at = start + min(row, count - 1)
            for feature in range(d):
                block[feature * ROWS + row] = rows[at, feature]
        for gaussian in range(means.shape[0]):
            for feature in range(d):
                mean = d_set(means[gaussian, feature])
                for row in range(3):
                    at = feature * ROWS + 4 * row
                    d_store(residuals + at, d_sub(d_load(block + at), mean))
            for row in range(ROWS):
                totals[row] = 0
            weights = &panels[gaussian, 0]
            for panel in range((d + PANEL - 1) // PANEL):
                weights = add_panel(weights, residuals, min((panel + 1) * PANEL, d), totals)
            for row in range(count):
                out[gaussian, start + row] = totals[row]
        start += ROWS


def squared_distances(
    const double[:, :] rows,
    const double[:, ::1] means,
    const double[:, ::1] panels,
    double[:, ::1] scratch,
    double[:, ::1] out,
):
    """Fill `out` (k, n) for (n, d) rows and (k, d) means, with d >= 1. `scratch` is (2, d * ROWS_AT_ONCE).

    A row of `panels` is one W: PANEL_ROWS rows at a time, column by column, as far as their diagonal.
    """
    with nogil:
        measure(rows, means, panels, &scratch[0, 0], &scratch[1, 0], out)
