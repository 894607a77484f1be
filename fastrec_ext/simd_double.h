/* Four-lane double-precision primitives, for kernels whose answers must match NumPy's. See simd.h. */
#ifndef FASTREC_SIMD_DOUBLE_H
#define FASTREC_SIMD_DOUBLE_H
#include "simd.h"

#ifdef __AVX2__
typedef __m256d f64x4;
#define F64(avx2, lane) { return avx2; }
#else
typedef struct { double v[4]; } f64x4;
#define F64(avx2, lane) { f64x4 r; for (int i = 0; i < 4; i++) r.v[i] = (lane); return r; }
#endif
#define A a.v[i]
#define B b.v[i]
#define C c.v[i]

SIMD f64x4 d_set(double x) F64(_mm256_set1_pd(x), x)
SIMD f64x4 d_load(const double *p) F64(_mm256_loadu_pd(p), p[i])
SIMD f64x4 d_add(f64x4 a, f64x4 b) F64(_mm256_add_pd(a, b), A + B)
SIMD f64x4 d_sub(f64x4 a, f64x4 b) F64(_mm256_sub_pd(a, b), A - B)
SIMD f64x4 d_mul(f64x4 a, f64x4 b) F64(_mm256_mul_pd(a, b), A * B)
SIMD f64x4 d_fma(f64x4 a, f64x4 b, f64x4 c) F64(_mm256_fmadd_pd(a, b, c), A * B + C)
/* Where a is NaN, both give b. */
SIMD f64x4 d_min(f64x4 a, f64x4 b) F64(_mm256_min_pd(a, b), A < B ? A : B)
SIMD f64x4 d_max(f64x4 a, f64x4 b) F64(_mm256_max_pd(a, b), A > B ? A : B)
/* c, but zero where a > b. */
SIMD f64x4 d_unless_above(f64x4 a, f64x4 b, f64x4 c)
    F64(_mm256_andnot_pd(_mm256_cmp_pd(a, b, _CMP_GT_OQ), c), A > B ? 0 : C)

#ifdef __AVX2__
SIMD void d_store(double *p, f64x4 a) { _mm256_storeu_pd(p, a); }
SIMD f64x4 d_make(double a, double b, double c, double d) { return _mm256_setr_pd(a, b, c, d); }
/* The floors of a and then b. A lane outside 0..2**31, or NaN, gives a negative number. */
SIMD i32x8 i_from_doubles(f64x4 a, f64x4 b) {
    return _mm256_setr_m128i(_mm256_cvttpd_epi32(_mm256_floor_pd(a)), _mm256_cvttpd_epi32(_mm256_floor_pd(b)));
}
/* The doubles whose sign and exponent are the lowest 12 bits of each lane. */
SIMD f64x4 d_low_bits_as_exponent(f64x4 a) {
    return _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_castpd_si256(a), 52));
}
SIMD double d_sum(f64x4 a) {
    __m128d two = _mm_add_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)));
}
#else
SIMD void d_store(double *p, f64x4 a) { memcpy(p, a.v, sizeof a); }
SIMD f64x4 d_make(double a, double b, double c, double d) { f64x4 r = {{a, b, c, d}}; return r; }
SIMD i32x8 i_from_doubles(f64x4 a, f64x4 b) {
    double both[8];
    i32x8 r;
    for (int i = 0; i < 4; i++) both[i] = A, both[i + 4] = B;
    KEEP_LOOP for (int i = 0; i < 8; i++) both[i] = (both[i] >= 0) & (both[i] < 2147483648.0) ? both[i] : -1;
    KEEP_LOOP for (int i = 0; i < 8; i++) r.v[i] = (int32_t)both[i];
    return r;
}
SIMD f64x4 d_low_bits_as_exponent(f64x4 a) {
    uint64_t bits[4];
    memcpy(bits, a.v, sizeof a);
    for (int i = 0; i < 4; i++) bits[i] <<= 52;
    memcpy(a.v, bits, sizeof a);
    return a;
}
SIMD double d_sum(f64x4 a) { return (a.v[0] + a.v[2]) + (a.v[1] + a.v[3]); }
#endif

/* Replaces each of n indices, which lie in 0..2**31 - 1, by the largest up to and including it. */
SIMD void running_maximum(int64_t *p, intptr_t n) {
    intptr_t i = 0;
#ifdef __AVX2__
    for (__m256i carried = _mm256_setzero_si256(); i + 4 <= n; i += 4) {
        __m256i four = _mm256_loadu_si256((const __m256i *)(p + i));
        four = _mm256_max_epi32(four, _mm256_slli_si256(four, 8));
        four = _mm256_max_epi32(four, _mm256_permute4x64_epi64(four, 0x54));
        _mm256_storeu_si256((__m256i *)(p + i), _mm256_max_epi32(four, carried));
        carried = _mm256_max_epi32(carried, _mm256_permute4x64_epi64(four, 0xFF));
    }
#endif
    for (int64_t largest = i ? p[i - 1] : 0; i < n; i++) p[i] = largest = p[i] > largest ? p[i] : largest;
}

/* Both ask for the cache line `ahead` bytes on from p. It is only a hint, so the address need not be valid.
 * The far one stops at the second level, so that a long stream does not hold up other misses. */
#define ADDRESS (const char *)((uintptr_t)p + (uintptr_t)ahead)
#if defined(__GNUC__)
/* Without the asm, GCC deletes a function that does nothing else. */
#define FETCH(locality, hint) { __builtin_prefetch(ADDRESS, 0, locality); __asm__ volatile(""); }
#elif defined(__AVX2__)
#define FETCH(locality, hint) { _mm_prefetch(ADDRESS, hint); }
#else
#define FETCH(locality, hint) {}
#endif
SIMD void prefetch(const void *p, intptr_t ahead) FETCH(3, _MM_HINT_T0)
SIMD void prefetch_far(const void *p, intptr_t ahead) FETCH(2, _MM_HINT_T1)

#undef ADDRESS
#undef FETCH
#undef A
#undef B
#undef C
#undef F64
#endif
