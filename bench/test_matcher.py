import functools

import numpy as np
import pytest

from fastrec import LandmarkMatcher
from fastrec.datasets import make_scenes

NAME = "Matcher"


@functools.cache
def scenes(seed):
    return make_scenes(40, n_kinds=1, n_objects=1, occlusion=0, random_state=seed)


def fit(n_jobs):
    return LandmarkMatcher(n_jobs=n_jobs).fit(scenes(0).images, scenes(0).landmarks)


@pytest.fixture(scope="module")
def matcher():
    return fit(1)


def test_threads_on_one_image(bench, matcher):
    small, truth = scenes(1).images[0], scenes(1).landmarks[0][0]
    image = np.full((3000, 4000, 3), 128, np.uint8)
    image[1000 : 1000 + len(small), 2000 : 2000 + small.shape[1]] = small
    assert np.abs(matcher.match(image).points - (2000, 1000) - truth).mean() < 2
    bench.threads(NAME, "4,000×3,000", lambda n_jobs: matcher.set_params(n_jobs=n_jobs).match(image), 1.3, 1.7)


def test_threads_on_a_batch(bench, matcher):
    images = scenes(1).images
    assert np.median(np.abs(matcher.predict(images) - np.concatenate(scenes(1).landmarks))) < 1
    bench.threads(NAME, "40 images", lambda n_jobs: matcher.set_params(n_jobs=n_jobs).predict(images), 1.3, 1.7)


def test_threads_on_a_fit(bench):
    bench.threads(NAME, "fit on 40 images", fit, 1.3, 1.7)
