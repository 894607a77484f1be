"""Bad training labels: refused where they cannot be right, and pointed out where they are probably wrong."""

import numpy as np
import pytest

from fastrec import LandmarkMatcher


def changed(points, where, value):
    points = points.copy()
    points[where] = value
    return points


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: [*p[:3], p[3, :5], *p[4:]], "image 3 has 5 landmarks, but 11 of the images have 6"),
        (lambda p: changed(p, np.s_[:, 4], np.nan), "landmark 'e' is never labelled"),
        (lambda p: changed(p, 7, 50), "image 7 all coincide"),
        (lambda p: changed(p, (5, 1), 900), r"landmark 'b' of image 5 is at \(900, 900\), far outside"),
        (lambda p: changed(p, (5, 1), np.inf), "image 5: landmark 1 is infinite"),
        (lambda p: p[:-1], "12 images, but landmarks has 11"),
        (lambda p: p[:, :1], "from 2"),
        (lambda p: p[:, :5], "one name for each of the 5"),
        (lambda p: p.reshape(12, 4, 3), r"image 0 have shape \(4, 3\)"),
        (lambda p: changed(p, np.s_[1:], np.nan), "two or more objects"),
        (lambda p: p / 128, "in pixels"),
        (lambda p: [None] * 12, "no landmarks"),
        (lambda p: p * (1, -1) + (0, 111), "y flipped"),
    ],
)
def test_labels_that_are_refused(ovals, spoil, message):
    with pytest.raises(ValueError, match=message):
        LandmarkMatcher().fit(ovals.images, spoil(ovals.points), list("abcdef"))


def test_clean_labels_raise_no_suspicion(ovals):
    assert ovals.matcher.suspects_ == {}
    np.testing.assert_allclose(ovals.matcher.landmark_errors_, ovals.matcher.cv_errors_.mean(axis=0))
    np.testing.assert_allclose(ovals.matcher.image_errors_, ovals.matcher.cv_errors_.mean(axis=1))


def test_mislabelled_images_stand_out_and_do_no_harm(ovals):
    points = ovals.points.copy()
    points[3, [1, 4]] = points[3, [4, 1]]
    points[8, :, 1] = 111 - points[8, :, 1]
    points[10, 2, 0] -= 5
    with pytest.warns(UserWarning, match="image 3: landmark 1 and landmark 4 seem to be swapped"):
        matcher = LandmarkMatcher().fit(ovals.images, points)
    assert set(matcher.suspects_) == set(np.argsort(matcher.image_errors_)[-3:]) == {3, 8, 10}
    assert "y flipped" in matcher.suspects_[8] and "landmark 2 is" in matcher.suspects_[10]
    assert matcher.score(*zip(*map(ovals.draw, range(100, 104)), strict=True)) > -0.5


def test_many_mirror_images_are_learnt_with_a_warning(ovals):
    images, points = zip(*(ovals.draw(seed, mirrored=seed % 2) for seed in range(8)), strict=True)
    with pytest.warns(UserWarning, match="mirror images"):
        matcher = LandmarkMatcher().fit(images, points)
    assert matcher.image_errors_.max() < 0.6


def test_blank_training_images_give_a_matcher_that_doubts(ovals):
    match = LandmarkMatcher().fit([np.zeros((112, 128))] * 3, ovals.points[:3]).match(ovals.images[0])
    assert np.isfinite(match.points).all() and match.score < 0.6
