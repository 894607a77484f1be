"""Tiles of a pyramid's levels, from their pixels to their Hough peaks.

Many tiles go through in one call: the small ones take microseconds, and threads would queue for the GIL between them.
"""

cimport cython
from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free, realloc
from libc.string cimport memset

from .ballots cimport BATCH, MARGIN, Forest, Hough, Voters, cast_votes, route_voters
from .cell_grid cimport CHANNELS, Describer, Pyramid, describe_grid, describer, pyramid_of
from .hough_peaks cimport Tracing, is_peak, smooth, trace_peak, vertex
from .simd cimport f_less, f_load, f_set, i_mask_bits
from .tree_walk cimport ByteNode
from .workspace cimport aligned, floats_of, uncleared, workspace

# These constants and both structs are explained where Python has them, in fastrec.detection and fastrec.features.
cdef enum:
    CELL = 4
    PATCH = 4
    SPACING = 2
    TILE = 272
    ROW_BYTES = CHANNELS * TILE
    SUPPORT_SIDE = 6

ctypedef struct Tile:
    double pitch
    int32_t level
    int32_t[4] voters
    int32_t[4] core

ctypedef struct Peak:
    double[4] box
    double[4] window
    double height
    int64_t[4] origin
    float[SUPPORT_SIDE * SUPPORT_SIDE] support


cdef Forest forest_of(codebook, const uint8_t[:, ::1] nodes):
    """Pointers into arrays that the caller holds."""
    cdef const int32_t[:, ::1] trees = codebook.trees
    cdef const float[::1] screens = codebook.screens, weights = codebook.weights
    cdef const uint8_t[:, :, ::1] ballots = codebook.ballots
    return Forest(
        <const ByteNode*>&nodes[0, 0], &trees[0, 0], trees.shape[0], &screens[0], &weights[0], &ballots[0, 0, 0]
    )


def route(codebook, nodes, const uint8_t[::1] grid, int32_t[::1] places, int32_t[:, ::1] leaves):
    """`route_voters` on any grid for which `nodes` were laid out. Returns how many voters are left."""
    cdef Forest forest = forest_of(codebook, nodes)
    cdef Voters voters = Voters(&places[0], &leaves[0, 0], places.shape[0], 0)
    cdef bytearray space = workspace(forest.n_trees * BATCH)
    cdef int32_t* reached = <int32_t*>floats_of(space)
    with nogil:
        route_voters(forest, &grid[0], &voters, reached)
    return voters.n


def cast(codebook, int32_t[::1] places, int32_t[:, ::1] leaves, float[:, :, ::1] hough):
    """`cast_votes` alone, for a tile's voters."""
    cdef Forest forest = forest_of(codebook, codebook.tile_nodes)
    with nogil:
        cast_votes(
            forest, Voters(&places[0], &leaves[0, 0], places.shape[0], ROW_BYTES),
            Hough(&hough[0, 0, 0], hough.shape[1], hough.shape[2]),
        )


cdef inline Describer tile_describer(int rows, int columns) noexcept nogil:
    return describer(rows + PATCH - 1, columns + PATCH - 1, CELL)


cdef Tile tile_of(tile):
    cdef Tile own
    own.pitch, own.level, own.voters, own.core = tile.pitch, tile.level, tile.voters, tile.core
    return own


cdef inline void set_box(double* box, double x, double y, double width, double height, double pitch) noexcept nogil:
    box[0], box[2] = (x - width / 2) * pitch, (x + width / 2) * pitch
    box[1], box[3] = (y - height / 2) * pitch, (y + height / 2) * pitch


@cython.final
cdef class Scanner:
    """A pyramid, a model, and room for any one of some tiles. Each thread needs its own."""

    cdef Pyramid pyramid
    cdef Forest forest
    cdef const uint8_t[:, ::1] searched
    cdef int reach_x, reach_y
    cdef double size
    cdef Voters voters
    cdef Hough hough
    cdef uint8_t* grid
    cdef float* scratch
    cdef Peak* peaks
    cdef size_t n_peaks, capacity
    cdef object tiles, owners

    def __init__(self, pyramid, geometry, codebook, tiles):
        nodes = codebook.tile_nodes
        self.pyramid = pyramid_of(pyramid.values, pyramid.table, pyramid.first_step)
        self.forest, self.searched = forest_of(codebook, nodes), geometry.searched
        (self.reach_x, self.reach_y), self.size, self.tiles = geometry.reach, geometry.cells, tiles
        cdef int rows = 0, columns = 0, left, top, right, bottom
        for tile in tiles:
            left, top, right, bottom = tile.voters
            rows, columns = max(rows, bottom - top), max(columns, right - left)
        cdef Py_ssize_t plane = self.shape_hough(rows, columns), n_trees = self.forest.n_trees
        cdef Py_ssize_t in_hough = self.searched.shape[1] * plane, n = (rows // SPACING + 1) * (columns // SPACING + 1)
        cdef Py_ssize_t in_scratch = max(tile_describer(rows, columns).size, n_trees * BATCH, plane)
        cdef bytearray space = uncleared(in_hough + in_scratch + n * (1 + n_trees) + (rows + PATCH) * ROW_BYTES // 4)
        self.hough.cells = aligned(space)
        self.scratch = self.hough.cells + in_hough
        self.voters.places, self.voters.row_bytes = <int32_t*>(self.scratch + in_scratch), ROW_BYTES
        self.voters.leaves = self.voters.places + n
        self.grid = <uint8_t*>(self.voters.leaves + n * n_trees)
        self.owners = pyramid, codebook, nodes, space

    def __dealloc__(self):
        free(self.peaks)

    def find_peaks(self, const double[::1] thresholds, int n_trees, int across, int down):
        """The bytes of a Peak for each local maximum that is over its map's threshold, in all the tiles' cores.

        Its support is the votes of the first `n_trees`, in squares of `across` x `down` cells.
        """
        cdef Tracing tracing = Tracing(n_trees, self.reach_x, self.reach_y, SUPPORT_SIDE, SUPPORT_SIDE, across, down)
        cdef Py_ssize_t n = len(self.tiles), i
        cdef bytearray space = bytearray(n * sizeof(Tile))
        cdef Tile* tiles = <Tile*>floats_of(space)
        cdef int label
        for i in range(n):
            tiles[i] = tile_of(self.tiles[i])
        self.n_peaks = 0
        with nogil:
            for i in range(n):
                self.tally(tiles + i)
                for label in range(thresholds.shape[0]):
                    if self.searched[tiles[i].level, label]:
                        self.collect(tiles + i, label, thresholds[label], tracing)
        return (<char*>self.peaks)[:self.n_peaks * sizeof(Peak)]

    def vote(self, Py_ssize_t index):
        """One tile's voters, their leaves and its Hough space, each as bytes, and then the space's shape."""
        cdef Tile tile = tile_of(self.tiles[index])
        with nogil:
            self.tally(&tile)
        return (
            (<char*>self.voters.places)[:4 * self.voters.n],
            (<char*>self.voters.leaves)[:4 * self.voters.n * self.forest.n_trees],
            (<char*>self.hough.cells)[:4 * self.searched.shape[1] * self.hough.rows * self.hough.stride],
            (self.searched.shape[1], self.hough.rows, self.hough.stride),
        )

    def trace(self, int label, int x, int y, float[:, ::1] support):
        """Each voter's part in cell (x, y), counted from the first voter of the tile that voted last."""
        cdef Tracing tracing = Tracing(
            self.forest.n_trees, self.reach_x, self.reach_y, support.shape[0], support.shape[1], 1, 1
        )
        trace_peak(self.forest, self.voters, tracing, label, x, y, &support[0, 0])

    cdef Py_ssize_t shape_hough(self, int rows, int columns) noexcept nogil:
        """Lay the Hough space out for so many voters, and return the size of a map."""
        self.hough.rows = rows + 2 * (self.reach_y + MARGIN)
        self.hough.stride = (columns + 2 * (self.reach_x + MARGIN) + 7) // 8 * 8
        return self.hough.rows * self.hough.stride

    cdef void tally(self, const Tile* tile) noexcept nogil:
        """Cells, leaves, votes, and the Parzen window on each map that the tile's level is searched for."""
        cdef int left = tile.voters[0], top = tile.voters[1], label, x, y
        cdef int columns = tile.voters[2] - left, rows = tile.voters[3] - top
        cdef double first = tile.pitch * (1 - PATCH / 2.0)
        cdef double[7] frame = [tile.pitch, 0, first, 0, tile.pitch, first, 1]
        cdef Describer shape = tile_describer(rows, columns)
        cdef Py_ssize_t plane = self.shape_hough(rows, columns)
        memset(self.scratch, 0, shape.size * sizeof(float))
        describe_grid(shape, self.pyramid, frame, left, top, self.scratch, self.grid, TILE)
        self.voters.n = 0
        for y in range((top + SPACING - 1) // SPACING, (top + rows + SPACING - 1) // SPACING):
            for x in range((left + SPACING - 1) // SPACING, (left + columns + SPACING - 1) // SPACING):
                self.voters.places[self.voters.n] = (SPACING * y - top) * ROW_BYTES + SPACING * x - left
                self.voters.n += 1
        route_voters(self.forest, self.grid, &self.voters, <int32_t*>self.scratch)
        memset(self.hough.cells, 0, self.searched.shape[1] * plane * sizeof(float))
        cast_votes(self.forest, self.voters, self.hough)
        memset(self.scratch, 0, plane * sizeof(float))
        for label in range(self.searched.shape[1]):
            if self.searched[tile.level, label]:
                smooth(self.hough.cells + label * plane, self.hough.rows, self.hough.stride, self.scratch)

    cdef int collect(self, const Tile* tile, int label, float threshold, Tracing tracing) except -1 nogil:
        """Keep the peaks of one map that lie in the tile's core."""
        cdef Py_ssize_t stride = self.hough.stride, line
        cdef Py_ssize_t right = self.reach_x + MARGIN - tile.voters[0], down = self.reach_y + MARGIN - tile.voters[1]
        cdef int first, x, y
        for y in range(tile.core[1], tile.core[3]):
            line = (label * self.hough.rows + y + down) * stride + right
            for first in range(tile.core[0], tile.core[2], 8):
                if i_mask_bits(f_less(f_set(threshold), f_load(&self.hough.cells[line + first]))):
                    for x in range(first, min(first + 8, tile.core[2])):
                        if is_peak(&self.hough.cells[line + x], stride, threshold):
                            self.describe_peak(tile, label, x, y, &self.hough.cells[line + x], tracing, self.new_peak())
        return 0

    cdef Peak* new_peak(self) except NULL nogil:
        cdef void* larger
        if self.n_peaks == self.capacity:
            larger = realloc(self.peaks, (2 * self.capacity + 64) * sizeof(Peak))
            if larger == NULL:
                with gil:
                    raise MemoryError()
            self.peaks, self.capacity = <Peak*>larger, 2 * self.capacity + 64
        self.n_peaks += 1
        return self.peaks + self.n_peaks - 1

    cdef void describe_peak(
        self, const Tile* tile, int label, int x, int y, const float* cell, Tracing tracing, Peak* peak
    ) noexcept nogil:
        cdef double log_aspect = trace_peak(
            self.forest, self.voters, tracing, label, x - tile.voters[0], y - tile.voters[1], peak.support
        )
        cdef double stretch = exp(log_aspect / 2)
        cdef double middle_x = x + 0.5 + vertex(cell, 1), middle_y = y + 0.5 + vertex(cell, self.hough.stride)
        set_box(peak.box, middle_x, middle_y, self.size * stretch, self.size / stretch, tile.pitch)
        set_box(peak.window, x, y, SUPPORT_SIDE * tracing.across, SUPPORT_SIDE * tracing.down, tile.pitch)
        peak.height, peak.origin = cell[0], [x, y, tile.level, label]
