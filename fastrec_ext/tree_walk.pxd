# Sending many samples down decision trees together, without a branch that depends on the data.
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from .simd_double cimport prefetch


# A sample goes to `child` where its value at `offset` is <= `threshold`, and otherwise to `child + 1`.
# A leaf is its own child and has the highest threshold (255, or infinity), so samples that arrive early stay put.
ctypedef struct ByteNode:
    int32_t child
    uint16_t offset
    uint8_t threshold
    uint8_t unused

ctypedef struct FloatNode:
    int32_t child
    int32_t offset
    float threshold

# A FloatNode that also says where NaN goes.
ctypedef struct MissingNode:
    int32_t child
    int32_t offset
    float threshold
    int32_t missing_goes_right

ctypedef fused Node:
    ByteNode
    FloatNode
    MissingNode


cdef enum:
    GROUP = 12  # samples that take each step together: enough to hide its latency, few enough to stay in registers
    CACHE_LINE = 64


cdef inline uint32_t next_node(const Node* node, const uint8_t* sample) noexcept nogil:
    cdef float value
    if Node is ByteNode:
        return node.child + (sample[node.offset] > node.threshold)
    else:
        value = (<const float*>sample)[node.offset]
        if Node is FloatNode:
            return node.child + (value > node.threshold)
        else:
            return node.child + ((value > node.threshold) | (<int32_t>(value != value) & node.missing_goes_right))


cdef inline void advance(
    const Node* nodes, int steps, const uint8_t* data, const int32_t* starts, Py_ssize_t n, int32_t* at
) noexcept nogil:
    """Move each of n samples, whose values begin at the byte data + starts[i], `steps` levels down from at[i]."""
    cdef const uint8_t* samples[GROUP]
    cdef uint32_t[GROUP] places
    cdef Py_ssize_t first = 0, i
    while first + GROUP <= n:
        for i in range(GROUP):
            samples[i], places[i] = data + starts[first + i], at[first + i]
        if Node is ByteNode and first + 2 * GROUP <= n:  # two lines hold the whole of a short row
            for i in range(GROUP):
                prefetch(data, starts[first + GROUP + i])
                prefetch(data, starts[first + GROUP + i] + CACHE_LINE)
        for _ in range(steps):
            for i in range(GROUP):
                places[i] = next_node(nodes + places[i], samples[i])
        for i in range(GROUP):
            at[first + i] = places[i]
        first += GROUP
    for _ in range(steps):
        for i in range(first, n):
            at[i] = next_node(nodes + at[i], data + starts[i])


cdef inline void descend_bytes(
    const ByteNode* nodes, int32_t root, int depth, const uint8_t* data, const int32_t* starts, Py_ssize_t n,
    int32_t* leaves,
) noexcept nogil:
    """leaves[i] is the node that the sample at data + starts[i] reaches in `depth` steps from `root`."""
    cdef Py_ssize_t i
    for i in range(n):
        leaves[i] = root
    advance(nodes, depth, data, starts, n, leaves)
