"""Reweighting and systematic resampling in plain NumPy."""

import numpy as np


def reweight(log_weights, log_likelihood):
    """Weights, their logs, the effective sample size and the log evidence."""
    joint = np.add(log_weights, log_likelihood, dtype=float)
    shifted = joint - joint.max()
    logs = shifted - np.log(np.exp(shifted).sum())
    weights = np.exp(logs)
    return weights, logs, 1 / (weights**2).sum(), np.logaddexp.reduce(joint) - np.logaddexp.reduce(log_weights)


def systematic(weights, offset):
    points = (np.arange(len(weights)) + offset) / len(weights)
    return np.searchsorted(np.cumsum(weights) / np.sum(weights), points)


def is_systematic(indices, weights):
    """Whether some one offset gives these indices: each point must fall in its own particle's interval."""
    edges = np.append(0, np.cumsum(weights / np.sum(weights))) * len(indices)
    strata = np.arange(len(indices))
    return max((edges[indices] - strata).max(), 0) <= min((edges[indices + 1] - strata).min(), 1) + 1e-6
