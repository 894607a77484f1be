import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from fastrec.datasets import make_scenes, scenes


def test_a_seed_fixes_the_scenes():
    first, longer, other = make_scenes(2), make_scenes(3), make_scenes(2, random_state=1)
    np.testing.assert_array_equal(first.images, longer[:2].images)
    assert not np.array_equal(first.images, other.images)


def test_boxes_and_landmarks_fit_the_drawn_objects(monkeypatch):
    monkeypatch.setattr(scenes, "_background", lambda size, random: Image.new("RGB", size, "magenta"))
    monkeypatch.setattr(scenes, "_leaf", lambda length, random: Image.new("RGBA", (1, 1)))
    data = make_scenes(9, n_objects=1, size=(240, 200))
    for image, (box,), (points,) in zip(data.images, data.boxes, data.landmarks, strict=True):
        drawn = image[:, :, 1] > 3  # neither magenta nor its shadow has any green
        rows, columns = ndimage.find_objects(drawn.astype(int))[0]
        np.testing.assert_allclose(box, [columns.start, rows.start, columns.stop, rows.stop], atol=1)
        depth = ndimage.distance_transform_edt(drawn) - ndimage.distance_transform_edt(~drawn)
        assert np.abs(ndimage.map_coordinates(depth, points[[3, 4, 7, 8], ::-1].T, order=1)).max() < 1.5  # the tips


def test_options():
    data = make_scenes(6, n_kinds=2, n_objects=1, size=(48, 70), occlusion=0)
    assert data.images[0].shape == (70, 48, 3)
    assert np.unique(data.labels, return_counts=True)[1].tolist() == [3, 3]
    assert np.all(data.visible)
    assert not np.all(make_scenes(6, n_objects=1, occlusion=1).visible)
    assert make_scenes(1, n_objects=0).landmarks[0].shape == (0, len(data.landmark_names), 2)


@pytest.mark.parametrize(
    "options", [{"n_kinds": 4}, {"n_objects": (3, 1)}, {"size": (10, 100)}, {"size": (10**6, 10**6)}, {"occlusion": 2}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_scenes(**options)
