"""From maps of scores to the landmarks' likelihoods, and to the stand-ins by which particles look ahead."""

cimport cython
from cpython.bytearray cimport PyByteArray_Resize
from libc.math cimport INFINITY, exp, sqrt
from libc.stdint cimport int64_t

from .landmark_grid cimport grid_of
from .score_maps cimport CELLS, SIDE, add_map, likelihood
from .signals cimport LONG_WORK, allow_interrupt
from .simd cimport f32x8, f_fma, f_largest, f_load, f_max, f_set, f_store
from .stand_ins cimport refit
from .workspace cimport floats_of, workspace

# A grid reaches this many standard deviations of the belief from the level before.
cdef double GRID_REACH = 2.5
# The prior log odds that a landmark is hidden, in units of its stage's gap: on a clear object, what hidden
# neighbours add, and what is added once a third of the whole object is hidden.
cdef double CLEAR = -0.5, BY_NEIGHBOURS = 0.7, BY_OBJECT = 0.35
# Likelihoods are held within exp(30) either way, and these odds must stay inside that.
cdef double MAX_GAP = 40


ctypedef struct Level:
    double[3] frame
    float[CELLS] scores


cdef inline void set_frame(double* frame, double x, double y, double step) noexcept nogil:
    """For a grid whose middle cell is (x, y)."""
    frame[0], frame[1], frame[2] = x - SIDE // 2 * step, y - SIDE // 2 * step, step


def exponentiate(float[:, :, ::1] maps, const double[::1] gains, const double[::1] offsets, double[::1] peaks):
    """Turn maps[i] into exp(offsets[i] + gains[i] maps[i]). `peaks` takes each one's greatest exponent."""
    cdef f32x8 logits, highest
    cdef Py_ssize_t i, block
    for i in range(maps.shape[0]):
        highest = f_set(-INFINITY)
        for block in range(maps.shape[1] * maps.shape[2] // 8):
            logits = f_fma(f_load(&maps[i, 0, 0] + 8 * block), f_set(<float>gains[i]), f_set(<float>offsets[i]))
            highest = f_max(highest, logits)
            f_store(&maps[i, 0, 0] + 8 * block, likelihood(logits))
        peaks[i] = f_largest(highest)


@cython.final
cdef class Refinement:
    """A Belief and its Likelihoods, both changed in place, and the (k,) `odds` that each landmark is seen where the
    others expect it. Stand-ins are refitted in `order`."""

    cdef double[::1] mean, floors, odds
    cdef double[:, ::1] upper, stand_ins, frames
    cdef float[:, :, ::1] values
    cdef const int64_t[::1] order
    cdef object belief
    cdef bytearray kept  # a Level for each landmark at each level so far

    def __init__(self, belief, likelihoods, order, odds):
        self.mean, self.upper, self.stand_ins = belief.mean.reshape(-1), belief.upper, belief.stand_ins
        self.values, self.frames, self.floors = likelihoods
        self.belief, self.order, self.odds, self.kept = belief, order, odds, bytearray()

    def absorb(self):
        """Refit the stand-ins to the likelihoods as they are."""
        cdef bytearray space = workspace(4 * self.mean.shape[0])
        cdef double* columns = <double*>floats_of(space)
        cdef double change
        with nogil:
            change = self.propagate(columns)
        self.belief.log_mass += change

    def add_level(
        self, const float[:, :, ::1] scores, const double[:, :] centres, double step, const float[::1] neutral, stage,
        const double[:, ::1] neighbours,
    ):
        """Take in (k, SIDE, SIDE) `scores` about `centres`, make the likelihoods anew from all levels, and absorb them.

        Beyond its window a level scores `neutral`. `neighbours` weighs whose hiding bears on whose.
        """
        cdef const double[:, ::1] gains
        cdef const double[::1] offsets, gaps
        gains, offsets, gaps = stage
        cdef Py_ssize_t k = scores.shape[0], level = len(self.kept) // (k * sizeof(Level)), i, cell
        PyByteArray_Resize(self.kept, (level + 1) * k * sizeof(Level))
        cdef Level* levels = <Level*>floats_of(self.kept)
        cdef Level* own
        cdef bytearray space = workspace(8 * k)
        cdef double* scratch = <double*>floats_of(space)
        cdef double change, variance, reach
        with nogil:
            for i in range(k):
                own = levels + level * k + i
                for cell in range(CELLS):
                    own.scores[cell] = (&scores[i, 0, 0])[cell] - neutral[i]
                set_frame(own.frame, centres[i, 0], centres[i, 1], step)
                variance = max(self.upper[2 * i, 2 * i], self.upper[2 * i + 1, 2 * i + 1])
                reach = GRID_REACH * sqrt(variance) if level else 0
                set_frame(&self.frames[i, 0], centres[i, 0], centres[i, 1], max(2 * reach / SIDE, step))
                self.merge(i, levels, gains, offsets[i])
            self.set_odds_of_hiding(gaps, neighbours, scratch)
            change = self.propagate(scratch)
        self.belief.log_mass += change

    cdef void merge(self, Py_ssize_t i, const Level* levels, const double[:, ::1] gains, float offset) noexcept nogil:
        """values[i] = exp(offset + the sum over levels of gain * scores)."""
        cdef float* total = &self.values[i, 0, 0]
        cdef const Level* own
        cdef Py_ssize_t level, cell
        for cell in range(CELLS):
            total[cell] = offset
        for level in range(gains.shape[0]):
            own = levels + level * gains.shape[1] + i
            add_map(own.scores, own.frame, <float>gains[level, i], &self.frames[i, 0], total)
        for cell in range(CELLS // 8):
            f_store(total + 8 * cell, likelihood(f_load(total + 8 * cell)))

    cdef void set_odds_of_hiding(
        self, const double[::1] gaps, const double[:, ::1] neighbours, double* hidden
    ) noexcept nogil:
        """Each landmark's prior odds, from the chances that the others were hidden at the level before."""
        cdef Py_ssize_t k = gaps.shape[0], i, j
        cdef double total = 0, nearby
        for i in range(k):
            hidden[i] = self.floors[i] / (self.floors[i] + self.odds[i])
            total += hidden[i]
        for i in range(k):
            nearby = 0
            for j in range(k):
                nearby += neighbours[i, j] * hidden[j]
            self.floors[i] = exp(
                min(gaps[i], MAX_GAP) * (CLEAR + BY_NEIGHBOURS * nearby + BY_OBJECT * min(3 * total / k, 1))
            )

    cdef double propagate(self, double* columns) except? -1 nogil:
        cdef Py_ssize_t turn, i
        cdef double change = 0
        self.odds[:] = 0
        for turn in range(self.order.shape[0]):
            i = self.order[turn]
            change += refit(
                grid_of(self.values, self.frames, i), self.floors[i], i, self.mean, self.upper, &self.stand_ins[i, 0],
                &self.odds[i], columns,
            )
            if self.mean.shape[0] * self.mean.shape[0] > LONG_WORK and turn % 64 == 0:
                allow_interrupt()
        return change
