import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial import procrustes
from skimage import draw, measure
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline, make_union

from fastrec import BayesClassifier
from fastrec.datasets import make_scenes
from fastrec.features import (
    ColourMoments,
    GaborEnergy,
    GaborJets,
    PooledSift,
    ProcrustesShape,
    RegionDescriptors,
    crop_boxes,
    describe_regions,
    segment,
)
from fastrec.io import read_annotations

APPEARANCE = [GaborEnergy(), GaborEnergy(oriented=False), GaborJets(), PooledSift(), ColourMoments()]
each_transformer = pytest.mark.parametrize("transformer", [*APPEARANCE, RegionDescriptors()], ids=repr)


def crops_of(data):
    return [crop for pair in zip(data.images, data.boxes, strict=True) for crop in crop_boxes(*pair)]


@pytest.fixture(scope="module")
def scenes():
    return make_scenes(15, n_objects=4, occlusion=0)


@pytest.mark.parametrize("transformer", APPEARANCE, ids=repr)
def test_appearance_tells_species_apart_in_a_pipeline(scenes, transformer):
    pipeline = make_pipeline(transformer, BayesClassifier())
    assert cross_val_score(pipeline, crops_of(scenes), np.concatenate(scenes.labels), cv=3).mean() > 0.85


@each_transformer
def test_range_and_container_do_not_matter(scenes, transformer):
    crop = crops_of(scenes)[0]
    rows = clone(transformer).transform([crop, crop / 255, crop.astype(np.uint16) * 16, Image.fromarray(crop)])
    np.testing.assert_allclose(rows, rows[[0] * 4], atol=0.02)
    assert len(set(transformer.get_feature_names_out())) == rows.shape[1]


@each_transformer
def test_odd_crops(transformer):
    thin = np.arange(300.0)[None]
    rows = transformer.fit_transform([thin, thin.T[::-1], np.zeros((1, 1)), np.full((9, 7, 4), 1e15)])
    assert np.isfinite(rows[: 2 if isinstance(transformer, RegionDescriptors) else 4]).all()
    assert transformer.transform([]).shape == (0, rows.shape[1])
    with pytest.raises(ValueError, match="image 1 has no pixels"):
        transformer.transform([thin, np.zeros((0, 4))])


def test_gabor_features_peak_at_the_wave_that_is_there():
    stripes = np.sin(2 * np.pi * np.arange(48) / 6)[:, None] + np.zeros(48)
    for transformer in (GaborEnergy(), GaborJets(points=[[0.5, 0.5]])):
        assert (
            "wavelength6_orientation3" in transformer.get_feature_names_out()[transformer.transform([stripes]).argmax()]
        )
    upright, turned = GaborEnergy(oriented=False).transform([stripes, stripes.T])
    np.testing.assert_allclose(upright, turned, atol=1e-3)


def test_regions_agree_with_scikit_image():
    mask = np.zeros((90, 160), bool)
    mask[draw.polygon([5, 20, 80, 50], [10, 70, 40, 5])] = mask[draw.disk((45, 120), 30)] = True
    mask[draw.disk((25, 30), 5)] = mask[draw.disk((50, 35), 3)] = False
    labels, image = ndimage.label(mask)[0] * 1000, np.random.default_rng(0).random((90, 160, 3))
    for row, region in zip(
        describe_regions(labels, image), measure.regionprops(labels, image / image.max()), strict=True
    ):
        perimeter = region.perimeter_crofton
        outline = [region.area, perimeter, 4 * np.pi * region.area / perimeter**2, region.eccentricity]
        hu = region.moments_hu * [1, 1, 1, 1, 1, 1, -1]  # its axes are (row, column), a mirror image of (x, y)
        expected = [*outline, 1 - region.euler_number, *hu, *region.intensity_mean, *region.intensity_std]
        np.testing.assert_allclose(row, expected, rtol=1e-5, atol=1e-14)
    assert describe_regions(np.zeros((3, 3), int)).shape == (0, 18)


@pytest.mark.parametrize("sign", [1, -1])
def test_segment_finds_a_bright_or_dark_object(sign):
    disc = np.zeros((40, 40), bool)
    disc[draw.disk((20, 20), 19)] = True
    picture = sign * (disc + np.random.default_rng(0).normal(0, 0.08, disc.shape))
    np.testing.assert_array_equal(segment(picture), disc)
    from_picture, from_pair, from_mask = RegionDescriptors().transform([picture, (picture, disc), disc])
    np.testing.assert_array_equal(from_picture, from_pair)
    np.testing.assert_array_equal(from_picture[:12], from_mask[:12])


def test_procrustes_coordinates_are_free_of_pose(scenes):
    shapes = np.concatenate(scenes.landmarks)
    transformer = ProcrustesShape().fit(shapes)
    rows, moved = transformer.transform(shapes), transformer.transform(shapes @ [[0, 3], [-3, 0]] + 7)
    np.testing.assert_allclose(moved[:, :-1], rows[:, :-1], atol=1e-9)
    np.testing.assert_allclose(moved[:, -1], np.log(3 * np.linalg.norm(shapes - shapes.mean(1)[:, None], axis=(1, 2))))
    disparity = procrustes(shapes[0], shapes[1])[2]
    assert np.sum((rows[0] - rows[1])[:-1] ** 2) / shapes.shape[1] == pytest.approx(disparity, rel=0.05)


def test_shapes_with_missing_landmarks_in_a_grid_search(scenes):
    shapes = np.concatenate(scenes.landmarks)
    shapes[np.random.default_rng(0).random(shapes.shape[:2]) < 0.1] = np.nan
    search = GridSearchCV(make_pipeline(ProcrustesShape(), BayesClassifier()), {"procrustesshape__size": [0, 1]}, cv=3)
    assert search.fit(shapes, np.concatenate(scenes.labels)).best_score_ > 0.9


def test_crops_are_cut_to_the_image():
    image = np.arange(100).reshape(10, 10)
    inner, edge = crop_boxes(image, [[2, 4, 6, 8], [-5, 8, 3, 12]], margin=0.25)
    np.testing.assert_array_equal(inner, image[3:9, 1:7])
    np.testing.assert_array_equal(edge, image[7:, :5])
    with pytest.raises(ValueError, match="holds no pixel"):
        crop_boxes(image, [[20, 20, 30, 30]])


def test_blood_cells_are_told_apart(real_data):
    train, test = (read_annotations(real_data / "blood_cells" / f"{part}.json") for part in ("train", "test"))
    model = make_pipeline(make_union(ColourMoments(), RegionDescriptors()), BayesClassifier(priors="uniform"))
    train, test = train[::2], test[::2]
    decided = model.fit(crops_of(train), np.concatenate(train.labels)).predict(crops_of(test))
    assert balanced_accuracy_score(np.concatenate(test.labels), decided) >= 0.98
