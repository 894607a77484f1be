from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastrec.detection import voting
from fastrec.detection.codebook import TILE
from fastrec.detection.geometry import PATCH
from fastrec.detection.hypotheses import COLUMNS
from fastrec.features.pyramid import CHANNELS, Pyramid
from tests.twins import voting as twin

pytestmark = pytest.mark.usefixtures("instruction_set")


@given(st.integers(1, 30), st.integers(1, 60), st.booleans(), st.integers(0, 99))
def test_routing_matches_its_twin(detector, rows, columns, screened, seed):
    codebook = detector.model_.codebook
    codebook = replace(codebook, screens=codebook.screens * screened)
    grid = np.random.default_rng(seed).integers(0, 256, (1, rows + PATCH - 1, CHANNELS, TILE), np.uint8)
    voters = (np.arange(rows)[:, None] * voting.ROW_BYTES + np.arange(columns)).astype(np.int32).ravel()
    for ours, theirs in zip(codebook.route(grid, voters.copy()), twin.route(codebook, grid, voters), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@given(st.integers(8, 200), st.integers(8, 200), st.integers(0, 3))
def test_votes_and_peaks_match_their_twins(detector, unseen, height, width, index):
    model = detector.model_
    pyramid = Pyramid.of(unseen.images[index][-height:, -width:], 1, colour=True)
    found = voting.find_peaks(pyramid, model.geometry, model.codebook, model.colour_tuning.floors / 4)
    unit = voting.full_height(model.geometry, model.codebook)
    for tile in voting.tiles_of(width, height, model.geometry):
        tally = voting.vote(pyramid, tile, model.geometry, model.codebook)
        expected = twin.cast(model.codebook, tally.voters, tally.leaves, tally.hough.shape)
        for label in tile.maps:
            np.testing.assert_allclose(tally.hough[label], twin.smooth(expected[label]), rtol=1e-4)
            cells = (
                twin.peaks(tally.hough[label], model.colour_tuning.floors[model.geometry.maps[label]] / 4 * unit)
                + tally.corner
            )
            cells = cells[((cells >= tile.core[:2]) & (cells < tile.core[2:])).all(axis=1)]
            own = found[(found.origins[:, 2:] == (tile.level, label)).all(axis=1)]
            np.testing.assert_array_equal(own.origins[:, :2], cells)


def test_support_from_all_trees_sums_to_the_height(detector, unseen, monkeypatch):
    monkeypatch.setattr(voting, "TRACED_TREES", 99)
    model = detector.model_
    peaks = voting.find_peaks(
        Pyramid.of(unseen.images[0], 1, True), model.geometry, model.codebook, model.colour_tuning.floors
    )
    assert len(peaks) > 3
    np.testing.assert_allclose(peaks.support.sum(axis=(1, 2)), peaks.heights, rtol=1e-4)


def test_tiles_give_the_untiled_answer(detector, unseen, monkeypatch):
    model, pyramid = detector.model_, Pyramid.of(unseen.images[1], 1, colour=True)
    layouts, answers = [], []
    for side in (voting.TILE_SIDE, 45):
        monkeypatch.setattr(voting, "TILE_SIDE", side)
        layouts.append(voting.tiles_of(pyramid.width, pyramid.height, model.geometry))
        answers.append(voting.find_peaks(pyramid, model.geometry, model.codebook, model.colour_tuning.floors / 2))
    assert len({tile.level for tile in layouts[0]}) == len(layouts[0]) < len(layouts[1]) / 3
    for name in COLUMNS:
        np.testing.assert_array_equal(getattr(answers[0], name), getattr(answers[1], name))
