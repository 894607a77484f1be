# The three questions that mean-shift asks of a PointTree: the local mean, the points near by, and the nearest point.
# Each function searches `node`, which spans the leaves [first, stop).
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastrec_ext.point_tree cimport LEAF, VECTORS, PointTree, box_of, leaf_of, sums_of
from fastrec_ext.simd_double cimport (
    d_add,
    d_exp,
    d_fma,
    d_load,
    d_max,
    d_min,
    d_mul,
    d_set,
    d_smallest,
    d_store,
    d_sub,
    d_unless_above,
    f64x4,
)


cdef enum:
    RUN = 32  # a node of no more leaves than this is not descended: its leaves are tested four at a time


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


cdef inline bint has_ready_sums(const PointTree* tree, const Window* window) noexcept nogil:
    """Whether a node that lies wholly within the window adds just its own sums."""
    return not window.gaussian and tree.n_scaled == 0


cdef inline void leaf_distances(
    const double* leaf, Py_ssize_t d, Py_ssize_t n_scaled, const double* x, f64x4* out
) noexcept nogil:
    cdef f64x4 gap, centre
    cdef Py_ssize_t j, v
    for v in range(VECTORS):
        out[v] = d_set(0)
    for j in range(d):
        centre = d_set(x[j])
        for v in range(VECTORS):
            gap = d_sub(d_load(leaf + j * LEAF + 4 * v), centre)
            out[v] = d_fma(gap, gap, out[v])
        if j + 1 == n_scaled:
            for v in range(VECTORS):
                out[v] = d_mul(out[v], d_load(leaf + (d + 1) * LEAF + 4 * v))


cdef inline void add_products(double* lanes, const f64x4* a, const double* b) noexcept nogil:
    cdef f64x4 even = d_load(lanes), odd = d_set(0)
    cdef Py_ssize_t v
    for v in range(0, VECTORS, 2):
        even = d_fma(a[v], d_load(b + 4 * v), even)
        odd = d_fma(a[v + 1], d_load(b + 4 * v + 4), odd)
    d_store(lanes, d_add(even, odd))


cdef inline void add_leaf(
    const double* leaf, Py_ssize_t d, Py_ssize_t n_scaled, const Window* window, const double* x, double* sums
) noexcept nogil:
    cdef f64x4[VECTORS] pull
    cdef f64x4 height, total = d_load(sums + 4 * d), reach = d_set(window.reach)
    cdef Py_ssize_t j, v
    cdef const double* precisions = leaf + (d + 1) * LEAF
    leaf_distances(leaf, d, n_scaled, x, pull)
    for v in range(VECTORS):
        height = d_load(leaf + d * LEAF + 4 * v)
        if window.gaussian:
            height = d_mul(height, d_exp(d_mul(d_min(pull[v], reach), d_set(window.exponent))))
        pull[v] = d_unless_above(pull[v], reach, height)
        total = d_add(total, pull[v])
    d_store(sums + 4 * d, total)
    for j in range(n_scaled, d):
        add_products(sums + 4 * j, pull, leaf + j * LEAF)
    if n_scaled:
        add_products(sums + 4 * (d + 1), pull, precisions)
        for v in range(VECTORS):
            pull[v] = d_mul(pull[v], d_load(precisions + 4 * v))
        for j in range(n_scaled):
            add_products(sums + 4 * j, pull, leaf + j * LEAF)


cdef inline Py_ssize_t sort_out_leaves(
    const PointTree* tree, Py_ssize_t first, Py_ssize_t stop, const Window* window, const double* x, double* sums,
    Py_ssize_t* cut,
) noexcept nogil:
    """Add the sums of the leaves that a flat window covers. List in `cut`, and count, the others that it reaches."""
    cdef Py_ssize_t d = tree.d, stride = tree.n_leaves + 3, count = 0, i, j
    cdef f64x4 near, far, below, above, gap, reach = d_set(window.reach), zero = d_set(0)
    cdef double[4] verdicts
    cdef double[4] lanes = [0, 1, 2, 3]
    cdef const double* columns
    while first < stop:
        columns = tree.columns + first
        near = far = d_unless_above(d_set(stop - first), d_load(lanes), d_set(INFINITY))  # lanes past the end
        for j in range(d):
            below = d_sub(d_load(columns + j * stride), d_set(x[j]))
            above = d_sub(d_set(x[j]), d_load(columns + (d + j) * stride))
            gap = d_max(d_max(below, above), zero)
            near = d_fma(gap, gap, near)
            gap = d_min(below, above)
            far = d_fma(gap, gap, far)
            if j + 1 == tree.n_scaled:
                near = d_mul(near, d_max(d_load(columns + 2 * d * stride), d_set(DBL_MIN)))
        near = d_unless_above(near, reach, d_set(1))
        if has_ready_sums(tree, window):
            near = d_sub(near, d_unless_above(far, reach, near))
            for j in range(d + 1):
                gap = d_unless_above(far, reach, d_load(columns + (2 * d + 1 + j) * stride))
                d_store(sums + 4 * j, d_add(d_load(sums + 4 * j), gap))
        d_store(verdicts, near)
        for i in range(4):
            cut[count] = first + i
            count += <Py_ssize_t>verdicts[i]
        first += 4
    return count


cdef inline void add_run(
    const PointTree* tree, Py_ssize_t first, Py_ssize_t stop, const Window* window, const double* x, double* sums
) noexcept nogil:
    cdef Py_ssize_t[RUN] cut
    cdef Py_ssize_t count = sort_out_leaves(tree, first, stop, window, x, sums, cut), i
    for i in range(count):
        # With constant sizes, the compiler unrolls the loops over the axes.
        if tree.d == 3 and tree.n_scaled == 0:
            add_leaf(leaf_of(tree, cut[i]), 3, 0, window, x, sums)
        else:
            add_leaf(leaf_of(tree, cut[i]), tree.d, tree.n_scaled, window, x, sums)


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
    if stop - first <= RUN:
        add_run(tree, first, stop, window, x, sums)
    elif has_ready_sums(tree, window) and greatest_distance(tree, node, x) <= window.reach:
        for j in range(tree.d + 1):
            sums[4 * j] += sums_of(tree, node)[j]
    else:
        add_window(tree, node + 1, first, middle, window, x, sums)
        add_window(tree, node + 2 * (middle - first), middle, stop, window, x, sums)


cdef inline void store_distances(const PointTree* tree, Py_ssize_t leaf, const double* x, double* out) noexcept nogil:
    cdef f64x4[VECTORS] distances
    cdef Py_ssize_t v
    leaf_distances(leaf_of(tree, leaf), tree.d, tree.n_scaled, x, distances)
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
