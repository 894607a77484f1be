"""The random field on a common grid of voters: support is (n_hypotheses, n_voters)."""

import itertools

import numpy as np


def objective(support, chosen, cost):
    return support[list(chosen)].max(axis=0, initial=0).sum() - cost * len(chosen)


def greedy(support, cost):
    """The accepted hypotheses and their gains, with every gain counted afresh at every step."""
    chosen, gains = [], []
    while True:
        gain = np.maximum(support - support[chosen].max(axis=0, initial=0), 0).sum(axis=1)
        if gain.max() < cost:
            return chosen, gains
        chosen.append(int(gain.argmax()))
        gains.append(gain.max())


def exhaustive(support, cost):
    subsets = (s for k in range(len(support) + 1) for s in itertools.combinations(range(len(support)), k))
    return max(subsets, key=lambda chosen: objective(support, chosen, cost))
