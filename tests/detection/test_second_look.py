import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastrec.core.boxes import centres, extents, from_centres
from fastrec.detection.verification import PARTS, WINDOW_CELL, Verifier, part_spans, window_frames
from fastrec.features.pyramid import CHANNELS, Pyramid
from tests.twins import second_look as twin

pytestmark = pytest.mark.usefixtures("instruction_set")
sides, widths = st.integers(1, 13), st.sampled_from([1, 7, 40, 41, 120])


def make_verifier(rows, columns, k, m, random):
    """With three classes, and distances of about 1 between the parts of windows."""
    band = part_spans(rows)[0].stop * CHANNELS
    projections = np.zeros((PARTS, band, columns, PARTS, k))
    for down, (across, span) in itertools.product(range(PARTS), enumerate(part_spans(columns))):
        block = projections[down, :, span, across]
        block[:] = random.normal(0, 1 / (128 * block.size**0.5), block.shape)
    others = (random.normal(0, 0.3 / k**0.5, shape) for shape in [(PARTS**2, k), (PARTS**2, m, k)])
    arrays = projections.reshape(PARTS, band * columns, -1), *others, random.normal(0, m**-0.5, (PARTS**2 * m, 7))
    return Verifier((rows, columns), *(array.astype(np.float32) for array in arrays))


@given(sides, sides, widths, widths, st.integers(1, 35))
def test_components_and_similarities_match_their_twins(rows, columns, k, m, n):
    random = np.random.default_rng(n)
    verifier = make_verifier(rows, columns, k, m, random)
    cells = random.integers(0, 256, (n, rows, CHANNELS, columns), np.uint8)
    z = verifier.project(cells)
    np.testing.assert_allclose(z, twin.project(verifier, cells), atol=1e-5)
    np.testing.assert_allclose(verifier.similarities(z), twin.similarities(verifier, z), rtol=1e-4, atol=1e-8)
    np.testing.assert_array_equal(verifier.project(cells[-1:]), z[-1:])


@given(widths, st.integers(1, 20))
def test_verdicts_and_corrections_match_their_twins(m, n):
    random = np.random.default_rng(n)
    verifier = make_verifier(5, 8, 7, m, random)
    pyramid = Pyramid.of(random.integers(0, 256, (60, 70, 3), np.uint8), 1, colour=True)
    boxes = from_centres(random.uniform(0, 60, (n, 2)), random.uniform(10, 50, (n, 2)))
    classes, facings = random.integers(3, size=n), random.choice([-1.0, 1.0], n)
    frames = window_frames(verifier.shape, centres(boxes), extents(boxes) * np.column_stack([facings, np.ones(n)]))
    z = twin.project(verifier, pyramid.cells(frames, *verifier.shape, WINDOW_CELL))
    outputs = twin.similarities(verifier, z) @ verifier.coefficients
    expected = twin.corrected(boxes, outputs[:, -4:], facings, 0.8)
    verdicts = verifier.look(pyramid, classes, facings, 0.8, boxes)
    np.testing.assert_allclose(verdicts, outputs[np.arange(n), classes], atol=1e-4)
    np.testing.assert_allclose(boxes, expected, atol=0.01)
