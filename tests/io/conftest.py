import pytest

from fastrec.io import read_annotations
from tests.io.samples import make_results, save_image


@pytest.fixture
def folder(tmp_path):
    """An empty folder, too deep for the search for images to reach another test's."""
    (tmp_path / "home" / "work").mkdir(parents=True)
    return tmp_path.resolve() / "home" / "work"


@pytest.fixture
def results(folder):
    return make_results(folder)


@pytest.fixture
def read(folder):
    """Saves a file beside the image a.png, which is 64 x 48, and reads it."""
    save_image(folder / "a.png")

    def save_and_read(name, content, **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_annotations(folder / name, **options)

    return save_and_read
