# The three questions that mean-shift asks of a PointTree: the local mean, the points near by, and the nearest point.
# Each function searches `node`, which spans the leaves [first, stop).
from libc.stdint cimport int64_t

from fastrec_ext.point_tree cimport LEAF, VECTORS, PointTree, box_of, leaf_of, sums_of
from fastrec_ext.simd_double cimport (
    d_add,
    d_exp,
    d_fma,
    d_load,
    d_min,
    d_mul,
    d_set,
    d_smallest,
    d_store,
    d_sub,
    d_unless_above,
    f64x4,
)


ctypedef struct Window:
    bint gaussian  # otherwise flat
    double exponent  # the Gaussian is exp(exponent * squared distance)
    double reach  # the squared distance beyond which the kernel is zero


cdef inline double least_distance(const PointTree* tree, Py_ssize_t node, const double* x) noexcept nogil:
    """No point in the node is at a smaller squared distance."""
    cdef const double* box = box_of(tree, node)
    cdef Py_ssize_t d = tree.d, j
    cdef double total = 0, gap
    for j in range(d):
        gap = x[j] - min(max(x[j], box[j]), box[d + j])
        total += gap * gap
        if j + 1 == tree.n_scaled:
            total *= box[2 * d]
    return total


cdef inline double greatest_distance(const PointTree* tree, Py_ssize_t node, const double* x) noexcept nogil:
    """No point in the node is at a greater squared distance. Only for trees with one bandwidth."""
    cdef const double* box = box_of(tree, node)
    cdef Py_ssize_t j
    cdef double total = 0, gap
    for j in range(tree.d):
        gap = max(x[j] - box[j], box[tree.d + j] - x[j])
        total += gap * gap
    return total


cdef inline void leaf_distances(const PointTree* tree, const double* leaf, const double* x, f64x4* out) noexcept nogil:
    cdef f64x4 gap, centre
    cdef Py_ssize_t j, v
    for v in range(VECTORS):
        out[v] = d_set(0)
    for j in range(tree.d):
        centre = d_set(x[j])
        for v in range(VECTORS):
            gap = d_sub(d_load(leaf + j * LEAF + 4 * v), centre)
            out[v] = d_fma(gap, gap, out[v])
        if j + 1 == tree.n_scaled:
            for v in range(VECTORS):
                out[v] = d_mul(out[v], d_load(leaf + (tree.d + 1) * LEAF + 4 * v))


cdef inline void add_products(double* lanes, const f64x4* a, const double* b) noexcept nogil:
    cdef f64x4 even = d_load(lanes), odd = d_set(0)
    cdef Py_ssize_t v
    for v in range(0, VECTORS, 2):
        even = d_fma(a[v], d_load(b + 4 * v), even)
        odd = d_fma(a[v + 1], d_load(b + 4 * v + 4), odd)
    d_store(lanes, d_add(even, odd))


cdef inline void add_leaf(
    const PointTree* tree, const double* leaf, const Window* window, const double* x, double* sums
) noexcept nogil:
    cdef f64x4[VECTORS] pull
    cdef f64x4 height, total = d_load(sums + 4 * tree.d), reach = d_set(window.reach)
    cdef Py_ssize_t d = tree.d, j, v
    cdef const double* precisions = leaf + (d + 1) * LEAF
    leaf_distances(tree, leaf, x, pull)
    for v in range(VECTORS):
        height = d_load(leaf + d * LEAF + 4 * v)
        if window.gaussian:
            height = d_mul(height, d_exp(d_mul(d_min(pull[v], reach), d_set(window.exponent))))
        pull[v] = d_unless_above(pull[v], reach, height)
        total = d_add(total, pull[v])
    d_store(sums + 4 * d, total)
    for j in range(tree.n_scaled, d):
        add_products(sums + 4 * j, pull, leaf + j * LEAF)
    if tree.n_scaled:
        add_products(sums + 4 * (d + 1), pull, precisions)
        for v in range(VECTORS):
            pull[v] = d_mul(pull[v], d_load(precisions + 4 * v))
        for j in range(tree.n_scaled):
            add_products(sums + 4 * j, pull, leaf + j * LEAF)


cdef inline void add_window(
    const PointTree* tree, Py_ssize_t node, Py_ssize_t first, Py_ssize_t stop, const Window* window, const double* x,
    double* sums,
) noexcept nogil:
    """With k = weight * kernel, add to the four lanes of each of the d + 2 `sums`:

    k * coordinate (times precision on the scaled axes), then k, then k * precision.
    """
    cdef Py_ssize_t middle = (first + stop) // 2, j
    if least_distance(tree, node, x) > window.reach:
        return
    if stop - first == 1:
        add_leaf(tree, leaf_of(tree, first), window, x, sums)
    elif not window.gaussian and tree.n_scaled == 0 and greatest_distance(tree, node, x) < window.reach:
        for j in range(tree.d + 1):  # a flat window that covers the node takes its ready-made sums
            sums[4 * j] += sums_of(tree, node)[j]
    else:
        add_window(tree, node + 1, first, middle, window, x, sums)
        add_window(tree, node + 2 * (middle - first), middle, stop, window, x, sums)


cdef inline void store_distances(const PointTree* tree, Py_ssize_t leaf, const double* x, double* out) noexcept nogil:
    cdef f64x4[VECTORS] distances
    cdef Py_ssize_t v
    leaf_distances(tree, leaf_of(tree, leaf), x, distances)
    for v in range(VECTORS):
        d_store(out + 4 * v, distances[v])


cdef inline void claim(
    const PointTree* tree, Py_ssize_t node, Py_ssize_t first, Py_ssize_t stop, const double* x, double reach,
    int64_t label, int64_t* labels,
) noexcept nogil:
    """Give `label` to each point within the squared distance `reach` whose label is still negative."""
    cdef Py_ssize_t middle = (first + stop) // 2, i, index
    cdef double[LEAF] distances
    if least_distance(tree, node, x) > reach:
        return
    if stop - first > 1:
        claim(tree, node + 1, first, middle, x, reach, label, labels)
        claim(tree, node + 2 * (middle - first), middle, stop, x, reach, label, labels)
        return
    store_distances(tree, first, x, distances)
    for i in range(min(tree.n - first * LEAF, <Py_ssize_t>LEAF)):
        index = tree.order[first * LEAF + i].index
        if distances[i] <= reach and labels[index] < 0:
            labels[index] = label


cdef inline void find_nearest(
    const PointTree* tree, Py_ssize_t node, Py_ssize_t first, Py_ssize_t stop, const double* x, double* best,
    int64_t* nearest,
) noexcept nogil:
    """Improve on the point `nearest`, at the squared distance `best`. Of equals, the lowest index wins."""
    cdef Py_ssize_t middle = (first + stop) // 2, other = node + 2 * (middle - first), i, index
    cdef double[LEAF] distances
    cdef double left, right, least
    cdef f64x4 lanes
    if stop - first > 1:
        left, right = least_distance(tree, node + 1, x), least_distance(tree, other, x)
        if right < left and right <= best[0]:
            find_nearest(tree, other, middle, stop, x, best, nearest)
        if left <= best[0]:
            find_nearest(tree, node + 1, first, middle, x, best, nearest)
        if left <= right <= best[0]:
            find_nearest(tree, other, middle, stop, x, best, nearest)
        return
    store_distances(tree, first, x, distances)
    lanes = d_load(distances)
    for i in range(4, LEAF, 4):
        lanes = d_min(lanes, d_load(distances + i))
    least = d_smallest(lanes)
    if least > best[0]:
        return
    index = nearest[0] if least == best[0] else tree.n - 1
    for i in range(min(tree.n - first * LEAF, <Py_ssize_t>LEAF)):
        index = min(index, tree.order[first * LEAF + i].index + (distances[i] != least) * tree.n)
    best[0], nearest[0] = least, index
