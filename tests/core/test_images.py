import numpy as np
import pytest
from PIL import Image

from fastrec import Detections
from fastrec.core.images import as_image_list, as_pixels


@pytest.mark.parametrize(
    ("shape", "dtype", "wanted_shape", "wanted_dtype"),
    [
        ((5, 6), np.uint8, (5, 6), np.uint8),
        ((5, 6, 1), np.uint16, (5, 6), np.uint16),
        ((5, 6, 2), bool, (5, 6), np.float32),
        ((5, 6, 3), np.float64, (5, 6, 3), np.float32),
        ((5, 6, 4), ">u2", (5, 6, 3), np.float32),
        ((0, 6), np.float16, (0, 6), np.float32),
    ],
)
def test_forms_of_array(shape, dtype, wanted_shape, wanted_dtype):
    pixels = as_pixels(np.ones(shape, dtype))
    assert (pixels.shape, pixels.dtype) == (wanted_shape, wanted_dtype)
    assert (pixels == 1).all()


def test_paths_and_pillow_images(tmp_path):
    array = np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8)
    Image.fromarray(array).save(tmp_path / "a.png")
    for image in (tmp_path / "a.png", str(tmp_path / "a.png"), Image.fromarray(array)):
        np.testing.assert_array_equal(as_pixels(image), array)


@pytest.mark.parametrize(
    ("image", "error", "message"),
    [
        (None, TypeError, "image 3 must be an array"),
        (np.ones((4, 4), complex), TypeError, "real numbers"),
        (np.ones((3, 40, 50)), ValueError, r"image 3 has shape \(3, 40, 50\)"),
        (np.array([[1, -np.inf]]), ValueError, "image 3 has pixels that are not finite"),
        (np.array([[1, 1e300]]), ValueError, "over the limit"),
        (np.broadcast_to(0.0, (40_000, 40_000)), ValueError, "over the limit"),
    ],
)
def test_bad_images(image, error, message):
    with pytest.raises(error, match=message):
        as_pixels(image, 3)


def test_one_image_is_not_a_list_of_images():
    assert len(as_image_list(np.zeros((7, 20, 20)))) == 7
    for one in (np.zeros((20, 20)), np.zeros((20, 20, 3)), "a.png"):
        with pytest.raises(TypeError, match="list of images"):
            as_image_list(one)


def test_detections_slice_like_an_array():
    found = Detections(np.arange(12).reshape(3, 4), [0.9, 0.6, 0.2], ["a", "b", "c"])
    assert found[found.scores > 0.5].labels.tolist() == ["a", "b"]
    assert found[-1].boxes.tolist() == [[8, 9, 10, 11]]
    assert [len(row) for row in found] == [1, 1, 1]
    with pytest.raises(ValueError, match="3 boxes, but scores"):
        Detections(found.boxes, [1])
