# From a grid of cells to the leaves of a Hough forest, and from the leaves to votes.
#
# A voter is a patch of cells, named by where its first cell lies in the grid. Each node of the forest has a weight,
# its probability of being on an object, and a ballot of 4 x 8 bytes: for each of eight votes, the offset to the
# object's centre in x and in y (cells, plus the reach), the Hough map, and the log of the aspect (32nds, plus 128).
# Voter (x, y) casts a vote into hough[map, y + MARGIN + ballot y, x + MARGIN + ballot x].
from libc.stdint cimport int32_t, uint8_t

from .simd cimport i32x8, i_add, i_load_u8, i_mul, i_set, i_store
from .tree_walk cimport ByteNode, descend_bytes


cdef enum:
    MARGIN = 4  # empty cells around the votes, for the Parzen window and the search for peaks
    BATCH = 512  # voters that go through all the trees together, while their cells are in the cache
    BALLOT = 32


ctypedef struct Forest:
    const ByteNode* nodes
    const int32_t* trees  # root and depth of each
    Py_ssize_t n_trees
    const float* screens
    const float* weights
    const uint8_t* ballots

ctypedef struct Voters:
    int32_t* places  # in a grid whose rows of cells are `row_bytes` apart
    int32_t* leaves  # (n, n_trees)
    Py_ssize_t n
    int row_bytes

ctypedef struct Hough:
    float* cells  # (maps, rows, stride)
    Py_ssize_t rows, stride


cdef inline void route_voters(Forest forest, const uint8_t* grid, Voters* voters, int32_t* reached) noexcept nogil:
    """Send voters down the trees. `reached` is scratch, n_trees * BATCH long.

    After tree t, those whose weights so far sum to under screens[t] are dropped as background.
    The others move to the front, and get their leaves.
    """
    cdef Py_ssize_t n_trees = forest.n_trees, kept = 0, batch, first, n, i, t, left
    cdef int32_t[BATCH] found, starts, slots
    cdef float[BATCH] totals
    cdef float total
    for batch in range((voters.n + BATCH - 1) // BATCH):
        first = batch * BATCH
        n = min(BATCH, voters.n - first)
        for i in range(n):
            starts[i], slots[i], totals[i] = voters.places[first + i], i, 0
        for t in range(n_trees):
            descend_bytes(forest.nodes, forest.trees[2 * t], forest.trees[2 * t + 1], grid, starts, n, found)
            left = 0
            for i in range(n):
                reached[slots[i] * n_trees + t] = found[i]
                total = totals[i] + forest.weights[found[i]]
                starts[left], slots[left], totals[left] = starts[i], slots[i], total
                left += total >= forest.screens[t]
            n = left
        for i in range(n):
            voters.places[kept] = starts[i]
            for t in range(n_trees):
                voters.leaves[kept * n_trees + t] = reached[slots[i] * n_trees + t]
            kept += 1
    voters.n = kept


cdef inline void cast_votes(Forest forest, Voters voters, Hough hough) noexcept nogil:
    """Add every vote of every voter's leaves to the Hough space."""
    cdef Py_ssize_t voter = 0, n, i, t, v
    cdef i32x8 row = i_set(hough.stride), plane = i_set(hough.stride * hough.rows)
    cdef int32_t cells[BATCH][8]
    cdef int32_t[BATCH] voting, origins
    cdef int32_t place, origin, leaf
    cdef const uint8_t* ballot
    cdef float weight
    # Three short loops without branches, so that the cache misses on the leaves overlap.
    while voter < voters.n:
        n = 0
        while voter < voters.n and n + forest.n_trees <= BATCH:
            place = voters.places[voter]
            origin = (place // voters.row_bytes + MARGIN) * hough.stride + place % voters.row_bytes + MARGIN
            for t in range(forest.n_trees):
                leaf = voters.leaves[voter * forest.n_trees + t]
                voting[n], origins[n] = leaf, origin
                n += forest.weights[leaf] > 0
            voter += 1
        for i in range(n):
            ballot = forest.ballots + BALLOT * <Py_ssize_t>voting[i]
            i_store(
                cells[i],
                i_add(
                    i_add(i_load_u8(ballot), i_mul(i_load_u8(ballot + 8), row)),
                    i_add(i_mul(i_load_u8(ballot + 16), plane), i_set(origins[i])),
                ),
            )
        for i in range(n):
            weight = forest.weights[voting[i]]
            for v in range(8):
                hough.cells[cells[i][v]] += weight
