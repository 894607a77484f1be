"""Inference for a forest whose trees lie in one array of nodes (see tree_walk.pxd)."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fastrec_ext.simd_double cimport prefetch
from fastrec_ext.tree_walk cimport CACHE_LINE, ByteNode, FloatNode, MissingNode, Node, advance


cdef enum:
    LANES = 2048  # pairs of a row and a tree that are walked in one go
    MIN_LANES = 64  # with fewer rows than this, several trees are walked together
    STEPS_BETWEEN_SWEEPS = 4
    LINES_PER_ROW = 16  # fetching this many lines in order takes about as long as one row's misses would


cdef void descend(
    const Node* nodes, int first_steps, int depth, const uint8_t* data, const int32_t* starts, Py_ssize_t n,
    int32_t* leaves,
) noexcept nogil:
    """Take n lanes from the roots in `leaves` to their leaves.

    A few branches of a tree may be far deeper than the rest, so after `first_steps` the lanes that have arrived are
    swept out every few levels.
    """
    cdef int32_t[LANES] lanes, at, open_starts
    cdef Py_ssize_t left = 0, i
    cdef int32_t node, lane
    advance(nodes, first_steps, data, starts, n, leaves)
    depth -= first_steps
    if depth <= 0:
        return
    for i in range(n):
        lanes[left], at[left], open_starts[left] = i, leaves[i], starts[i]
        left += nodes[leaves[i]].child != leaves[i]
    while left:
        advance(nodes, STEPS_BETWEEN_SWEEPS, data, open_starts, left, at)
        n, left = left, 0
        for i in range(n):
            node, lane = at[i], lanes[i]
            leaves[lane] = node
            lanes[left], at[left], open_starts[left] = lane, node, open_starts[i]
            left += nodes[node].child != node


cdef inline void warm(const uint8_t* tree, Py_ssize_t size, Py_ssize_t n_rows) noexcept nogil:
    """Fetch a whole tree into the cache, if enough rows are coming to repay it."""
    cdef Py_ssize_t line
    if size // CACHE_LINE <= n_rows * LINES_PER_ROW:
        for line in range(size // CACHE_LINE):
            prefetch(tree, line * CACHE_LINE)


cdef inline void add_values(
    const double* values, Py_ssize_t width, const int32_t* leaves, Py_ssize_t n, double* sums
) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(width):
            sums[i * width + j] += values[leaves[i] * width + j]


def walk(
    const uint8_t[:, ::1] nodes, const int32_t[:, ::1] trees, const uint8_t[:, ::1] rows,
    const int32_t[::1] names, int64_t[:, :] leaves, const double[:, ::1] values, double[:, ::1] means,
):
    """Send at most BLOCK rows, given as bytes, down each tree: (root, steps before the first sweep, depth).

    The size of a node tells its type. Either leaves[row, tree] gets the leaf's entry in `names`, or means[row] gets the
    mean of its leaves' `values`, summed tree by tree as scikit-learn sums them; the other pair is None.
    """
    cdef Py_ssize_t n = rows.shape[0], n_trees = trees.shape[0], first = 0, together, stop, i, t
    cdef int32_t[LANES] starts, reached
    cdef int first_steps, depth
    cdef bint naming = names is not None
    cdef Py_ssize_t width = 0 if naming else values.shape[1]
    cdef double* sums = NULL if naming else &means[0, 0]
    with nogil:
        for i in range(n * width):
            sums[i] = 0
        together = min((MIN_LANES + n - 1) // n, n_trees)
        for t in range(together):
            for i in range(n):
                starts[t * n + i] = i * rows.shape[1]
        while first < n_trees:
            together = min(together, n_trees - first)
            first_steps = depth = 0
            for t in range(together):
                first_steps, depth = max(first_steps, trees[first + t, 1]), max(depth, trees[first + t, 2])
                for i in range(n):
                    reached[t * n + i] = trees[first + t, 0]
            if together == 1:
                stop = trees[first + 1, 0] if first + 1 < n_trees else nodes.shape[0]
                warm(&nodes[trees[first, 0], 0], (stop - trees[first, 0]) * nodes.shape[1], n)
            if nodes.shape[1] == sizeof(ByteNode):
                descend(<const ByteNode*>&nodes[0, 0], first_steps, depth, &rows[0, 0], starts, together * n, reached)
            elif nodes.shape[1] == sizeof(FloatNode):
                descend(<const FloatNode*>&nodes[0, 0], first_steps, depth, &rows[0, 0], starts, together * n, reached)
            else:
                descend(
                    <const MissingNode*>&nodes[0, 0], first_steps, depth, &rows[0, 0], starts, together * n, reached
                )
            for t in range(together):
                if naming:
                    for i in range(n):
                        leaves[i, first + t] = names[reached[t * n + i]]
                elif width == 1:  # with a constant width, the compiler drops the inner loop
                    add_values(&values[0, 0], 1, reached + t * n, n, sums)
                elif width == 2:
                    add_values(&values[0, 0], 2, reached + t * n, n, sums)
                else:
                    add_values(&values[0, 0], width, reached + t * n, n, sums)
            first += together
        for i in range(n * width):
            sums[i] /= n_trees


def all_finite(const float[:, ::1] rows):
    cdef const float* values = &rows[0, 0]
    cdef uint32_t carries = 0, bits
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0] * rows.shape[1]):
            memcpy(&bits, values + i, sizeof(float))
            carries |= (bits & 0x7F800000U) + 0x00800000U  # an exponent of all ones carries into the sign
    return not carries >> 31


BLOCK = LANES
