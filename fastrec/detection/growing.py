"""Growing one tree of a Hough forest, in Numba. Only training imports this.

A node takes the test that most lowers the variance of three whole-number targets, on a sample of its patches:

    class purity:   on an object or not, 0, a sign drawn for the patch's class     (all patches count)
    offset purity:  the offset in x, the offset in y, that sign                    (object patches count)

With two classes the variance is the Gini impurity, and random signs make many classes cost no more than two.
"""

import numpy as np

from fastrec.core.jit import jit

THRESHOLDS_PER_TEST = 3
# Offsets are in quarter cells, so a wrong class weighs as much as an offset that is eight cells off.
CLASS_TARGET = 16
# Sums run over a multiple of this many patches, so that the vector loop has no remainder.
LANES = 8


@jit
def grow(
    data: np.ndarray,
    patches: np.ndarray,
    features: np.ndarray,
    draws: np.ndarray,
    settings: np.ndarray,
    probes: np.ndarray,
    members: np.ndarray,
    nodes: np.ndarray,
) -> int:
    """Split members[0], indices of patches in random order, until no node can be split; return the number of nodes.

    A row of `patches` begins (start, class or -1, x offset, y offset); its feature f is data[start + features[f]].
    `draws` is a power of two of random non-negative integers. `probes`, (5, n < 1024), and members[1] are scratch.
    A row of `nodes` becomes (first member, end of members, depth, left child or 0, feature, threshold, next to do).
    """
    max_depth, min_leaf, n_tests, wrap = settings[0], settings[1], settings[2], len(draws) - 1
    starts, tallies, us, vs, values = probes[0], probes[1], probes[2], probes[3], probes[4]
    nodes[0, 1], nodes[0, 6] = members.shape[1], -1
    n_nodes, upcoming, draw = 1, 0, 0
    while upcoming >= 0:  # depth first, so that a small node's patches stay in the cache
        node = upcoming
        first, end, depth, upcoming = nodes[node, 0], nodes[node, 1], nodes[node, 2], nodes[node, 6]
        if depth >= max_depth or end - first < 2 * min_leaf or n_nodes + 2 > len(nodes):
            continue
        n = min(end - first, len(starts), 48 + (end - first) // 8)  # splits keep the order, so this is a fair sample
        on_objects = 0
        for m in range(n):
            on_objects += patches[members[0, first + m], 1] >= 0
        if on_objects < 0.03 * n:
            continue
        draw += 1
        coins = draws[draw & wrap]
        by_offset = on_objects > 0.95 * n or (on_objects > 0.3 * n and coins >> 30 == 0)
        total = total_u = total_v = total_sign = 0
        for m in range(n):
            i = members[0, first + m]
            on = patches[i, 1] >= 0
            starts[m], counted = patches[i, 0], on or not by_offset
            us[m], vs[m] = patches[i, 2] if by_offset else on * CLASS_TARGET, patches[i, 3] * by_offset
            side = on * ((draws[(draw + 1 + patches[i, 1]) & wrap] & 2) - 1)
            tallies[m] = 1 + (counted << 10) + (side << 20)  # three small sums, made as one
            total, total_u, total_v = total + counted, total_u + us[m], total_v + vs[m]
            total_sign += side * CLASS_TARGET
        least = max(min_leaf * n // (end - first), 2)
        whole = min((n + LANES - 1) // LANES * LANES, len(starts))
        for m in range(n, whole):
            values[m] = 256  # padding, which never goes left
        best, best_feature, best_threshold = -1.0, -1, 0
        for _ in range(n_tests):
            draw += 1
            feature = draws[draw & wrap] * len(features) >> 31
            offset = features[feature]
            for m in range(n):
                values[m] = data[np.uint64(starts[m] + offset)]
            for _ in range(THRESHOLDS_PER_TEST):
                draw += 1
                threshold = values[draws[draw & wrap] * n >> 31]
                packed = u = v = np.int32(0)
                for m in range(whole):
                    left = np.int32(-(values[m] <= threshold))
                    packed = np.int32(packed + (tallies[m] & left))
                    u, v = np.int32(u + (us[m] & left)), np.int32(v + (vs[m] & left))
                size, count, sign = packed & 1023, packed >> 10 & 1023, (packed >> 20) * CLASS_TARGET
                if least <= size <= n - least:
                    u2, v2, sign2 = total_u - u, total_v - v, total_sign - sign
                    purity = (u * u + v * v + sign * sign) / (count + 1e-9)
                    purity += (u2 * u2 + v2 * v2 + sign2 * sign2) / (total - count + 1e-9)
                    if purity > best:
                        best, best_feature, best_threshold = purity, feature, threshold
        if best_feature < 0:
            continue
        middle, spare, offset = first, 0, features[best_feature]
        for m in range(first, end):
            members[1, m] = data[np.uint64(patches[members[0, m], 0] + offset)] <= best_threshold
        for m in range(first, end):
            i, goes_left = members[0, m], members[1, m]
            members[0, middle] = members[1, first + spare] = i
            middle, spare = middle + goes_left, spare + 1 - goes_left
        for m in range(spare):
            members[0, middle + m] = members[1, first + m]
        nodes[node, 3], nodes[node, 4], nodes[node, 5] = n_nodes, best_feature, best_threshold
        for child in range(2):
            row = nodes[n_nodes + child]
            row[0], row[1], row[2] = middle if child else first, end if child else middle, depth + 1
            row[6] = upcoming if child else n_nodes + 1
        upcoming, n_nodes = n_nodes, n_nodes + 2
    return n_nodes
