"""Growing one tree of a Hough forest, in Numba. Only training imports this."""

import numpy as np

from fastrec.core.jit import jit

THRESHOLDS = 16
"""A byte is tested against the multiples of 256 / THRESHOLDS, shifted at random."""


@jit
def _purity(sums: np.ndarray, by_offset: bool) -> float:
    """Higher for a purer group. `sums` holds the sums of the x and y offsets, background's count and each class's.

    Up to terms that no split changes, this is minus the Gini impurity, or minus the offsets' squared deviation.
    """
    objects = squares = 0.0
    for column in range(3, len(sums)):
        objects += sums[column]
        squares += sums[column] * sums[column]
    if by_offset:
        return (sums[0] * sums[0] + sums[1] * sums[1]) / (objects + 1e-9)
    return (squares + sums[2] * sums[2]) / (objects + sums[2] + 1e-9)


@jit
def grow(
    data: np.ndarray,
    starts: np.ndarray,
    classes: np.ndarray,
    offsets: np.ndarray,
    features: np.ndarray,
    draws: np.ndarray,
    settings: np.ndarray,
    table: np.ndarray,
    members: np.ndarray,
    nodes: np.ndarray,
) -> int:
    """Split `members`, shuffled indices of patches, until no node can be split; return the number of nodes.

    Patch i has feature f at data[starts[i] + features[f]]. `draws` are random non-negative integers, and `table`
    is (THRESHOLDS + 2, n_classes + 3) working space, and the second row of `members` is too. A row of `nodes`
    becomes (first member, end of members, depth, left child or 0 in a leaf, feature, threshold).
    """
    max_depth, min_leaf, n_tests, n_probes = settings[0], settings[1], settings[2], settings[3]
    width, bin_width = table.shape[1], 256 // THRESHOLDS
    left, right = table[THRESHOLDS], table[THRESHOLDS + 1]
    nodes[0, 1] = members.shape[1]
    n_nodes, node, draw = 1, -1, 0
    while node + 1 < n_nodes:
        node += 1
        first, end, depth = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        if depth >= max_depth or end - first < 2 * min_leaf or n_nodes + 2 > len(nodes):
            continue
        stop = min(end, first + n_probes)  # the partition keeps the order, so these are a random sample
        on_objects = 0
        for m in range(first, stop):
            on_objects += classes[members[0, m]] >= 0
        share = on_objects / (stop - first)
        if share < 0.03:
            continue
        draw += 1
        by_offset = share > 0.95 or (share > 0.3 and draws[draw % len(draws)] % 2 == 0)
        least = max(min_leaf * (stop - first) / (end - first), 2.0)
        best, best_feature, best_threshold = -1.0, -1, 0
        for _ in range(n_tests):
            draw += 1
            number = draws[draw % len(draws)]
            feature, shift = number // bin_width % len(features), number % bin_width
            for column in range(width):
                left[column] = right[column] = 0
                for b in range(THRESHOLDS):
                    table[b, column] = 0
            offset = features[feature]
            for m in range(first, stop):
                i = members[0, m]
                b = min((data[starts[i] + offset] + shift) // bin_width, THRESHOLDS - 1)
                table[b, 3 + classes[i]] += 1
                if by_offset:
                    table[b, 0] += offsets[i, 0]
                    table[b, 1] += offsets[i, 1]
            for b in range(THRESHOLDS):
                for column in range(width):
                    right[column] += table[b, column]
            count = 0.0
            for b in range(THRESHOLDS - 1):
                before = count
                for column in range(width):
                    left[column] += table[b, column]
                    right[column] -= table[b, column]
                    count += table[b, column] * (column >= 2)
                if count > before and least <= count <= stop - first - least:
                    purity = _purity(left, by_offset) + _purity(right, by_offset)
                    if purity > best:
                        best, best_feature, best_threshold = purity, feature, (b + 1) * bin_width - shift - 1
        if best_feature < 0:
            continue
        middle, spare, offset = first, 0, features[best_feature]
        for m in range(first, end):
            i = members[0, m]
            goes_left = data[starts[i] + offset] <= best_threshold
            members[0, middle] = members[1, spare] = i
            middle += goes_left
            spare += not goes_left
        for m in range(spare):
            members[0, middle + m] = members[1, m]
        nodes[node, 3], nodes[node, 4], nodes[node, 5] = n_nodes, best_feature, best_threshold
        nodes[n_nodes, 0], nodes[n_nodes, 1], nodes[n_nodes, 2] = first, middle, depth + 1
        nodes[n_nodes + 1, 0], nodes[n_nodes + 1, 1], nodes[n_nodes + 1, 2] = middle, end, depth + 1
        n_nodes += 2
    return n_nodes
