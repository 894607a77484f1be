# Stateless pseudo-random numbers: SplitMix64 (Steele, Lea and Flood, 2014) used as a hash.
from libc.stdint cimport int64_t, uint64_t


cdef inline uint64_t scramble(uint64_t bits) noexcept nogil:
    """A one-to-one map in which every input bit affects every output bit."""
    bits += 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double uniform(uint64_t seed, Py_ssize_t index) noexcept nogil:
    """Number `index` of the stream `seed`, in [0, 1)."""
    cdef uint64_t bits = scramble(scramble(seed) + <uint64_t>index * 0x9E3779B97F4A7C15ULL)
    return <double><int64_t>(bits >> 11) * (1.0 / 9007199254740992.0)
