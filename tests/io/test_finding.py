"""Images are found where people keep them, and never guessed."""

import pytest

from fastrec.io import AnnotationError, read_annotations
from tests.io.samples import save_image


def find(folder, names, files, images=None):
    for file in files:
        save_image(folder / file)
    (folder / "set/labels").mkdir(parents=True, exist_ok=True)
    (folder / "set/labels/list.tps").write_text("".join(f"LM=0\nIMAGE={name}\n" for name in names), "utf-8")
    data = read_annotations(folder / "set/labels/list.tps", images and folder / images)
    return [image.relative_to(folder).as_posix() if image.is_file() else None for image in data.images]


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("a.png", ["set/labels/a.png", "set/images/a.png"]),
        ("../other/a.png", ["set/other/a.png", "set/labels/a.png"]),
        ("a.png", ["set/wings/a.png"]),
        ("a.png", ["set/a.png"]),
        ("a.png", ["set/images/train/a.png", "set/drawn/a.png"]),
        ("a.png", ["set/labels/batch/1/a.png"]),
        ("a.png", ["images/a.png"]),
        ("C:\\Users\\me\\left\\a.png", ["set/images/left/a.png", "set/images/right/a.png"]),
        ("/Volumes/elsewhere/a.png", ["set/labels/a.png"]),
        ("a.png", ["set/labels/a.PNG"]),
        ("a", ["set/labels/a.jpeg"]),
        ("caf\u00e9 翅.png", ["set/labels/cafe\u0301 翅.png"]),
    ],
)
def test_the_first_file_is_found(folder, name, files):
    assert find(folder, [name], files) == files[:1]


@pytest.mark.parametrize(
    ("names", "files"),
    [
        (["a.png"], ["set/left/a.png", "set/right/a.png"]),
        (["a.png"], ["set/labels/old/a.png", "set/images/a.png"]),
        (["a"], ["set/labels/a.png", "set/labels/a.jpg"]),
        (["C:/left/a.png", "C:/right/a.png"], ["set/labels/a.png"]),
    ],
)
def test_two_candidates_are_an_error(folder, names, files):
    with pytest.raises(AnnotationError, match=r"could be .*a\.\w+ or .*a\.\w+"):
        find(folder, names, files)


def test_a_given_folder_is_the_only_one_searched(folder):
    files = ["set/labels/a.png", "set/labels/b.png", "far/away/a.png"]
    assert find(folder, ["a.png", "b.png"], files, images="far") == ["far/away/a.png", None]


def test_a_missing_image_is_not_replaced_by_its_namesake(folder):
    assert find(folder, ["left/a.png", "right/a.png"], ["set/labels/left/a.png"]) == ["set/labels/left/a.png", None]
    assert find(folder, ["b.png"], ["set/labels/b.jpg"]) == [None]


@pytest.mark.parametrize(
    ("names", "files"),
    [
        (["new/1.png", "new/2.png"], ["set/labels/new/1.png", "set/labels/old/2.png"]),
        (["1.png", "2.png"], ["set/labels/1.png", "set/labels/old/1.png", "set/labels/old/2.png"]),
        (["1.png", "2.png"], ["set/images/1.png", "set/test/1.png", "set/test/2.png"]),
        (["D:/new/1.png", "D:/new/2.png"], ["set/labels/new/1.png", "set/labels/old/1.png", "set/labels/old/2.png"]),
    ],
)
def test_a_missing_image_is_not_taken_from_another_set(folder, names, files):
    assert find(folder, names, files) == [files[0], None]


def test_an_image_far_from_the_others_is_pointed_out(folder):
    with pytest.warns(UserWarning, match=r"neighbouring folder.*b.png"):
        find(folder, ["a.png", "b.png"], ["set/labels/a.png", "set/test/b.png"])


@pytest.mark.parametrize(("size", "cause"), [("48,64", "EXIF"), ("640,480", "resized")])
def test_a_stated_size_that_is_not_the_images_is_pointed_out(read, size, cause):
    with pytest.warns(UserWarning, match=f"it is 64 x 48.*{cause}"):
        read("a.csv", f"image,width,height,xmin,ymin,xmax,ymax\na.png,{size},1,2,3,4")
