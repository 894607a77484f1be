# The vector primitives of simd_double.h, and the functions built from them that several kernels share.
from libc.stdint cimport int64_t, intptr_t

from fastrec_ext.simd cimport i32x8


cdef extern from "simd_double.h" nogil:
    ctypedef struct f64x4:
        pass

    f64x4 d_set(double x)
    f64x4 d_load(const double* p)
    f64x4 d_add(f64x4 a, f64x4 b)
    f64x4 d_sub(f64x4 a, f64x4 b)
    f64x4 d_mul(f64x4 a, f64x4 b)
    f64x4 d_fma(f64x4 a, f64x4 b, f64x4 c)
    f64x4 d_min(f64x4 a, f64x4 b)
    f64x4 d_max(f64x4 a, f64x4 b)
    f64x4 d_unless_above(f64x4 a, f64x4 b, f64x4 c)
    void d_store(double* p, f64x4 a)
    f64x4 d_make(double a, double b, double c, double d)
    i32x8 i_from_doubles(f64x4 a, f64x4 b)
    f64x4 d_low_bits_as_exponent(f64x4 a)
    double d_sum(f64x4 a)
    void running_maximum(int64_t* p, intptr_t n)
    void prefetch(const void* p, intptr_t ahead)
    void prefetch_far(const void* p, intptr_t ahead)


cdef inline f64x4 d_exp(f64x4 x) noexcept nogil:
    """exp(x) for x <= 0, to a relative 3e-12: 2**round(t) times a polynomial in the rest of t = x / log(2).

    It is exactly 1 at 0 and exactly 0 below -709, and NaN stays NaN.
    """
    # Adding 1.5 * 2**52 rounds to a whole number and leaves it in the low bits; 1023 is the exponent's bias.
    cdef f64x4 rounder = d_set(6755399441055744.0 + 1023)
    cdef f64x4 t = d_max(d_set(-1023), d_mul(x, d_set(1.4426950408889634)))
    cdef f64x4 whole = d_add(t, rounder)
    cdef f64x4 part = d_sub(t, d_sub(whole, rounder))
    cdef f64x4 power = d_fma(part, d_set(1.3250801202957518e-06), d_set(1.5303700209301496e-05))
    power = d_fma(part, power, d_set(0.00015403475202901973))
    power = d_fma(part, power, d_set(0.0013333478475647809))
    power = d_fma(part, power, d_set(0.009618129135219533))
    power = d_fma(part, power, d_set(0.05550410906323894))
    power = d_fma(part, power, d_set(0.24022650695888528))
    power = d_fma(part, power, d_set(0.6931471805568328))
    return d_mul(d_fma(part, power, d_set(1)), d_low_bits_as_exponent(whole))


cdef inline double d_largest(f64x4 a) noexcept nogil:
    cdef double[4] lanes
    d_store(lanes, a)
    return max(lanes[0], lanes[1], lanes[2], lanes[3])


cdef inline double d_smallest(f64x4 a) noexcept nogil:
    cdef double[4] lanes
    d_store(lanes, a)
    return min(lanes[0], lanes[1], lanes[2], lanes[3])
