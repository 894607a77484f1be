"""What this processor can run. Built for the baseline only."""

cdef extern from *:
    """
    #if defined(_MSC_VER) && defined(_M_X64)
    #include <intrin.h>
    static int cpu_has_avx2(void) {
        const int fma_and_os_xsave = (1 << 12) | (1 << 27);
        int info[4];
        __cpuid(info, 1);
        if ((info[2] & fma_and_os_xsave) != fma_and_os_xsave || (_xgetbv(0) & 6) != 6) return 0;
        __cpuidex(info, 7, 0);
        return (info[1] >> 5) & 1;
    }
    #elif defined(__x86_64__)
    static int cpu_has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
    #else
    static int cpu_has_avx2(void) { return 0; }
    #endif
    """
    int cpu_has_avx2()


def has_avx2():
    return cpu_has_avx2() != 0
