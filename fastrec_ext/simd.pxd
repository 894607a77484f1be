# The vector primitives of simd.h, and the few functions built from them that several kernels share.
from libc.stdint cimport int32_t, uint8_t, uint16_t


cdef extern from "simd.h" nogil:
    ctypedef struct f32x8:
        pass
    ctypedef struct i32x8:
        pass

    f32x8 f_set(float x)
    f32x8 f_load(const float* p)
    f32x8 f_load_once(const float* p)
    f32x8 f_gather(const float* p, i32x8 a)
    f32x8 f_add(f32x8 a, f32x8 b)
    f32x8 f_sub(f32x8 a, f32x8 b)
    f32x8 f_mul(f32x8 a, f32x8 b)
    f32x8 f_div(f32x8 a, f32x8 b)
    f32x8 f_fma(f32x8 a, f32x8 b, f32x8 c)
    f32x8 f_fnma(f32x8 a, f32x8 b, f32x8 c)
    f32x8 f_min(f32x8 a, f32x8 b)
    f32x8 f_max(f32x8 a, f32x8 b)
    f32x8 f_abs(f32x8 a)
    f32x8 f_sqrt(f32x8 a)
    f32x8 f_floor(f32x8 a)
    f32x8 f_permute(f32x8 a, i32x8 b)
    f32x8 f_select(i32x8 c, f32x8 a, f32x8 b)
    f32x8 f_from_int(i32x8 a)
    i32x8 f_less(f32x8 a, f32x8 b)
    i32x8 f_less_equal(f32x8 a, f32x8 b)
    i32x8 i_set(int32_t x)
    i32x8 i_lanes()
    i32x8 i_load(const int32_t* p)
    i32x8 i_load_u8(const uint8_t* p)
    i32x8 i_load_u16(const uint16_t* p)
    i32x8 i_add(i32x8 a, i32x8 b)
    i32x8 i_sub(i32x8 a, i32x8 b)
    i32x8 i_mul(i32x8 a, i32x8 b)
    i32x8 i_min(i32x8 a, i32x8 b)
    i32x8 i_max(i32x8 a, i32x8 b)
    i32x8 i_and(i32x8 a, i32x8 b)
    i32x8 i_or(i32x8 a, i32x8 b)
    i32x8 i_select_negative(i32x8 c, i32x8 a, i32x8 b)
    i32x8 i_shift_left(i32x8 a, int n)
    i32x8 i_from_float(f32x8 a)
    void f_store(float* p, f32x8 a)
    void i_store(int32_t* p, i32x8 a)
    f32x8 f_from_bits(i32x8 a)
    int i_mask_bits(i32x8 a)
    void i_store_u8(uint8_t* p, i32x8 a)
    float f_sum(f32x8 a)
    void f_store_pairs(float* p, f32x8 a, f32x8 b)
    void f_transpose(f32x8* m)


cdef inline f32x8 f_exp(f32x8 x) noexcept nogil:
    """exp(x) to a relative 1e-5, with x held within -87..87: 2**floor(t) times a polynomial in frac(t)."""
    cdef f32x8 t = f_mul(f_min(f_max(x, f_set(-87)), f_set(87)), f_set(1.44269504))
    cdef f32x8 whole = f_floor(t)
    cdef f32x8 part = f_sub(t, whole)
    cdef f32x8 power = f_fma(part, f_set(0.01353417), f_set(0.05201146))
    power = f_fma(part, power, f_set(0.24144275))
    power = f_fma(part, power, f_set(0.69300383))
    power = f_fma(part, power, f_set(1.00000259))
    return f_mul(power, f_from_bits(i_shift_left(i_add(i_from_float(whole), i_set(127)), 23)))


cdef inline float f_largest(f32x8 a) noexcept nogil:
    cdef float[8] lanes
    f_store(lanes, a)
    return max(lanes[0], lanes[1], lanes[2], lanes[3], lanes[4], lanes[5], lanes[6], lanes[7])
