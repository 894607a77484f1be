import numpy as np
import pytest
import scipy.fft

from bench.harness import Peer
from bench.pictures import picture
from fastrec import GaborBank, gabor
from tests.twins import gabor as twin

NAME = "Gabor bank"
USUAL = (8, 16, 32), 6
LARGE = (16,), 4  # with 18 filters, the output and the peer's spectra would each take 1.7 GB


def shared_fft(bank, image):
    def prepare():
        reach = max(map(len, bank.kernels)) // 2
        shape = [scipy.fft.next_fast_len(side + 2 * reach) for side in image.shape]
        centred = (np.pad(kernel, reach - len(kernel) // 2).astype(np.complex64) for kernel in bank.kernels)
        filters = [scipy.fft.fft2(kernel, shape) for kernel in centred]
        inner = tuple(slice(2 * reach, 2 * reach + side) for side in image.shape)

        def run():
            spectrum = scipy.fft.fft2(np.pad(np.asarray(image, np.float32), reach, "symmetric"), shape)
            return [scipy.fft.ifft2(spectrum * each, overwrite_x=True)[inner] for each in filters]

        assert_close(run()[-1], bank.transform(image)[-1])
        return run

    return Peer("scipy.fft", prepare, "one shared transform in single precision, the filters' spectra made beforehand")


def opencv(bank, image):
    def prepare():
        import cv2

        cv2.setNumThreads(1)
        parts = [np.float32(part) for kernel in bank.kernels for part in (kernel.real, kernel.imag)]
        return lambda: [cv2.filter2D(image, cv2.CV_32F, part, borderType=cv2.BORDER_REFLECT) for part in parts]

    return Peer("OpenCV", prepare, "`filter2D` on the real and the imaginary part of each kernel")


def opencv_separable(bank, image):
    def prepare():
        import cv2

        cv2.setNumThreads(1)
        taps = []
        for kernel in bank.kernels:
            down, strengths, across = np.linalg.svd(kernel)
            taps.append([np.float32([part.real, part.imag]) for part in (strengths[0] * across[0], down[:, 0])])

        def respond(across, down):
            (rr, ri), (ir, ii) = ([cv2.sepFilter2D(image, cv2.CV_32F, x, y) for y in down] for x in across)
            return rr - ii, ri + ir

        return lambda: [respond(*pair) for pair in taps]

    return Peer("OpenCV separable", prepare, "four `sepFilter2D` calls on each kernel's nearest separable form")


def diplib(bank, image):
    def prepare():
        import diplib as dip

        dip.SetNumberOfThreads(1)
        waves = [(w, [np.cos(t) / w, np.sin(t) / w]) for w in bank.wavelengths for t in bank.orientations]
        return lambda: [dip.GaborIIR(image, [w / 2, w / 2], frequencies) for w, frequencies in waves]

    return Peer("DIPlib", prepare, "`GaborIIR`, a recursive approximation whose filters are not zero-mean")


def assert_close(found, expected):
    assert np.abs(found - expected).max() <= 1e-3 * np.abs(expected).max()


def checked(filters, image, n_jobs=1):
    """The call to time, once its answer matches the twin's in a busy window, where the twin is quick."""
    bank, start = GaborBank(*filters, n_jobs=n_jobs), 200 if len(image) > 400 else 0
    around, inner = slice(start, start + 192), slice(64, 128) if start else slice(None)
    expected = twin.transform(image[around, around], bank.kernels)
    assert_close(bank.transform(image)[:, around, around][:, inner, inner], expected[:, inner, inner])
    return lambda: bank.transform(image)


@pytest.mark.parametrize(
    ("size", "form", "filters", "floor", "target"),
    [
        ((640, 480), "float32", USUAL, 4, 4),
        ((640, 480), "float32", ((4, 8, 12, 16, 32), 8), 4, 4),
        ((64, 64), "float32", USUAL, 1, None),
        ((641, 479), "uint8", USUAL, 1, None),
        ((641, 479), "strided", USUAL, 1, None),
        ((4000, 3000), "uint8", LARGE, 1, None),
    ],
)
def test_bank(bench, size, form, filters, floor, target):
    image, bank = picture(*size, form), GaborBank(*filters)
    peers = [peer(bank, image) for peer in (shared_fft, opencv, opencv_separable, diplib)[: 4 if target else 3]]
    work = f"{size[0]}×{size[1]} {form}, {len(filters[0])} × {filters[1]} filters"
    bench.against(NAME, work, checked(filters, image), peers, floor, target)


def test_one_filter(bench):
    from skimage.filters import gabor as their_gabor

    image = picture(320, 240)
    assert_close(np.array(gabor(image, 0.2, 0.5)), np.array(their_gabor(image, 0.2, 0.5)))
    peer = Peer("scikit-image", lambda: lambda: their_gabor(image, 0.2, 0.5))
    bench.against("gabor", "320×240, one filter", lambda: gabor(image, 0.2, 0.5, n_jobs=1), [peer], floor=10)


def test_threads(bench):
    calls = {n_jobs: checked(USUAL, picture(2000, 1500), n_jobs) for n_jobs in (1, 2)}
    bench.threads(NAME, "2000×1500", lambda n_jobs: calls[n_jobs](), floor=1.3, target=1.7)


def test_growth(bench):
    bench.growth(NAME, "2024×1518", checked(USUAL, picture(640, 480)), checked(USUAL, picture(2024, 1518)))


def test_memory(bench):
    bench.memory(NAME, "4000×3000", checked(LARGE, picture(4000, 3000)), allowance=1.25 * 4000 * 3000 * 4 * 8)
