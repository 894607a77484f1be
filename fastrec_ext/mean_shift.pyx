"""Mean-shift over a k-d tree.

The density at x is sum(weight[i] * K(squared distance to point i)), with the distance of point_tree.pxd. Setting its
gradient to zero gives the step: each coordinate moves to the mean of the points', weighted by weight * K, and on the
scaled axes by precision too.
"""

cimport cython
from libc.math cimport INFINITY, exp, floor
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, malloc, qsort
from libc.string cimport memcpy, memset

from fastrec_ext.cell_table cimport CellTable, extend_key, open_table, set_default
from fastrec_ext.point_search cimport Window, add_window, claim, find_nearest
from fastrec_ext.point_tree cimport LEAF, PointTree, Ranked, grow
from fastrec_ext.signals cimport LONG_WORK, allow_interrupt
from fastrec_ext.simd_double cimport d_load, d_sum

cdef double TOLERANCE = 1e-3  # a step shorter than this many bandwidths ends a climb, as in scikit-learn
cdef double COARSE_TOLERANCE = 0.02  # the same for find_modes: a box needs no more
cdef double TRAIL_CELLS = 4  # cells to a bandwidth, in which find_modes takes two climbs to have met
cdef double LARGEST = 1e100  # of find_modes' inputs, so that no square or sum overflows
cdef double LARGEST_LOG_SCALE = 50
cdef enum:
    MAX_STEPS = 300
    SEEDS_BETWEEN_SIGNALS = 4096


cdef void* allocate(size_t size) except NULL:
    cdef void* memory = malloc(size)
    if memory == NULL:
        raise MemoryError()
    return memory


cdef Window make_window(bint gaussian, double bandwidth, Py_ssize_t d) noexcept nogil:
    cdef Window window
    window.gaussian, window.exponent = gaussian, -0.5 / (bandwidth * bandwidth)
    # In any dimension, over 99.9% of a Gaussian's mass lies within sqrt(13 + 2 * d) standard deviations.
    window.reach = bandwidth * bandwidth * (13 + 2 * d if gaussian else 1)
    return window


@cython.final
cdef class Tree:
    """An index of n >= 1 finite points. It is not changed by use, so threads may share it."""

    cdef PointTree tree

    def __dealloc__(self):
        free(self.tree.leaves)

    cdef int build(
        self, const double* points, const double* weights, const double* precisions, Py_ssize_t n, Py_ssize_t d,
        Py_ssize_t n_scaled,
    ) except -1:
        cdef PointTree* tree = &self.tree
        tree.n, tree.d, tree.n_scaled, tree.n_leaves = n, d, n_scaled, (n + LEAF - 1) // LEAF
        cdef Py_ssize_t in_leaves = tree.n_leaves * (d + 2) * LEAF, in_nodes = 2 * tree.n_leaves * (3 * d + 2), i
        cdef Py_ssize_t in_columns = (tree.n_leaves + 3) * (3 * d + 2)
        tree.leaves = <double*>allocate((in_leaves + in_nodes + in_columns) * sizeof(double) + n * sizeof(Ranked))
        tree.nodes = tree.leaves + in_leaves
        tree.columns = tree.nodes + in_nodes
        tree.order = <Ranked*>(tree.columns + in_columns)
        with nogil:
            memset(tree.columns, 0, in_columns * sizeof(double))
            for i in range(n):
                tree.order[i].index = i
            grow(tree, 0, 0, tree.n_leaves, points, weights, precisions)
        return 0

    cdef double step(self, const Window* window, double* x, double* sums, double* density) noexcept nogil:
        """Move x to the mean of its window. Gives the density where it was, and returns the step's squared length."""
        cdef Py_ssize_t d = self.tree.d, n_scaled = self.tree.n_scaled, j
        memset(sums, 0, 4 * (d + 2) * sizeof(double))
        add_window(&self.tree, 0, 0, self.tree.n_leaves, window, x, sums)
        cdef double total = d_sum(d_load(sums + 4 * d)), scaled_total = d_sum(d_load(sums + 4 * (d + 1)))
        cdef double length = 0, mean
        density[0] = total
        if not total > 0 or (n_scaled and not scaled_total > 0):
            return 0
        for j in range(d):
            mean = d_sum(d_load(sums + 4 * j)) / (scaled_total if j < n_scaled else total)
            length += (mean - x[j]) * (mean - x[j])
            x[j] = mean
            if j + 1 == n_scaled:
                length *= scaled_total / total
        return length

    def climb(
        self, double[:, ::1] seeds, bint gaussian, double bandwidth, int64_t max_iter, double[::1] density,
        int64_t[::1] iterations,
    ):
        """Move each seed, in place, until it settles. Its density is zero if no weight lies in its window."""
        cdef Window window = make_window(gaussian, bandwidth, self.tree.d)
        cdef double settled = (TOLERANCE * bandwidth) ** 2
        cdef bytearray room = bytearray(4 * (self.tree.d + 2) * sizeof(double))
        cdef double* sums = <double*><char*>room
        cdef Py_ssize_t i
        with nogil:
            for i in range(seeds.shape[0]):
                iterations[i] = 0
                while self.step(&window, &seeds[i, 0], sums, &density[i]) > settled and iterations[i] < max_iter:
                    iterations[i] += 1
                    if self.tree.n * self.tree.d > LONG_WORK * 8:
                        allow_interrupt()

    def merge(self, const double[:, ::1] points, double bandwidth, int64_t[::1] leaders, Py_ssize_t start,
              Py_ssize_t stop):
        """Each of the tree's own `points` in turn, unless it has a leader (>= 0), leads the free ones near it."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(start, stop):
                if leaders[i] < 0:
                    claim(&self.tree, 0, 0, self.tree.n_leaves, &points[i, 0], bandwidth * bandwidth, i, &leaders[0])

    def nearest(self, const double[:, ::1] points, int64_t[::1] indices, double[::1] squared_distances):
        cdef Py_ssize_t i
        with nogil:
            for i in range(points.shape[0]):
                indices[i], squared_distances[i] = 0, INFINITY
                find_nearest(&self.tree, 0, 0, self.tree.n_leaves, &points[i, 0], &squared_distances[i], &indices[i])


def build_tree(const double[:, ::1] points, const double[::1] weights=None, const double[::1] precisions=None):
    """With `precisions`, every axis but the last is scaled."""
    cdef Tree tree = Tree()
    tree.build(
        &points[0, 0], &weights[0] if weights is not None else NULL, &precisions[0] if precisions is not None else NULL,
        points.shape[0], points.shape[1], 0 if precisions is None else points.shape[1] - 1,
    )
    return tree


def number_cells(const double[:, ::1] cells, int64_t[::1] numbers):
    """Number the distinct rows in the order in which they first appear, and return how many there are."""
    cdef CellTable table
    cdef Py_ssize_t count = 0, i, j
    cdef uint64_t key
    open_table(&table, cells.shape[0])
    with nogil:
        for i in range(cells.shape[0]):
            key = 0
            for j in range(cells.shape[1]):
                key = extend_key(key, cells[i, j])
            numbers[i] = set_default(&table, key, count)
            count += numbers[i] == count
    free(table.entries)
    return count


cdef int by_falling_key(const void* first, const void* second) noexcept nogil:
    cdef const Ranked* a = <const Ranked*>first
    cdef const Ranked* b = <const Ranked*>second
    return (a.key < b.key) - (a.key > b.key) or (a.index > b.index) - (a.index < b.index)


@cython.final
cdef class ModeSearch:
    """All of mean-shift for points in (x, y, log scale), in one call. Inside, positions are in bandwidths."""

    cdef Py_ssize_t n, n_summits
    cdef double[3] bandwidth
    cdef double* points  # (n, 3); this heads one block of memory, which the next five share
    cdef double* weights
    cdef double* precisions
    cdef double* summits  # (n_summits, 3): where the climbs that met no earlier trail ended
    cdef Ranked* heights
    cdef int64_t* summit_labels
    cdef CellTable trails  # the first seed to have passed through each cell

    def __dealloc__(self):
        free(self.points)
        free(self.trails.entries)

    cdef int load(self, const double* points, const double* weights, Py_ssize_t n, bint normalise) except -1:
        cdef Py_ssize_t i, j
        self.n = n
        self.points = <double*>allocate(n * (9 * sizeof(double) + sizeof(Ranked)))
        self.weights, self.precisions, self.summits = self.points + 3 * n, self.points + 4 * n, self.points + 5 * n
        self.summit_labels, self.heights = <int64_t*>(self.points + 8 * n), <Ranked*>(self.points + 9 * n)
        open_table(&self.trails, 4 * n + 64)
        for i in range(n):
            for j in range(3):
                self.points[3 * i + j] = points[3 * i + j] / self.bandwidth[j]
                if not (0 < self.bandwidth[j] < LARGEST and abs(self.points[3 * i + j]) < LARGEST):
                    raise ValueError("the points must be finite, and the bandwidths positive and finite")
            if not (0 <= weights[i] < LARGEST and abs(points[3 * i + 2]) <= LARGEST_LOG_SCALE):
                raise ValueError("the weights must be finite and not negative, and the log scales within -50 to 50")
            self.precisions[i] = exp(-2 * points[3 * i + 2])
            self.weights[i] = weights[i] * (self.precisions[i] if normalise else 1)
        return 0

    cdef uint64_t cell_of(self, const double* x) noexcept nogil:
        cdef double level = floor(x[2] * TRAIL_CELLS)
        cdef double cells = TRAIL_CELLS * exp(-(level + 0.5) / TRAIL_CELLS * self.bandwidth[2])
        return extend_key(extend_key(extend_key(0, level), floor(x[0] * cells)), floor(x[1] * cells))

    cdef void climb(self, Tree index, int64_t seed, int64_t* reached) noexcept nogil:
        """Set reached[seed] to a summit. A climb that crosses an earlier one would follow it, so it stops there."""
        cdef Window window = make_window(True, 1, 3)
        cdef double[20] sums
        cdef double* x = self.summits + 3 * self.n_summits
        cdef int64_t pioneer
        memcpy(x, self.points + 3 * seed, 3 * sizeof(double))
        for _ in range(MAX_STEPS):
            pioneer = set_default(&self.trails, self.cell_of(x), seed)
            if pioneer != seed:
                reached[seed] = reached[pioneer]
                return
            if index.step(&window, x, sums, &self.heights[self.n_summits].key) <= COARSE_TOLERANCE * COARSE_TOLERANCE:
                break
        reached[seed] = self.heights[self.n_summits].index = self.n_summits
        self.n_summits += 1

    cdef int climb_all(self, int64_t* reached) except -1:
        cdef Tree index = Tree()
        cdef Py_ssize_t i
        index.build(self.points, self.weights, self.precisions, self.n, 3, 2)
        with nogil:
            for i in range(self.n):
                self.climb(index, index.tree.order[i].index, reached)  # the tree's order keeps the cache warm
                if (i + 1) % SEEDS_BETWEEN_SIGNALS == 0:
                    allow_interrupt()
        return 0

    cdef Py_ssize_t merge(self, double* modes, double* density) except -1:
        """From the highest down, each summit that is still free is a mode and takes those within a bandwidth."""
        cdef Tree index = Tree()
        cdef Py_ssize_t count = 0, i, j
        cdef const double* summit
        for i in range(self.n_summits):
            self.precisions[i] = exp(-2 * self.summits[3 * i + 2] * self.bandwidth[2])
            self.summit_labels[i] = -1
        index.build(self.summits, NULL, self.precisions, self.n_summits, 3, 2)
        with nogil:
            qsort(self.heights, self.n_summits, sizeof(Ranked), by_falling_key)
            for i in range(self.n_summits):
                if self.summit_labels[self.heights[i].index] < 0:
                    summit = self.summits + 3 * self.heights[i].index
                    claim(&index.tree, 0, 0, index.tree.n_leaves, summit, 1, count, self.summit_labels)
                    for j in range(3):
                        modes[3 * count + j] = summit[j] * self.bandwidth[j]
                    density[count] = self.heights[i].key
                    count += 1
                    if count % SEEDS_BETWEEN_SIGNALS == 0:
                        allow_interrupt()
        return count


def find_modes(
    const double[:, ::1] points, const double[::1] weights, bandwidth, bint normalise, double[:, ::1] modes,
    double[::1] density, int64_t[::1] labels,
):
    """Fill `labels` and the first rows of `modes` and `density`, and return how many.

    The caller checks the shapes. The values are checked here, where it costs next to nothing.
    """
    cdef ModeSearch search = ModeSearch()
    cdef Py_ssize_t count, i
    search.bandwidth = bandwidth
    search.load(&points[0, 0], &weights[0], points.shape[0], normalise)
    search.climb_all(&labels[0])
    count = search.merge(&modes[0, 0], &density[0])
    for i in range(search.n):
        labels[i] = search.summit_labels[labels[i]]
    return count
