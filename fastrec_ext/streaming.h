/* Stores that bypass the cache, for output too large to stay in it: they need not read the line first. */
#ifndef FASTREC_STREAMING_H
#define FASTREC_STREAMING_H
#include "simd.h"

/* p lies on a 32-byte boundary. Call end_streaming before another thread may read what was stored. */
#ifdef __AVX2__
SIMD void f_stream(float *p, f32x8 a) { _mm256_stream_ps(p, a); }
SIMD void end_streaming(void) { _mm_sfence(); }
#else
SIMD void f_stream(float *p, f32x8 a) { f_store(p, a); }
SIMD void end_streaming(void) {}
#endif
#endif
