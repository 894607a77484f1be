"""Training the codebook: batches of trees, each batch on the background that the earlier ones liked."""

from dataclasses import replace

import numpy as np

from fastrec.core.threads import chunks, parallel_map
from fastrec.detection.codebook import N_FEATURES, VOTES, Codebook, feature_offsets
from fastrec.detection.geometry import PATCH, Geometry
from fastrec.detection.growing import grow
from fastrec.detection.samples import Patches
from fastrec.features.pyramid import CHANNELS, COLOUR_CHANNELS

BATCHES = (2, 2, 4, 4)
PATCHES_PER_TREE = 30_000
"""On objects, and as many again of background."""
DEPTH = 14
MIN_LEAF = 12
TESTS_PER_NODE = 40
PROBES_PER_NODE = 512
# A leaf under this probability of being on an object casts no votes.
LEAST_PROBABILITY = 0.3
# The screen after each batch drops this share of the object patches that reach it.
SCREENED_SHARE = 0.02


def train_codebook(
    patches: Patches,
    held_out: int | None,
    geometry: Geometry,
    colour: bool,
    random: np.random.Generator,
    n_jobs: int | None,
) -> Codebook:
    """A forest on all the patches but those of the fold `held_out`."""
    allowed = patches.folds != held_out
    on_objects = np.flatnonzero(allowed & (patches.classes >= 0))
    background = np.flatnonzero(allowed & (patches.classes < 0))
    if not len(background):
        background = np.flatnonzero(patches.classes < 0)
    n = min(PATCHES_PER_TREE, len(on_objects))
    watched = random.choice(on_objects, 5000)
    liking, watched_totals = np.zeros(len(background), np.float32), np.zeros(len(watched), np.float32)
    trees: list[Codebook] = []
    screens: list[float] = []
    for size in BATCHES:
        # Background is drawn by the square of the weight that it has had so far, with a floor for variety.
        chances = np.cumsum((liking / max(len(trees), 1)) ** 2 + 0.005, dtype=float)

        def one_tree(random: np.random.Generator, chances: np.ndarray = chances) -> Codebook:
            drawn = np.searchsorted(chances, (np.arange(n) + random.random(n)) * (chances[-1] * 0.999999 / n))
            members = np.concatenate([random.choice(on_objects, n, replace=False), background[drawn]])
            return _grow_tree(patches, random.permutation(members), geometry, colour, random)

        trees += parallel_map(one_tree, random.spawn(size), n_jobs)
        screens += [0.0] * size
        if len(trees) < sum(BATCHES):
            batch = Codebook.join(trees[-size:])
            liking += _total_weights(batch, patches, background, n_jobs)
            watched_totals += _total_weights(batch, patches, watched, n_jobs)
            screens[-1] = max(float(np.quantile(watched_totals, SCREENED_SHARE)), 1e-3)
            watched, watched_totals = (values[watched_totals >= screens[-1]] for values in (watched, watched_totals))
            passed = (liking >= screens[-1]) | (random.random(len(liking)) < 0.1)
            passed[0] = True
            background, liking = background[passed], liking[passed]
    return replace(Codebook.join(trees), screens=np.array(screens, np.float32))


def _total_weights(codebook: Codebook, patches: Patches, chosen: np.ndarray, n_jobs: int | None) -> np.ndarray:
    def total(part: slice) -> np.ndarray:
        leaves = codebook.route(patches.grids, patches.starts[chosen[part]])[1]
        return sum(codebook.weights[column] for column in leaves.T)

    return np.concatenate(parallel_map(total, chunks(len(chosen), 2**16), n_jobs))


def _grow_tree(
    patches: Patches, chosen: np.ndarray, geometry: Geometry, colour: bool, random: np.random.Generator
) -> Codebook:
    features = np.arange(N_FEATURES)
    # Contrast, the last channel, is left out: it changes from one photograph to the next.
    features = features[features // PATCH % CHANNELS < (COLOUR_CHANNELS.stop if colour else COLOUR_CHANNELS.start)]
    classes, offsets = patches.classes[chosen], patches.offsets[chosen]
    members = np.tile(np.arange(len(chosen), dtype=np.int32), (2, 1))
    nodes = np.zeros((len(chosen) // MIN_LEAF * 2 + 1, 7), np.int64)
    n_nodes = grow(
        patches.grids.reshape(-1),
        np.column_stack([patches.starts[chosen], classes, np.rint(4 * offsets[:, :2]).astype(np.int32)]),
        feature_offsets(patches.grids.shape[-1])[features],
        random.integers(2**31, size=2**16),
        np.array([DEPTH, MIN_LEAF, TESTS_PER_NODE]),
        np.zeros((6, PROBES_PER_NODE), np.int32),
        members,
        nodes,
    )
    first, end, depth, child, feature, threshold, _ = nodes[:n_nodes].T
    is_leaf = child == 0

    # A leaf's votes are those of its first few object patches, which come in random order.
    on_object = classes[members[0]] >= 0
    ranks = np.concatenate([[0], np.cumsum(on_object)])
    counts = ranks[end] - ranks[first]
    probability = np.where(is_leaf, counts / (end - first + 1), 0)
    voting = probability >= LEAST_PROBABILITY
    voters = members[0, on_object][ranks[first[voting], None] + np.arange(VOTES) % counts[voting, None]]
    ballots = np.zeros((n_nodes, 4, VOTES), np.uint8)
    for axis, reach in enumerate(geometry.reach):
        ballots[voting, axis] = np.clip(np.rint(offsets[voters, axis]), -reach, reach) + reach
    ballots[voting, 2] = classes[voters]
    ballots[voting, 3] = np.clip(np.rint(offsets[voters, 2] * 32 + 128), 0, 255)
    return Codebook(
        trees=np.array([[0, depth.max()]], np.int32),
        screens=np.zeros(1, np.float32),
        children=np.where(is_leaf, np.arange(n_nodes), child).astype(np.int32),
        features=features[feature].astype(np.uint16),
        thresholds=np.where(is_leaf, 255, threshold).astype(np.uint8),
        weights=np.where(voting, probability**2, 0).astype(np.float32),
        ballots=ballots,
    )
