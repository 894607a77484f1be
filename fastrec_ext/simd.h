/* Eight-lane vector primitives. Kernels are written once against these names: they are AVX2 instructions
 * in that build, and elsewhere loops of fixed length, which compilers turn into SSE2 or NEON.
 * A comparison gives a mask: an i32x8 whose lanes are all ones or all zeros. */
#ifndef FASTREC_SIMD_H
#define FASTREC_SIMD_H
#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef _MSC_VER
#define SIMD static __forceinline
#else
#define SIMD static inline __attribute__((always_inline))
#endif

#ifdef __AVX2__
#include <immintrin.h>
typedef __m256 f32x8;
typedef __m256i i32x8;
#define F32(avx2, lane) { return avx2; }
#define I32(avx2, lane) { return avx2; }
#else
typedef struct { float v[8]; } f32x8;
typedef struct { int32_t v[8]; } i32x8;
#define F32(avx2, lane) { f32x8 r; for (int i = 0; i < 8; i++) r.v[i] = (lane); return r; }
#define I32(avx2, lane) { i32x8 r; for (int i = 0; i < 8; i++) r.v[i] = (lane); return r; }
#endif
#define A a.v[i]
#define B b.v[i]
#define C c.v[i]

SIMD f32x8 f_set(float x) F32(_mm256_set1_ps(x), x)
SIMD f32x8 f_load(const float *p) F32(_mm256_loadu_ps(p), p[i])
SIMD f32x8 f_gather(const float *p, i32x8 a) F32(_mm256_i32gather_ps(p, a, 4), p[A])
SIMD f32x8 f_add(f32x8 a, f32x8 b) F32(_mm256_add_ps(a, b), A + B)
SIMD f32x8 f_sub(f32x8 a, f32x8 b) F32(_mm256_sub_ps(a, b), A - B)
SIMD f32x8 f_mul(f32x8 a, f32x8 b) F32(_mm256_mul_ps(a, b), A * B)
SIMD f32x8 f_div(f32x8 a, f32x8 b) F32(_mm256_div_ps(a, b), A / B)
SIMD f32x8 f_fma(f32x8 a, f32x8 b, f32x8 c) F32(_mm256_fmadd_ps(a, b, c), A * B + C)
SIMD f32x8 f_fnma(f32x8 a, f32x8 b, f32x8 c) F32(_mm256_fnmadd_ps(a, b, c), C - A * B)
/* Where a is NaN, both give b. */
SIMD f32x8 f_min(f32x8 a, f32x8 b) F32(_mm256_min_ps(a, b), A < B ? A : B)
SIMD f32x8 f_max(f32x8 a, f32x8 b) F32(_mm256_max_ps(a, b), A > B ? A : B)
SIMD f32x8 f_abs(f32x8 a) F32(_mm256_andnot_ps(_mm256_set1_ps(-0.0f), a), fabsf(A))
SIMD f32x8 f_sqrt(f32x8 a) F32(_mm256_sqrt_ps(a), sqrtf(A))
SIMD f32x8 f_floor(f32x8 a) F32(_mm256_floor_ps(a), floorf(A))
SIMD f32x8 f_permute(f32x8 a, i32x8 b) F32(_mm256_permutevar8x32_ps(a, b), a.v[B & 7])
SIMD f32x8 f_select(i32x8 c, f32x8 a, f32x8 b) F32(_mm256_blendv_ps(b, a, _mm256_castsi256_ps(c)), C ? A : B)
SIMD f32x8 f_from_int(i32x8 a) F32(_mm256_cvtepi32_ps(a), (float)A)
SIMD i32x8 f_less(f32x8 a, f32x8 b) I32(_mm256_castps_si256(_mm256_cmp_ps(a, b, _CMP_LT_OQ)), -(A < B))
SIMD i32x8 f_less_equal(f32x8 a, f32x8 b) I32(_mm256_castps_si256(_mm256_cmp_ps(a, b, _CMP_LE_OQ)), -(A <= B))

SIMD i32x8 i_set(int32_t x) I32(_mm256_set1_epi32(x), x)
SIMD i32x8 i_lanes(void) I32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), i)
SIMD i32x8 i_load(const int32_t *p) I32(_mm256_loadu_si256((const __m256i *)p), p[i])
SIMD i32x8 i_load_u8(const uint8_t *p) I32(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p)), p[i])
SIMD i32x8 i_load_u16(const uint16_t *p) I32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)p)), p[i])
SIMD i32x8 i_add(i32x8 a, i32x8 b) I32(_mm256_add_epi32(a, b), (int32_t)((uint32_t)A + (uint32_t)B))
SIMD i32x8 i_sub(i32x8 a, i32x8 b) I32(_mm256_sub_epi32(a, b), (int32_t)((uint32_t)A - (uint32_t)B))
SIMD i32x8 i_mul(i32x8 a, i32x8 b) I32(_mm256_mullo_epi32(a, b), (int32_t)((uint32_t)A * (uint32_t)B))
SIMD i32x8 i_min(i32x8 a, i32x8 b) I32(_mm256_min_epi32(a, b), A < B ? A : B)
SIMD i32x8 i_max(i32x8 a, i32x8 b) I32(_mm256_max_epi32(a, b), A > B ? A : B)
SIMD i32x8 i_and(i32x8 a, i32x8 b) I32(_mm256_and_si256(a, b), A & B)
SIMD i32x8 i_or(i32x8 a, i32x8 b) I32(_mm256_or_si256(a, b), A | B)
SIMD i32x8 i_shift_left(i32x8 a, int n) I32(_mm256_slli_epi32(a, n), (int32_t)((uint32_t)A << n))
/* Towards zero. The caller keeps the lanes within the range of int32. */
SIMD i32x8 i_from_float(f32x8 a) I32(_mm256_cvttps_epi32(a), (int32_t)A)

#ifdef __AVX2__
SIMD void f_store(float *p, f32x8 a) { _mm256_storeu_ps(p, a); }
SIMD void i_store(int32_t *p, i32x8 a) { _mm256_storeu_si256((__m256i *)p, a); }
SIMD f32x8 f_from_bits(i32x8 a) { return _mm256_castsi256_ps(a); }
/* Bit i is set where lane i of the mask is. */
SIMD int i_mask_bits(i32x8 a) { return _mm256_movemask_ps(_mm256_castsi256_ps(a)); }
/* a where c is negative, and otherwise b. */
SIMD i32x8 i_select_negative(i32x8 c, i32x8 a, i32x8 b) { return _mm256_blendv_epi8(b, a, _mm256_srai_epi32(c, 31)); }
/* Lanes must lie in 0..255. */
SIMD void i_store_u8(uint8_t *p, i32x8 a) {
    __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
    _mm_storel_epi64((__m128i *)p, _mm_packus_epi16(words, words));
}
SIMD float f_sum(f32x8 a) {
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}
/* Stores a0 b0 a1 b1 ... a7 b7. */
SIMD void f_store_pairs(float *p, f32x8 a, f32x8 b) {
    f32x8 low = _mm256_unpacklo_ps(a, b), high = _mm256_unpackhi_ps(a, b);
    f_store(p, _mm256_permute2f128_ps(low, high, 0x20));
    f_store(p + 8, _mm256_permute2f128_ps(low, high, 0x31));
}
/* Transposes the 8 x 8 matrix whose rows are m[0..7], in place. */
SIMD void f_transpose(f32x8 *m) {
    f32x8 t[8], u[8];
    for (int i = 0; i < 8; i += 2) {
        t[i] = _mm256_unpacklo_ps(m[i], m[i + 1]);
        t[i + 1] = _mm256_unpackhi_ps(m[i], m[i + 1]);
    }
    for (int i = 0; i < 8; i += 4)
        for (int j = 0; j < 2; j++) {
            u[i + 2 * j] = _mm256_shuffle_ps(t[i + j], t[i + j + 2], 0x44);
            u[i + 2 * j + 1] = _mm256_shuffle_ps(t[i + j], t[i + j + 2], 0xEE);
        }
    for (int i = 0; i < 4; i++) {
        m[i] = _mm256_permute2f128_ps(u[i], u[i + 4], 0x20);
        m[i + 4] = _mm256_permute2f128_ps(u[i], u[i + 4], 0x31);
    }
}
#else
/* GCC vectorises a choice in a loop, but makes branches of it once the loop is unrolled. */
#ifdef __GNUC__
#define KEEP_LOOP _Pragma("GCC unroll 4")
#else
#define KEEP_LOOP
#endif
SIMD void f_store(float *p, f32x8 a) { memcpy(p, a.v, sizeof a); }
SIMD void i_store(int32_t *p, i32x8 a) { memcpy(p, a.v, sizeof a); }
SIMD f32x8 f_from_bits(i32x8 a) { f32x8 r; memcpy(r.v, a.v, sizeof a); return r; }
SIMD int i_mask_bits(i32x8 a) { int bits = 0; for (int i = 0; i < 8; i++) bits |= (A < 0) << i; return bits; }
SIMD i32x8 i_select_negative(i32x8 c, i32x8 a, i32x8 b) {
    KEEP_LOOP for (int i = 0; i < 8; i++) B ^= (A ^ B) & -(C < 0);
    return b;
}
SIMD void i_store_u8(uint8_t *p, i32x8 a) { for (int i = 0; i < 8; i++) p[i] = (uint8_t)A; }
SIMD float f_sum(f32x8 a) {
    return ((a.v[0] + a.v[4]) + (a.v[2] + a.v[6])) + ((a.v[1] + a.v[5]) + (a.v[3] + a.v[7]));
}
SIMD void f_store_pairs(float *p, f32x8 a, f32x8 b) { for (int i = 0; i < 8; i++) p[2 * i] = A, p[2 * i + 1] = B; }
SIMD void f_transpose(f32x8 *m) {
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < i; j++) { float kept = m[i].v[j]; m[i].v[j] = m[j].v[i]; m[j].v[i] = kept; }
}
#endif

/* A load that stays in a register. GCC would read the memory again for each use. */
SIMD f32x8 f_load_once(const float *p) {
    f32x8 a = f_load(p);
#if defined(__AVX2__) && defined(__GNUC__)
    __asm__("" : "+x"(a));
#endif
    return a;
}

#undef A
#undef B
#undef C
#undef F32
#undef I32
#endif
