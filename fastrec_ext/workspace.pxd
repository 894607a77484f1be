# Zeroed working space that Python frees, so that a kernel has no clean-up and a failed allocation is a MemoryError.


cdef inline bytearray workspace(Py_ssize_t floats):
    return bytearray(4 * floats)


cdef inline float* floats_of(bytearray space):
    return <float*><char*>space
