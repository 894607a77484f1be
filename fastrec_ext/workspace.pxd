# Working space that Python frees, so that a kernel has no clean-up and a failed allocation is a MemoryError.
from cpython.bytearray cimport PyByteArray_FromStringAndSize


cdef inline bytearray workspace(Py_ssize_t floats):
    """Zeroed."""
    return bytearray(4 * floats)


cdef inline float* floats_of(bytearray space):
    return <float*><char*>space


cdef inline bytearray uncleared(Py_ssize_t floats):
    """Room for so many floats from `aligned` on, with whatever they held before."""
    return PyByteArray_FromStringAndSize(NULL, 4 * floats + 64)


cdef inline float* aligned(bytearray space):
    """Vectors that straddle cache lines load at half speed."""
    return <float*>((<size_t>floats_of(space) + 63) & ~<size_t>63)
