"""Greedy MAP inference over hypotheses that compete for voters.

support[h] holds s(i, h) on a grid of squares i that covers windows[h]. best[h] holds, on the same grid, the most
support that any accepted hypothesis has there. The gain of h is the sum over i of max(0, s(i, h) - best(i)).
"""

from libc.math cimport floor, log
from libc.stdint cimport int64_t

# Hypotheses further apart in size than this see different things in the same pixels, and do not compete.
cdef double MAX_SIZE_RATIO = 4
cdef double DROPPED = -1


cdef inline void sift_down(int64_t* heap, Py_ssize_t n, Py_ssize_t at, const double* keys) noexcept nogil:
    cdef Py_ssize_t child = 2 * at + 1
    while child < n:
        child += child + 1 < n and keys[heap[child + 1]] > keys[heap[child]]
        if keys[heap[child]] <= keys[heap[at]]:
            return
        heap[at], heap[child] = heap[child], heap[at]
        at, child = child, 2 * child + 1


cdef inline double shared_area(const double* a, const double* b) noexcept nogil:
    return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)


cdef inline double share_left(
    const double* taker, const float* taken, const double* window, const float* support, float* best, int side
) noexcept nogil:
    """Raise `best` where the accepted hypothesis has voters, and return the share of `support` that is over it."""
    cdef double total = 0, gain = 0, row, column
    cdef int i, j
    for j in range(side):
        row = floor((window[1] + (j + 0.5) * (window[3] - window[1]) / side - taker[1]) * side / (taker[3] - taker[1]))
        for i in range(side):
            column = floor(
                (window[0] + (i + 0.5) * (window[2] - window[0]) / side - taker[0]) * side / (taker[2] - taker[0])
            )
            if 0 <= row < side and 0 <= column < side:
                best[j * side + i] = max(best[j * side + i], taken[<int>row * side + <int>column])
            total += support[j * side + i]
            gain += max(support[j * side + i] - best[j * side + i], 0)
    return gain / total if total > 0 else 0


def select(
    const double[:, ::1] boxes, const double[:, ::1] windows, const float[:, :, ::1] support, const double[::1] unary,
    double gain_weight, double overlap_weight, double max_overlap, double floor_,
    float[:, :, ::1] best, double[::1] shares, double[::1] overlaps, double[::1] merits, int64_t[::1] order,
):
    """Accept hypotheses, best first, while the best merit is at least `floor_`, and return how many.

        merit = unary + gain_weight * log(share of support still free) - overlap_weight * share of box covered

    A hypothesis whose IoU with an accepted one passes `max_overlap` is dropped.
    Hypotheses come sorted by their windows' left edges.
    `best`, `overlaps` and `shares` start at 0, 0 and 1, and keep each hypothesis's state at its acceptance.
    The accepted end up at the back of `order`, the first last.
    """
    cdef Py_ssize_t n = unary.shape[0], left = n, accepted = 0, h, other, direction
    cdef int side = support.shape[1]
    cdef double width, ratio, merit, shared
    cdef const double* box
    cdef const double* rival
    with nogil:
        for h in range(n):
            order[h], merits[h] = h, unary[h]
        for h in range(n // 2 - 1, -1, -1):
            sift_down(&order[0], n, h, &merits[0])
        while left and merits[order[0]] >= floor_:
            # Merits only fall, so it is enough to bring the top of the heap up to date.
            h = order[0]
            merit = unary[h] + gain_weight * log(max(shares[h], 1e-3)) - overlap_weight * overlaps[h]
            if overlaps[h] == DROPPED:
                merit = -1e300
            if merit < merits[h]:
                merits[h] = merit
                sift_down(&order[0], left, 0, &merits[0])
                continue
            left -= 1
            order[0], order[left] = order[left], h
            sift_down(&order[0], left, 0, &merits[0])
            accepted += 1
            best[h, 0, 0] = -1  # marks it as accepted
            box, width = &boxes[h, 0], windows[h, 2] - windows[h, 0]
            for direction in range(-1, 2, 2):
                other = h + direction
                while 0 <= other < n and -MAX_SIZE_RATIO * width < windows[other, 0] - windows[h, 0] < width:
                    ratio = (windows[other, 2] - windows[other, 0]) / width
                    if (
                        best[other, 0, 0] >= 0 and overlaps[other] != DROPPED
                        and shared_area(&windows[h, 0], &windows[other, 0]) > 0
                        and 1 / MAX_SIZE_RATIO < ratio < MAX_SIZE_RATIO
                    ):
                        rival = &boxes[other, 0]
                        shared = shared_area(box, rival)
                        if shared > max_overlap * (shared_area(box, box) + shared_area(rival, rival) - shared):
                            overlaps[other] = DROPPED
                        else:
                            overlaps[other] = max(overlaps[other], shared / shared_area(rival, rival))
                        shares[other] = share_left(
                            &windows[h, 0], &support[h, 0, 0], &windows[other, 0], &support[other, 0, 0],
                            &best[other, 0, 0], side,
                        )
                    other += direction
    return accepted
