import ctypes
import ctypes.util
import weakref

import numpy as np
import pytest

from bench.harness import Peer
from bench.pictures import picture
from fastrec import dense_sift
from tests.twins import sift as twin

NAME = "Dense SIFT"
STEP = BIN_SIZE = 4


def vlfeat(image):
    def prepare():
        path = ctypes.util.find_library("vl")
        if path is None:
            raise ImportError("libvl")
        library = ctypes.CDLL(path)
        library.vl_dsift_new_basic.restype = ctypes.c_void_p
        state = ctypes.c_void_p(library.vl_dsift_new_basic(image.shape[1], image.shape[0], STEP, BIN_SIZE))
        # VlDsiftFilter begins with 8 ints of sizes and bounds and 5 of geometry; useFlatWindow's setter is inline.
        fields = ctypes.cast(state, ctypes.POINTER(ctypes.c_int))
        assert fields[8:13] == [8, 4, 4, BIN_SIZE, BIN_SIZE]
        fields[13] = 1

        def run():
            pixels = np.ascontiguousarray(image, np.float32)
            library.vl_dsift_process(state, ctypes.c_void_p(pixels.ctypes.data))

        weakref.finalize(run, library.vl_dsift_delete, state)
        return run

    return Peer("VLFeat", prepare, "the flat window; it reuses its buffers, and leaves its descriptors as floats")


def opencv(image):
    def prepare():
        import cv2

        cv2.setNumThreads(1)
        sift, pixels = cv2.SIFT_create(), image.astype(np.uint8)
        points = [cv2.KeyPoint(x, y, BIN_SIZE / 1.5, 0) for x, y in dense_sift(image, STEP, BIN_SIZE)[0]]
        return lambda: sift.compute(pixels, points)

    return Peer("OpenCV", prepare, "`SIFT.compute` on the same grid, which blurs first and has a Gaussian window")


def checked(image, n_jobs=1):
    """The call to time, once its answer matches the twin's on the first rows of descriptors."""
    expected = twin.dense_sift(image[:64], STEP, BIN_SIZE)[1]
    n = len(expected) // 2
    assert np.abs(dense_sift(image, STEP, BIN_SIZE, n_jobs)[1][:n].astype(float) - expected[:n]).mean() < 1
    return lambda: dense_sift(image, STEP, BIN_SIZE, n_jobs)


@pytest.mark.parametrize(
    ("size", "form", "floor", "target"),
    [
        ((640, 480), "float32", 15, 10),
        ((64, 64), "float32", 1, None),
        ((641, 479), "uint8", 10, None),
        ((641, 479), "strided", 10, None),
        ((4000, 3000), "uint8", 10, None),
    ],
)
def test_descriptors(bench, size, form, floor, target):
    image = picture(*size, form)
    peers = [vlfeat(image), opencv(image)] if size[0] < 1000 else [vlfeat(image)]
    bench.against(NAME, f"{size[0]}×{size[1]} {form}, step {STEP}", checked(image), peers, floor, target)


def test_threads(bench):
    calls = {n_jobs: checked(picture(4000, 3000, "uint8"), n_jobs) for n_jobs in (1, 2)}
    bench.threads(NAME, "4000×3000", lambda n_jobs: calls[n_jobs](), floor=1.3, target=1.7)


def test_growth(bench):
    bench.growth(NAME, "2024×1518", checked(picture(640, 480)), checked(picture(2024, 1518)))


def test_memory(bench):
    answer = 1000 * 750 * (128 + 16)
    bench.memory(NAME, "4000×3000", checked(picture(4000, 3000, "uint8")), allowance=1.5 * answer)
