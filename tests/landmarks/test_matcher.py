import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastrec
from fastrec import LandmarkMatcher
from fastrec.core.state import State


def error(match, truth):
    return np.hypot(*(match.points - truth).T).mean()


def box_around(points):
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def test_it_finds_the_points_with_no_box(instruction_set, ovals):
    image, truth = ovals.draw(100)
    match = ovals.matcher.match(image)
    assert error(match, truth) < 0.4 and match.score > 0.95 and match.visibility.min() > 0.9
    assert match.names == tuple("abcdef")
    np.testing.assert_allclose(np.average(match.particles, 0, match.weights), match.points)
    np.testing.assert_allclose(np.cov(match.particles[:, 2].T, aweights=match.weights, ddof=0), match.covariances[2])


def test_predict_and_score(ovals):
    images, truth = zip(*map(ovals.draw, range(100, 104)), strict=True)
    predicted = ovals.matcher.predict(images)
    assert ovals.matcher.score(images, truth) == pytest.approx(-np.linalg.norm(predicted - truth, axis=2).mean())
    assert ovals.matcher.predict([]).shape == (0, 6, 2)


def test_ellipses_hold_about_their_share(ovals):
    inside = []
    for image, truth in map(ovals.draw, range(100, 150)):
        match = ovals.matcher.match(image)
        (long, short, angle), miss = match.ellipses(0.9).T, (truth - match.points) @ (1, 1j)
        turned = miss * np.exp(-1j * angle)
        inside += list(np.hypot(turned.real / long, turned.imag / short) <= 1)
    assert 0.8 < np.mean(inside) < 0.98


def test_a_covered_point_is_doubted_and_placed_by_the_shape(ovals):
    image, truth = ovals.draw(100)
    image[:, round(truth[2, 0]) - 8 :] = 90
    match = ovals.matcher.match(image)
    assert match.visibility[2] < 0.5 < match.visibility[[0, 4, 5]].min()
    assert error(match, truth) < 1 and match.std[2].min() > match.std[4].max()


@pytest.mark.parametrize("shape", [(112, 128), (1, 1), (0, 0), (3, 500)])
def test_a_blank_image_gets_a_low_score(ovals, shape):
    match = ovals.matcher.match(np.full(shape, 9, np.uint8))
    assert match.score < 0.1 and np.isfinite(match.points).all() and np.isfinite(match.covariances).all()


def test_noise_gets_a_low_score(ovals):
    assert ovals.matcher.match(np.random.default_rng(0).random((112, 128))).score < 0.2


def test_the_form_of_an_image_does_not_matter(ovals, tmp_path):
    image, _ = ovals.draw(100)
    Image.fromarray(image).save(tmp_path / "oval.png")
    forms = [image / 255, image.astype(np.uint16) * 16, np.dstack([image] * 4), image.T.copy().T, tmp_path / "oval.png"]
    assert np.abs(ovals.matcher.predict(forms) - ovals.matcher.match(image).points).max() < 0.05


@pytest.mark.parametrize("radius", [22, 70])
@pytest.mark.parametrize("off", [(0, 0, 0, 0), (1, 1, 1, 1), (-1, -1, 1, 1), (1, 1, -1, -1), (-8, -8, 8, 8)])
def test_a_box_picks_the_object_and_may_be_off(ovals, radius, off):
    (first, _), (second, truth) = (ovals.draw(seed, radius, size=(5 * radius, 5 * radius)) for seed in (100, 101))
    truth += (5 * radius, 0)
    box = box_around(truth) + 0.1 * np.tile(np.ptp(truth, axis=0), 2) * off
    assert error(ovals.matcher.match(np.hstack([first, second]), box), truth) < radius / 40


def test_an_enlarged_image_is_searched_at_its_own_scale(ovals):
    image, truth = ovals.draw(100, 110, size=(640, 560))
    assert error(ovals.matcher.match(image), truth) < 2


def test_a_search_over_many_tiles(ovals):
    image, truth = ovals.draw(100)
    wide = np.pad(image, ((500, 30), (470, 600)), constant_values=90)
    assert error(ovals.matcher.match(wide), truth + np.array([470, 500])) < 0.4


def test_known_points_are_held_and_pick_the_object(ovals):
    pair = [ovals.draw(seed) for seed in (100, 101)]
    both = np.hstack([image for image, _ in pair])
    for truth in (pair[0][1], pair[1][1] + (128, 0)):
        match = ovals.matcher.match(both, known={"c": truth[2] + 0.3})
        assert np.array_equal(match.points[2], truth[2] + 0.3) and not match.covariances[2].any()
        assert error(match, truth) < 0.5


def test_known_points_place_the_rest_where_nothing_is_seen(ovals):
    truth = ovals.draw(100, 30, angle=2)[1]
    known = np.where(np.arange(6)[:, None] < 4, truth, np.nan)
    assert error(ovals.matcher.match(np.zeros((112, 128)), known=known), truth) < 1
    assert np.array_equal(ovals.matcher.match(np.zeros((112, 128)), known=truth).points, truth)


def test_rotation_and_mirror_widen_the_search(ovals):
    wide = LandmarkMatcher(rotation=180, mirror=True).fit(ovals.images[:6], ovals.points[:6])
    for angle, mirrored in ((2, False), (-1, True), (3, True)):
        image, truth = ovals.draw(100, angle=angle, mirrored=mirrored)
        assert error(wide.match(image), truth) < 0.5 < 5 < error(ovals.matcher.match(image), truth)


def test_the_angle_model(ovals):
    image, truth = ovals.draw(100)
    assert error(LandmarkMatcher(appearance="angles").fit(ovals.images, ovals.points).match(image), truth) < 0.7


def test_two_landmarks_from_five_images_of_mixed_sizes(ovals):
    images, points = zip(*(ovals.draw(seed, size=(120 + 15 * seed, 110)) for seed in range(5)), strict=True)
    image, truth = ovals.draw(100)
    assert error(LandmarkMatcher().fit(images, np.array(points)[:, [0, 2]]).match(image), truth[[0, 2]]) < 0.6


def test_missing_points_several_objects_and_background(ovals):
    points = ovals.points.copy()
    points[np.arange(12), np.arange(12) % 6] = np.nan
    points[11] = np.nan
    points[1::2] += (128, 0)
    images = [*(np.hstack(ovals.images[i : i + 2]) for i in range(0, 12, 2)), np.zeros((9, 9))]
    landmarks = [*points.reshape(6, 2, 6, 2), np.empty((0, 6, 2))]
    matcher = LandmarkMatcher().fit(images, landmarks)
    assert np.array_equal(np.isnan(matcher.cv_errors_), np.isnan(points[..., 0]))
    assert (matcher.image_errors_[:6] < 0.6).all() and np.isnan(matcher.image_errors_[6])
    assert matcher.score(images, landmarks) > -0.4


def test_boxes_teach_where_the_landmarks_lie(ovals):
    def beside(points):
        return box_around(points) + np.array([-10, -10, 130, 20])

    matcher = LandmarkMatcher().fit(ovals.images[:6], ovals.points[:6], boxes=[beside(own) for own in ovals.points[:6]])
    (first, truth), (second, _) = ovals.draw(100), ovals.draw(101)
    assert error(matcher.match(np.hstack([first[:, :100], second[:, 25:]]), beside(truth)), truth) < 0.5


def test_threads_copies_and_progress_change_nothing(ovals):
    calls = []
    threaded = clone(ovals.matcher).set_params(n_jobs=3)
    threaded.fit(ovals.images, ovals.points, progress=lambda stage, fraction: calls.append(fraction))
    assert calls == sorted(calls) and calls[-1] == 1
    assert np.array_equal(threaded.cv_errors_, ovals.matcher.cv_errors_)
    expected = ovals.matcher.predict(ovals.images)
    assert np.array_equal(threaded.predict(ovals.images), expected)
    with ThreadPoolExecutor(4) as pool:
        matches = pool.map(pickle.loads(pickle.dumps(threaded)).match, ovals.images)
    assert np.array_equal([match.points for match in matches], expected)


def test_a_saved_matcher_gives_the_same_answers_without_numba(ovals, tmp_path):
    ovals.matcher.save(tmp_path / "ovals.fastrec")
    loaded = fastrec.load(tmp_path / "ovals.fastrec")
    first, second = (matcher.match(ovals.images[0]) for matcher in (ovals.matcher, loaded))
    assert np.array_equal(first.particles, second.particles) and (first.score, first.names) == (
        second.score,
        second.names,
    )
    assert np.array_equal(loaded.cv_errors_, ovals.matcher.cv_errors_) and loaded.suspects_ == ovals.matcher.suspects_
    code = "import sys, numpy, fastrec; fastrec.load(sys.argv[1]).match(numpy.eye(9)); print('numba' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", code, tmp_path / "ovals.fastrec"], text=True).strip() == "False"
    )


def arrays_in(state):
    for key, value in enumerate(state) if isinstance(state, list) else state.items():
        if isinstance(value, np.ndarray):
            yield state, key
        elif isinstance(value, dict | list):
            yield from arrays_in(value)


@pytest.mark.parametrize(
    "alter", [lambda a: a[:-1], lambda a: a[..., :-1].copy(), lambda a: a * 0, lambda a: -a, lambda a: a * 10_000]
)
def test_an_altered_model_is_refused_or_still_answers(ovals, alter):
    state, refused = ovals.matcher._get_state() | {"names": None}, 0
    for holder, key in list(arrays_in(state)):
        kept, holder[key] = holder[key], alter(holder[key])
        matcher = LandmarkMatcher()
        try:
            matcher._set_state(State(state))
        except ValueError:
            refused += 1
        else:
            assert np.isfinite(matcher.match(ovals.images[0]).points).all(), key
        holder[key] = kept
    assert refused >= 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"box": (5, 5, 5, 9)}, "some area"),
        ({"box": (9, 9, 1, 1)}, "reversed"),
        ({"box": (500, 0, 600, 50)}, "outside the 128 x 112 image"),
        ({"known": np.zeros((5, 2))}, r"expected \(6, 2\)"),
        ({"known": {"z": (1, 1)}}, "'z'"),
        ({"known": {1: (1e5, 1)}}, "known point 1 lies far outside"),
    ],
)
def test_bad_arguments_to_match(ovals, arguments, message):
    with pytest.raises(ValueError, match=message):
        ovals.matcher.match(ovals.images[0], **arguments)


@pytest.mark.parametrize(
    "setting", [{"rotation": -1}, {"rotation": "any"}, {"mirror": "auto"}, {"appearance": "x"}, {"n_particles": 10**6}]
)
def test_bad_parameters(ovals, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        LandmarkMatcher(**setting).fit(ovals.images, ovals.points)


def test_an_unfitted_matcher_says_so(tmp_path):
    for call in (lambda: LandmarkMatcher().match(np.eye(9)), lambda: LandmarkMatcher().save(tmp_path / "model")):
        with pytest.raises(NotFittedError):
            call()


def test_real_wings(real_data):
    data = fastrec.io.read_annotations(real_data / "fly_wings" / "all.json")
    matcher = LandmarkMatcher().fit(data.images[:15], data.landmarks[:15])
    assert matcher.score(data.images[15:], data.landmarks[15:]) > -2.4
