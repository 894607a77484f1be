"""One model in many threads and processes gives the answers that it gives alone."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pytest

import fastrec
from tests.models.make import scenes

# Large enough for the thread pool to be used.
IMAGES = [np.tile(image, (3, 3)) for image in scenes(4, seed=2)[0]]


@cache
def model():
    """It holds a detector, matchers and classifiers."""
    return fastrec.load(Path(__file__).parent / "format-1" / "recognizer.fastrec")


def numbers(found):
    return np.concatenate([found.boxes, found.probabilities, *(match.points for match in found.matches)], axis=None)


def answer(image):
    return numbers(model().recognize(image))


def in_threads():
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(answer, IMAGES))


def after_fork():
    if not hasattr(os, "fork"):
        pytest.skip("this platform does not fork")
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return pool.map_async(answer, IMAGES).get(timeout=120)


def under_joblib():
    return map(numbers, joblib.Parallel(2)(joblib.delayed(model().recognize)(image) for image in IMAGES))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("run", [in_threads, after_fork, under_joblib])
def test_same_answers(run):
    alone = [answer(image) for image in IMAGES]
    assert min(map(len, alone)) > 100
    for ours, theirs in zip(alone, run(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
