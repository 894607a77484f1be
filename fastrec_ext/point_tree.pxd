# A k-d tree over weighted points, each with a bandwidth of its own. point_search.pxd queries it.
#
# The squared distance from x to point i is
#     precision[i] * sum((x[j] - p[i, j])**2 for j < n_scaled) + sum((x[j] - p[i, j])**2 for j >= n_scaled)
# so a point's bandwidth on the first n_scaled axes is 1 / sqrt(precision) times that on the others.
from libc.math cimport INFINITY

from fastrec_ext.hashing cimport scramble
from fastrec_ext.signals cimport LONG_WORK, allow_interrupt


cdef enum:
    LEAF = 32  # points in a leaf: eight vectors, which fit in registers
    VECTORS = 8
    MAX_PRECISION_RATIO = 8  # about an octave and a half of scale


ctypedef struct Ranked:
    double key
    Py_ssize_t index


# Node 0 is the root. A node over the leaves [first, stop) is followed by its left child, over [first, middle), and
# then by its right child, which is therefore 2 * (middle - first) nodes on.
ctypedef struct PointTree:
    Py_ssize_t n, d, n_scaled, n_leaves
    double* leaves  # (n_leaves, d + 2, LEAF): coordinates, weight, precision. Padding has no weight.
    double* nodes  # (2 * n_leaves - 1, 3 * d + 2): see the next functions
    double* columns  # (3 * d + 2, n_leaves + 3): the leaves' own nodes again, transposed and padded with zeros
    Ranked* order  # (n,): the caller's index of each point in `leaves`


cdef inline double* box_of(const PointTree* tree, Py_ssize_t node) noexcept nogil:
    """d lower bounds, d upper bounds, and then the least precision."""
    return tree.nodes + node * (3 * tree.d + 2)


cdef inline double* sums_of(const PointTree* tree, Py_ssize_t node) noexcept nogil:
    """The d sums of weight * coordinate, and then the sum of the weights."""
    return box_of(tree, node) + 2 * tree.d + 1


cdef inline double* leaf_of(const PointTree* tree, Py_ssize_t leaf) noexcept nogil:
    return tree.leaves + leaf * (tree.d + 2) * LEAF


cdef inline Py_ssize_t partition(Ranked* items, Py_ssize_t n, double pivot, bint or_equal) noexcept nogil:
    """Move the keys below `pivot` to the front, without a branch, and count them."""
    cdef Py_ssize_t count = 0, i
    cdef Ranked item
    for i in range(n):
        item = items[i]
        items[i] = items[count]
        items[count] = item
        count += (item.key <= pivot) if or_equal else (item.key < pivot)
    return count


cdef inline void select_smallest(Ranked* items, Py_ssize_t n, Py_ssize_t wanted) noexcept nogil:
    """Move the `wanted` smallest keys to the front."""
    cdef Py_ssize_t count
    cdef double pivot
    while 0 < wanted < n:
        pivot = items[scramble(n + wanted) % <size_t>n].key
        count = partition(items, n, pivot, False)
        if count >= wanted:
            n = count
            continue
        if count == 0:
            count = max(partition(items, n, pivot, True), 1)
        items += count
        n -= count
        wanted -= count


cdef inline void fill_leaf(
    PointTree* tree, Py_ssize_t node, Py_ssize_t leaf, const double* points, const double* weights,
    const double* precisions,
) noexcept nogil:
    cdef Py_ssize_t d = tree.d, count = min(tree.n - leaf * LEAF, <Py_ssize_t>LEAF), i, j, index
    cdef double* values = leaf_of(tree, leaf)
    cdef double* box = box_of(tree, node)
    cdef double* sums = sums_of(tree, node)
    cdef double low, high, total, value
    for i in range(LEAF):
        index = tree.order[leaf * LEAF + min(i, count - 1)].index
        for j in range(d):
            values[j * LEAF + i] = points[index * d + j]
        values[d * LEAF + i] = 0 if i >= count else 1 if weights == NULL else weights[index]
        values[(d + 1) * LEAF + i] = 1 if precisions == NULL else precisions[index]
    for j in range(d + 1):
        low, high, total = INFINITY, -INFINITY, 0
        for i in range(count):
            value = values[(j if j < d else d + 1) * LEAF + i]
            low, high = min(low, value), max(high, value)
            total += values[d * LEAF + i] * (value if j < d else 1)
        sums[j] = total
        if j < d:
            box[j], box[d + j] = low, high
        else:
            box[2 * d] = low
    for j in range(3 * d + 2):
        tree.columns[j * (tree.n_leaves + 3) + leaf] = box[j]


cdef inline Py_ssize_t widest_axis(
    const PointTree* tree, const Ranked* items, Py_ssize_t n, const double* points, const double* precisions
) noexcept nogil:
    """Judged from a sample of the points, in bandwidths."""
    cdef Py_ssize_t stride = n // 16, best = 0, i, j
    cdef double widest = -1, low, high, value, width
    if tree.n_scaled:  # one wide point would keep a node of narrow ones from being pruned, so scales part first
        low, high = INFINITY, 0
        for i in range(n):
            low, high = min(low, precisions[items[i].index]), max(high, precisions[items[i].index])
        if high > MAX_PRECISION_RATIO * low:
            return tree.d - 1
    for j in range(tree.d):
        low, high = INFINITY, -INFINITY
        for i in range(16):
            value = points[items[i * stride].index * tree.d + j]
            low, high = min(low, value), max(high, value)
        width = (high - low) * (high - low)
        if j < tree.n_scaled:
            width *= precisions[items[0].index]
        if width > widest:
            widest, best = width, j
    return best


cdef inline int grow(
    PointTree* tree, Py_ssize_t node, Py_ssize_t first, Py_ssize_t stop, const double* points, const double* weights,
    const double* precisions,
) except -1 nogil:
    if stop - first == 1:
        fill_leaf(tree, node, first, points, weights, precisions)
        return 0
    cdef Py_ssize_t d = tree.d, middle = (first + stop) // 2, n = min(stop * LEAF, tree.n) - first * LEAF, i, j
    cdef Ranked* items = tree.order + first * LEAF
    cdef Py_ssize_t axis = widest_axis(tree, items, n, points, precisions), other = node + 2 * (middle - first)
    if n > LONG_WORK:
        allow_interrupt()
    for i in range(n):
        items[i].key = points[items[i].index * d + axis]
    select_smallest(items, n, (middle - first) * LEAF)
    grow(tree, node + 1, first, middle, points, weights, precisions)
    grow(tree, other, middle, stop, points, weights, precisions)

    cdef double* box = box_of(tree, node)
    cdef const double* left = box_of(tree, node + 1)
    cdef const double* right = box_of(tree, other)
    for j in range(d):
        box[j], box[d + j] = min(left[j], right[j]), max(left[d + j], right[d + j])
    box[2 * d] = min(left[2 * d], right[2 * d])
    for j in range(2 * d + 1, 3 * d + 2):
        box[j] = left[j] + right[j]
    return 0
