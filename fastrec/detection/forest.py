"""Training the codebook: batches of trees, each batch on the background that the earlier ones liked."""

import numpy as np

from fastrec.core.threads import parallel_map
from fastrec.detection.codebook import N_FEATURES, VOTES, Codebook, feature_offsets
from fastrec.detection.geometry import PATCH, Geometry
from fastrec.detection.growing import grow
from fastrec.detection.samples import OFFSET_STEPS, Patches
from fastrec.detection.scenes import FOLDS
from fastrec.features.pyramid import CHANNELS, COLOUR_CHANNELS

# Trees in each batch. The first are small, so that the screens drop background early.
BATCHES = (2, 2, 4, 4)
PATCHES_PER_TREE = 40_000
"""On objects, and as many again of background."""
# Smaller leaves and more tests cost time and did no better on held-out folds.
DEPTH = 16
MIN_LEAF = 12
TESTS_PER_NODE = 40
PROBES_PER_NODE = 512
# A leaf under this probability of being on an object casts no votes.
LEAST_PROBABILITY = 0.3
# The screen after each batch drops this share of the object patches that reach it.
SCREENED_SHARE = 0.02
WATCHED_PATCHES = 5000
# Background is drawn by the square of its mean weight so far. Some that is easy stays in, for variety.
LEAST_CHANCE = 0.005
EASY_BACKGROUND_STRIDE = 10


def train_codebooks(
    patches: Patches, geometry: Geometry, colour: bool, random: np.random.Generator, n_jobs: int | None
) -> list[Codebook]:
    """A forest that leaves out each fold, then one on all the patches. They grow side by side, a batch at a time."""
    forests = [_Forest(patches, fold, own) for fold, own in enumerate(random.spawn(FOLDS + 1))]
    for number, size in enumerate(BATCHES):
        if number:
            parallel_map(_Forest.screen, forests, n_jobs)
        tasks = [(forest, own) for forest in forests for own in forest.random.spawn(size)]
        trees = parallel_map(
            lambda task: _grow_tree(patches, task[0].draw(task[1]), geometry, colour, task[1]), tasks, n_jobs
        )
        for n, forest in enumerate(forests):
            forest.batches.append(Codebook.join(trees[n * size : (n + 1) * size]))
    return [Codebook.join(forest.batches) for forest in forests]


class _Forest:
    """A forest in the making, with the weight that its trees have given each patch so far."""

    def __init__(self, patches: Patches, held_out: int, random: np.random.Generator) -> None:
        self.patches, self.random = patches, random
        allowed, is_background = patches.folds != held_out, patches.table[:, 1] < 0
        self.on_objects = np.flatnonzero(allowed & ~is_background)
        self.background = np.flatnonzero(allowed & is_background if (allowed & is_background).any() else is_background)
        self.watched = random.choice(self.on_objects, WATCHED_PATCHES)
        self.liking, self.watched_liking = np.zeros(len(self.background)), np.zeros(WATCHED_PATCHES)
        self.chances = np.arange(1.0, len(self.background) + 1)
        self.batches: list[Codebook] = []

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """One tree's patches, shuffled."""
        n = min(PATCHES_PER_TREE, len(self.on_objects))
        drawn = np.searchsorted(self.chances, (np.arange(n) + random.random(n)) * (self.chances[-1] * 0.999999 / n))
        return random.permutation(
            np.concatenate([random.choice(self.on_objects, n, replace=False), self.background[drawn]])
        )

    def screen(self) -> None:
        """End the latest batch with a screen, and favour the background that gets through it."""
        batch = self.batches[-1]
        for liking, chosen in ((self.liking, self.background), (self.watched_liking, self.watched)):
            for leaves in batch.route(self.patches.grids, self.patches.table[chosen, 0])[1].T:
                liking += batch.weights[leaves]
        least = float(np.quantile(self.watched_liking, SCREENED_SHARE))
        batch.screens[-1] = max(least, 1e-3)
        kept = self.watched_liking >= least
        self.watched, self.watched_liking = self.watched[kept], self.watched_liking[kept]
        kept = self.liking >= batch.screens[-1]
        kept[::EASY_BACKGROUND_STRIDE] = True
        self.background, self.liking = self.background[kept], self.liking[kept]
        self.chances = np.cumsum((self.liking / sum(len(each.trees) for each in self.batches)) ** 2 + LEAST_CHANCE)


def _grow_tree(
    patches: Patches, chosen: np.ndarray, geometry: Geometry, colour: bool, random: np.random.Generator
) -> Codebook:
    features = np.arange(N_FEATURES)
    # Contrast, the last channel, is left out: it changes from one photograph to the next.
    features = features[features // PATCH % CHANNELS < (COLOUR_CHANNELS.stop if colour else COLOUR_CHANNELS.start)]
    table = patches.table.take(chosen, axis=0)
    members = np.tile(np.arange(len(chosen), dtype=np.int32), (2, 1))
    nodes = np.zeros((len(chosen) // MIN_LEAF * 2 + 1, 7), np.int64)
    n_nodes = grow(
        patches.grids.reshape(-1),
        table,
        feature_offsets(patches.grids.shape[-1])[features],
        random.integers(2**31, size=2**16),
        np.array([DEPTH, MIN_LEAF, TESTS_PER_NODE]),
        np.zeros((5, PROBES_PER_NODE), np.int32),
        members,
        nodes,
    )
    first, end, depth, child, feature, threshold, _ = nodes[:n_nodes].T
    is_leaf = child == 0

    # A leaf's votes are those of its first few object patches, which come in random order.
    on_object = table[members[0], 1] >= 0
    ranks = np.concatenate([[0], np.cumsum(on_object)])
    counts = ranks[end] - ranks[first]
    probability = np.where(is_leaf, counts / (end - first + 1), 0)
    voting = probability >= LEAST_PROBABILITY
    voters = members[0, on_object][ranks[first[voting], None] + np.arange(VOTES) % counts[voting, None]]
    ballots = np.zeros((n_nodes, 4, VOTES), np.uint8)
    for axis, reach in enumerate(geometry.reach):
        ballots[voting, axis] = np.clip(np.rint(table[voters, 2 + axis] / OFFSET_STEPS), -reach, reach) + reach
    ballots[voting, 2] = table[voters, 1]
    ballots[voting, 3] = np.clip(table[voters, 4] + 128, 0, 255)
    return Codebook(
        trees=np.array([[0, depth.max()]], np.int32),
        screens=np.zeros(1, np.float32),
        children=np.where(is_leaf, np.arange(n_nodes), child).astype(np.int32),
        features=features[feature].astype(np.uint16),
        thresholds=np.where(is_leaf, 255, threshold).astype(np.uint8),
        weights=np.where(voting, probability**2, 0).astype(np.float32),
        ballots=ballots,
    )
