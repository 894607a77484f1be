from functools import cache, partial

import numpy as np
import pytest

import fastrec_ext as ext
from bench.test_hough import histogram_peers
from fastrec import HoughForestDetector
from fastrec.core.boxes import iou
from fastrec.datasets import make_scenes
from fastrec.detection import voting
from tests.twins import voting as twin

NAME = "Detector"


@cache
def scenes(seed):
    return make_scenes(24, n_kinds=1, random_state=seed)


def fit(n_jobs):
    return HoughForestDetector(n_jobs=n_jobs).fit(scenes(0).images, scenes(0).boxes)


@pytest.fixture(scope="module")
def detector():
    return fit(1)


def mosaic(side):
    """A square image tiled with scenes, and the boxes that lie wholly in it."""
    height, width, _ = scenes(1).images[0].shape
    image, boxes = np.empty((side, side, 3), np.uint8), []
    for n, (y, x) in enumerate((y, x) for y in range(0, side, height) for x in range(0, side, width)):
        image[y : y + height, x : x + width] = scenes(1).images[n % 24][: side - y, : side - x]
        boxes.append(scenes(1).boxes[n % 24] + [x, y, x, y])
    boxes = np.concatenate(boxes)
    return image, boxes[boxes.max(axis=1) < side]


@pytest.fixture(scope="module")
def large(request):
    return mosaic(2000 if request.config.getoption("benchmark_disable") else 10_000)


def test_voting_from_leaves(bench, detector):
    model, image = detector.model_, mosaic(1000)[0]
    tile = voting.tiles_of(1000, 1000, model.geometry)[0]
    tally = voting.vote(model.pyramid(image, 1), tile, model.geometry, model.codebook)
    voters, leaves = np.tile(tally.voters, 10), np.tile(tally.leaves, (10, 1))
    cells, weights = twin.expand(model.codebook, voters, leaves)

    def cast():
        hough = np.zeros_like(tally.hough)
        ext.voting.cast(model.codebook, voters, leaves, hough)
        return hough

    n_maps, rows, columns = tally.hough.shape
    np.testing.assert_allclose(cast(), twin.cast(model.codebook, voters, leaves, tally.hough.shape), rtol=1e-3)
    coordinates = np.column_stack([cells[:, 0] * rows + cells[:, 1], cells[:, 2]]) + 0.5
    peers = histogram_peers(coordinates, weights.astype(float), (n_maps * rows, columns))
    bench.against(NAME, f"{len(weights) / 1e6:.1f} million votes from leaves", cast, peers, floor=2, target=3)


def test_a_large_image_loses_nothing_and_costs_the_same_a_pixel(bench, detector, large):
    (image, boxes), small = large, mosaic(1000)[0]
    found = detector.set_params(n_jobs=1).detect(image).boxes
    assert (iou(boxes, found).max(axis=1) > 0.5).mean() > 0.9
    work = f"{len(image):,}×{len(image):,} with {len(boxes):,} objects"
    calls = partial(detector.detect, image), "1,000×1,000, scaled up", partial(detector.detect, small)
    bench.beside(NAME, work, *calls, floor=0.65, target=0.77, times=image.size / small.size)


def test_memory(bench, detector, large):
    side = len(large[0])
    bench.memory(NAME, f"{side:,}×{side:,}", lambda: detector.set_params(n_jobs=2).detect(large[0]), allowance=1e9)


def test_threads_on_one_image(bench, detector):
    image = mosaic(4000)[0]
    bench.threads(NAME, "4,000×4,000", lambda n_jobs: detector.set_params(n_jobs=n_jobs).detect(image), 1.3, 1.7)


def test_threads_on_a_batch(bench, detector):
    images = scenes(1).images
    bench.threads(NAME, "24 images", lambda n_jobs: detector.set_params(n_jobs=n_jobs).predict(images), 1.3, 1.7)


def test_threads_on_a_fit(bench):
    bench.threads(NAME, "fit on 24 images", fit, 1.3, 1.7)
