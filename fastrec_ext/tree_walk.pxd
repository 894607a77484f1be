# Sending many samples down one decision tree together, without a branch that depends on the data.
from libc.stdint cimport int32_t, uint8_t, uint16_t


# A sample goes to `child` where its byte at `offset` is <= `threshold`, and otherwise to `child + 1`.
# A leaf is its own child and has threshold 255, so samples that arrive early stay put.
ctypedef struct ByteNode:
    int32_t child
    uint16_t offset
    uint8_t threshold
    uint8_t unused


cdef inline void descend_bytes(
    const ByteNode* nodes, int32_t root, int depth, const uint8_t* data, const int32_t* starts, Py_ssize_t n,
    int32_t* leaves,
) noexcept nogil:
    """leaves[i] is the node that the sample at data + starts[i] reaches in `depth` steps from `root`."""
    cdef Py_ssize_t first = 0, stop, i
    cdef const ByteNode* node
    while first < n:
        stop = min(first + 64, n)
        for i in range(first, stop):
            leaves[i] = root
        for _ in range(depth):
            for i in range(first, stop):
                node = nodes + leaves[i]
                leaves[i] = node.child + (data[starts[i] + node.offset] > node.threshold)
        first = stop
