"""Which way y runs in a table that does not say, judged from the images.

A landmark looks alike in every image. So patches are cut around the points as written, and around the points
flipped, and the reading whose patches agree better from image to image is the right one.
"""

import warnings

import numpy as np

from fastrec.core.decoding import Image, read_image
from fastrec.core.images import to_grey
from fastrec.io.annotations import Annotations
from fastrec.io.source import error_at
from fastrec.io.table import flip_points

# Images compared: enough for a verdict, and few enough to decode in a moment.
N_IMAGES = 12
MIN_IMAGES = 3
# A patch is 7 x 7 samples, spaced by this fraction of the shape's root mean square radius.
GRID = (np.arange(-3, 4) + 1j * np.arange(-3, 4)[:, None]).ravel()
SPACING = 0.04
# The gain in agreement, in its own standard errors, that counts as a verdict.
DECISIVE = 3.0
# How far the agreement of two unrelated patches strays from zero. Past a dozen landmarks, the patches overlap.
CHANCE = 0.2
MAX_INDEPENDENT = 12
ADVICE = (
    "Pass y_up=True (--y-up) if y is measured from the bottom of the image, or y_up=False (--y-down) if from the top."
)


def check_direction(landmarks: np.ndarray, images: list[str | None], path: str) -> None:
    """Refuse (N, k, 2) points that fit their images better flipped, and warn if the images cannot tell."""
    evidence = evidence_for_y_up(landmarks, images)
    if evidence > DECISIVE:
        raise error_at((path, None), f"the points fit the images better upside down, so y seems to run up. {ADVICE}")
    if evidence > -DECISIVE:
        warnings.warn(
            f"{path} does not say which way y runs, and its images do not show it; it was read with y down. {ADVICE}",
            stacklevel=2,
        )


def looks_flipped(data: Annotations) -> bool:
    """Whether the landmarks clearly fit their images better upside down. It decodes up to a dozen images."""
    if not data.landmarks:
        return False
    images: list[str | None] = [
        str(image) for image, shapes in zip(data.images, data.landmarks, strict=True) for _ in shapes
    ]
    return evidence_for_y_up(np.concatenate(data.landmarks), images) > DECISIVE


def evidence_for_y_up(landmarks: np.ndarray, images: list[str | None]) -> float:
    """The gain in agreement from flipping, in standard errors. It is 0 if nothing can be compared."""
    n_known = (~np.isnan(landmarks[..., 0])).sum(axis=1)
    rows = list({images[row]: row for row in np.flatnonzero(n_known >= 2).tolist() if images[row]}.values())
    if len(rows) < MIN_IMAGES:
        return 0.0
    reference = landmarks[max(rows, key=n_known.__getitem__)]
    patches = []
    for row in rows[:: max(len(rows) // N_IMAGES, 1)][:N_IMAGES]:
        try:
            grey = np.nan_to_num(to_grey(read_image(str(images[row]))).astype(np.float32), posinf=0, neginf=0)
        except OSError:  # whoever needs the image reports this
            continue
        as_written = _patches(grey, landmarks[row], reference)
        patches.append((as_written, _patches(grey, flip_points(landmarks[row], len(grey)), flip_points(reference, 0))))
    if len(patches) < MIN_IMAGES:
        return 0.0
    stack = np.array(patches)  # (images, 2 readings, k, samples)
    # Scaled by contrast, but not so far that the noise of a blank patch counts as much as a real feature.
    contrast = np.linalg.norm(stack, axis=-1, keepdims=True)
    stack /= contrast + contrast.mean(axis=(1, 2), keepdims=True) / 2 + 1e-12
    agreement = (stack * (stack.sum(axis=0) - stack)).sum(axis=3).mean(axis=2) / (len(stack) - 1)
    gain = agreement[:, 1] - agreement[:, 0]
    # Each pair of images and each landmark is one more comparison, so chance shrinks with both.
    chance = CHANCE / np.sqrt(len(gain) * (len(gain) - 1) / 2 * min(stack.shape[2], MAX_INDEPENDENT))
    return float(gain.mean() / np.hypot(gain.std(ddof=1) / np.sqrt(len(gain)), chance))


def _patches(grey: np.ndarray, points: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """(k, samples) zero-mean patches, turned and scaled as the shape is from the reference. Zero where missing."""
    shape, model = (xy[:, 0] + 1j * xy[:, 1] for xy in (points, reference))
    known = ~np.isnan(shape + model)
    patches = np.zeros((len(shape), len(GRID)))
    if known.sum() < 2:
        return patches
    shape, model = shape[known], model[known]
    step = SPACING * shape.std() * np.exp(1j * np.angle(np.vdot(model - model.mean(), shape - shape.mean())))
    factor = int(np.clip(abs(step), 1, min(grey.shape)))  # average over a step, so that samples do not alias
    small = np.asarray(Image.fromarray(grey).reduce(factor))
    samples = (shape[:, None] + step * GRID + 0.5 + 0.5j) / factor
    rows, columns = (
        np.clip(v, 0, n - 1).astype(int) for v, n in zip((samples.imag, samples.real), small.shape, strict=True)
    )
    patches[known] = small[rows, columns]
    return patches - patches.mean(axis=1, keepdims=True)
