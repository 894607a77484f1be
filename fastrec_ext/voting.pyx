"""One tile of one pyramid level, from its cells to its Hough peaks.

A voter is a patch of cells, named by where its first cell lies in the grid. Each node of the forest has a weight,
its probability of being on an object, and a ballot of 4 x 8 bytes: for each of eight votes, the offset to the
object's centre in x and in y (cells, plus the reach), the Hough map, and the log of the aspect (32nds, plus 128).
Voter (x, y) casts a vote into hough[map, y + MARGIN + ballot y, x + MARGIN + ballot x].
"""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from .simd cimport (
    f32x8, f_abs, f_add, f_fma, f_from_int, f_less, f_load, f_max, f_mul, f_set, f_store, f_sub, f_sum, i32x8, i_add,
    i_load_u8, i_mask_bits, i_mul, i_set, i_store,
)
from .tree_walk cimport ByteNode, descend_bytes
from .workspace cimport floats_of, workspace

cdef enum:
    MARGIN = 4  # empty cells around the votes, for the Parzen window and the search for peaks
    BATCH = 512  # voters that go through all the trees together, while their cells are in the cache


def route(
    const uint8_t[:, ::1] nodes, const int32_t[:, ::1] trees, const float[::1] weights, const float[::1] screens,
    const uint8_t[::1] grid, int32_t[::1] voters, int32_t[:, ::1] leaves,
):
    """Send voters down the trees, each (root, depth), and return how many are left.

    After tree t, those whose weights so far sum to under screens[t] are dropped as background.
    The others move to the front of `voters`, and leaves[i, t] is the leaf of voter i in tree t.
    """
    cdef Py_ssize_t n_trees = trees.shape[0], kept = 0, batch, first, n, i, t, left
    cdef bytearray space = workspace(n_trees * BATCH)
    cdef int32_t* reached = <int32_t*>floats_of(space)
    cdef int32_t found[BATCH]
    cdef int32_t starts[BATCH]
    cdef int32_t places[BATCH]
    cdef float totals[BATCH]
    cdef float total
    with nogil:
        for batch in range((voters.shape[0] + BATCH - 1) // BATCH):
            first = batch * BATCH
            n = min(BATCH, voters.shape[0] - first)
            for i in range(n):
                starts[i], places[i], totals[i] = voters[first + i], i, 0
            for t in range(n_trees):
                descend_bytes(<const ByteNode*>&nodes[0, 0], trees[t, 0], trees[t, 1], &grid[0], starts, n, found)
                left = 0
                for i in range(n):
                    reached[places[i] * n_trees + t] = found[i]
                    total = totals[i] + weights[found[i]]
                    starts[left], places[left], totals[left] = starts[i], places[i], total
                    left += total >= screens[t]
                n = left
            for i in range(n):
                voters[kept] = starts[i]
                for t in range(n_trees):
                    leaves[kept, t] = reached[places[i] * n_trees + t]
                kept += 1
    return kept


def cast(
    const float[::1] weights, const uint8_t[:, :, ::1] ballots, const int32_t[::1] voters, const int32_t[:, ::1] leaves,
    int row_bytes, float[:, :, ::1] hough,
):
    """Add every vote of every voter's leaves to the Hough space."""
    cdef Py_ssize_t stride = hough.shape[2], voter = 0, n, i, t, v
    cdef i32x8 row = i_set(stride), plane = i_set(stride * hough.shape[1])
    cdef int32_t cells[BATCH][8]
    cdef int32_t voting[BATCH]
    cdef int32_t origins[BATCH]
    cdef int32_t origin
    cdef const uint8_t* ballot
    cdef float* space = &hough[0, 0, 0]
    cdef float weight
    with nogil:
        # Three short loops without branches, so that the cache misses on the leaves overlap.
        while voter < voters.shape[0]:
            n = 0
            while voter < voters.shape[0] and n + leaves.shape[1] <= BATCH:
                origin = (voters[voter] // row_bytes + MARGIN) * stride + voters[voter] % row_bytes + MARGIN
                for t in range(leaves.shape[1]):
                    voting[n], origins[n] = leaves[voter, t], origin
                    n += weights[leaves[voter, t]] > 0
                voter += 1
            for i in range(n):
                ballot = &ballots[voting[i], 0, 0]
                i_store(
                    cells[i],
                    i_add(
                        i_add(i_load_u8(ballot), i_mul(i_load_u8(ballot + 8), row)),
                        i_add(i_mul(i_load_u8(ballot + 16), plane), i_set(origins[i])),
                    ),
                )
            for i in range(n):
                weight = weights[voting[i]]
                for v in range(8):
                    space[cells[i][v]] += weight


cdef inline f32x8 triangle(const float* centre, Py_ssize_t step) noexcept nogil:
    cdef f32x8 near = f_add(f_load(centre - step), f_load(centre + step))
    cdef f32x8 far = f_add(f_load(centre - 2 * step), f_load(centre + 2 * step))
    return f_fma(f_load(centre), f_set(3), f_fma(near, f_set(2), far))


def smooth(float[:, ::1] plane):
    """Apply the Parzen window, 1 2 3 2 1 along each axis, in place. The width is a multiple of 8."""
    cdef Py_ssize_t stride = plane.shape[1], size = plane.shape[0] * stride, i
    cdef bytearray space = workspace(size)
    cdef float* columns = floats_of(space)
    cdef float* cells = &plane[0, 0]
    with nogil:
        for i in range(2 * stride, size - 2 * stride, 8):
            f_store(columns + i, triangle(cells + i, stride))
        for i in range(2 * stride, size - 2 * stride, 8):
            f_store(cells + i, triangle(columns + i, 1))


cdef inline float vertex(float before, float here, float after) noexcept nogil:
    """Where the parabola through three values peaks."""
    return 0.5 * (after - before) / (2 * here - before - after)


def find_peaks(
    const float[:, ::1] plane, float threshold, int left, int top, int right, int bottom, double[:, ::1] peaks
):
    """Count the local maxima over `threshold` in a range of cells that keeps away from the plane's top and bottom.

    As many as fit are written: the cell's x and y, how far the peak lies from it in x and y, and its height.
    """
    cdef Py_ssize_t stride = plane.shape[1], n = 0, x, y, first
    cdef const float* cell
    cdef float value
    with nogil:
        for y in range(top, bottom):
            for first in range(left, right, 8):
                if not i_mask_bits(f_less(f_set(threshold), f_load(&plane[y, first]))):
                    continue
                for x in range(first, min(first + 8, right)):
                    cell = &plane[y, x]
                    value = cell[0]
                    if (
                        value > max(threshold, (cell - 1)[0], cell[-stride - 1], cell[-stride], cell[-stride + 1])
                        and value >= max(cell[1], cell[stride - 1], cell[stride], cell[stride + 1])
                    ):
                        if n < peaks.shape[0]:
                            peaks[n, 0], peaks[n, 1] = x, y
                            peaks[n, 2] = vertex((cell - 1)[0], value, cell[1])
                            peaks[n, 3] = vertex(cell[-stride], value, cell[stride])
                            peaks[n, 4] = value
                        n += 1
    return n


cdef inline f32x8 nearness(const uint8_t* values, float target, float radius) noexcept nogil:
    return f_max(f_sub(f_set(radius), f_abs(f_sub(f_from_int(i_load_u8(values)), f_set(target)))), f_set(0))


def trace(
    const float[::1] weights, const uint8_t[:, :, ::1] ballots, const int32_t[::1] voters, const int32_t[:, ::1] leaves,
    int n_trees, int row_bytes, int reach_x, int reach_y, int label, const double[:, ::1] peaks, int bin_x, int bin_y,
    float[:, :, ::1] support, double[::1] aspects,
):
    """Trace peaks back to their voters, which must be in order.

    support[p] gets the smoothed votes of the first `n_trees` for peak p, from each square of bin_x by bin_y cells
    around it. Voters beyond the squares count in the outermost, so with all the trees the sum is the peak's height.
    aspects[p] is the votes' mean log aspect.
    """
    cdef Py_ssize_t p, i, t, low, high, middle, n = voters.shape[0]
    cdef int x, y, row, column, dx, dy, first, rows = support.shape[1], columns = support.shape[2]
    cdef f32x8 votes, share, total, aspect
    cdef const uint8_t* ballot
    with nogil:
        for p in range(peaks.shape[0]):
            memset(&support[p, 0, 0], 0, rows * columns * sizeof(float))
            x, y = <int>peaks[p, 0] - MARGIN - reach_x, <int>peaks[p, 1] - MARGIN - reach_y
            total = aspect = f_set(0)
            low = 0
            for dy in range(max(-reach_y - 2, -y), reach_y + 3):
                first, high = (y + dy) * row_bytes + max(x - reach_x - 2, 0), n
                while low < high:
                    middle = (low + high) // 2
                    if voters[middle] < first:
                        low = middle + 1
                    else:
                        high = middle
                row = min(max(dy + rows * bin_y // 2, 0) // bin_y, rows - 1)
                for i in range(low, n):
                    dx = voters[i] - (y + dy) * row_bytes - x
                    if dx > reach_x + 2:
                        break
                    votes = f_set(0)
                    for t in range(n_trees):
                        ballot = &ballots[leaves[i, t], 0, 0]
                        share = f_mul(nearness(ballot, reach_x - dx, 3), nearness(ballot + 8, reach_y - dy, 3))
                        share = f_mul(share, f_mul(nearness(ballot + 16, label, 1), f_set(weights[leaves[i, t]])))
                        votes = f_add(votes, share)
                        aspect = f_fma(share, f_from_int(i_load_u8(ballot + 24)), aspect)
                    total = f_add(total, votes)
                    column = min(max(dx + columns * bin_x // 2, 0) // bin_x, columns - 1)
                    support[p, row, column] += f_sum(votes)
            aspects[p] = (f_sum(aspect) / f_sum(total) - 128) / 32 if f_sum(total) > 0 else 0
