"""Judging candidate densities by the posteriors that they give to rows left out of them."""

import numpy as np

from fastrec.classification.statistics import Sample

# Log-likelihoods are divided by a temperature, which undoes the overconfidence of an imperfect model.
TEMPERATURES = 2.0 ** np.arange(0, 9)
REFINEMENTS = 2.0 ** np.array([0, 1 / 3, -1 / 3])
# Weak priors, in nats, that decide when the rows cannot (as when all are right): the cost of each doubling or
# halving of the likely temperature, and of each step away from the likely candidate.
TEMPERATURE_COST, STEP_COST = 0.7, 0.2
# Losses are rounded to this many decimals, so that rounding errors never decide between equal candidates.
DECIMALS = 3


class Jury:
    """The rows of a sample that can be left out, which are those whose class has others."""

    def __init__(self, sample: Sample, counts: np.ndarray, priors: np.ndarray) -> None:
        sizes = np.bincount(sample.classes, minlength=len(counts))
        able = (sizes > 1) & (priors > 0)
        self.held = sample[able[sample.classes] & (sample.weights < (1 - 1e-9) * counts[sample.classes])]
        totals = np.bincount(self.held.classes, self.held.weights, len(counts))
        self._shares = self.held.weights * priors[self.held.classes] / totals[self.held.classes]
        with np.errstate(divide="ignore"):
            self._log_priors = np.log(priors)
        # Features for each row of a class. Errors of estimation grow with it, and inflate log-likelihood ratios.
        self.scarcity = sample.rows.shape[1] * np.count_nonzero(sizes) / len(sample)

    def choose(self, log_likelihoods: np.ndarray, likely: int = 0) -> tuple[int, float, float]:
        """The best of (candidates, k, n) log-likelihoods, its temperature and its loss.

        The candidates are steps along one scale, and `likely` is the index of the one expected to win.
        """
        surprises = STEP_COST * np.abs(np.arange(len(log_likelihoods)) - likely)
        losses = self._losses(log_likelihoods, TEMPERATURES) + surprises[:, None]
        candidate, heat = np.unravel_index(losses.argmin(), losses.shape)
        nearby = np.maximum(TEMPERATURES[heat] * REFINEMENTS, 1)
        refined = self._losses(log_likelihoods[candidate, None], nearby)[0] + surprises[candidate]
        return int(candidate), float(nearby[refined.argmin()]), float(refined.min())

    def _losses(self, log_likelihoods: np.ndarray, temperatures: np.ndarray) -> np.ndarray:
        """(candidates, temperatures) log loss in nats, summed over the rows.

        A posterior counts as at least 1 / (n k), so that one wrong label cannot decide the choice.
        """
        _, k, n = log_likelihoods.shape
        relative = log_likelihoods - log_likelihoods[:, self.held.classes, np.arange(n)][:, None]
        # Single precision is several times faster, and enough to compare candidates.
        relative = np.clip(relative, -1e6, 1e6).astype(np.float32)
        odds = (self._log_priors[:, None] - self._log_priors[self.held.classes]).astype(np.float32)
        losses = []
        for temperature in temperatures.tolist():
            posteriors = 1 / np.exp(np.clip(relative / temperature + odds, -50, 50)).sum(axis=1)
            losses.append(-np.log(posteriors + 1 / (n * k)) @ self._shares)
        surprise = TEMPERATURE_COST * np.abs(np.log2(temperatures / (1 + self.scarcity)))
        return np.round(n * np.transpose(losses) + surprise, DECIMALS)
