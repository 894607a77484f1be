"""Noticing training labels that are probably wrong."""

import numpy as np

from fastrec.features.alignment import align, procrustes
from fastrec.landmarks.appearance import BORDER, under_template
from fastrec.landmarks.labels import Labelled
from fastrec.landmarks.patches import N_FILTERS, Octaves, Pose, patch_jets

# A shape is odd this many times farther from the mean than is usual, and hopeless at the second.
ODD, HOPELESS = 2.5, 8.0
# No shape is odd within this distance, in radii, however alike the others are.
CLOSE = 0.03
# A repair explains an odd shape or a large error if it cuts it by this factor.
REPAIR = 2.5
# Beyond this share, odd objects are not mistakes but part of what there is to learn.
MOST_ODD = 0.2
# An object's cross-validated error stands out at this many times the usual one, and a point's at the second.
LARGE_ERROR, LARGE_POINT_ERROR = 3.0, 8.0
# Labels are refused only if flipping them raises the correlation between objects by this much, and beyond chance.
CLEARLY_ALIKE = 0.08
FLIPPED = "its points fit the image with y flipped"
MIRRORED = "its points are a mirror image of the others: y may be flipped, or else pass mirror=True"


def odd_shapes(data: Labelled, objects: np.ndarray, mirror: bool) -> dict[int, str]:
    """Objects whose shape alone shows a mistake, each with the reason."""
    shapes = data.shapes[objects]
    either = procrustes(shapes, reflection=True)
    placed = either if mirror else align(shapes, either.mean)
    usual = max(np.median(either.distances), CLOSE / ODD)
    reasons = {}
    for i in np.flatnonzero(placed.distances > ODD * usual):
        pair = _swapped_pair(placed.aligned[i], placed.mean)
        repaired = shapes[i].copy()
        repaired[list(pair)] = repaired[list(pair[::-1])]
        swapped = align([repaired], placed.mean, mirror).distances[0]
        if either.distances[i] < min(placed.distances[i] / REPAIR, ODD * usual, swapped):
            reasons[int(objects[i])] = MIRRORED
        elif swapped * REPAIR < placed.distances[i]:
            reasons[int(objects[i])] = _swap_reason(data, pair)
        elif placed.distances[i] > HOPELESS * usual:
            reasons[int(objects[i])] = "its shape is unlike all the others"
    return reasons


def large_errors(data: Labelled, predicted: np.ndarray, heights: np.ndarray, radii: np.ndarray) -> dict[int, str]:
    """Objects whose labels lie far from the (n, k, 2) cross-validated points, each with the reason.

    `heights` is each object's image's, and `radii` its size; both are NaN where it was not matched.
    """
    errors = np.hypot(*(predicted - data.shapes).transpose(2, 0, 1)) / radii[:, None]
    matched = np.flatnonzero(~np.isnan(radii))
    means = np.nanmean(errors[matched], axis=1)
    usual = max(np.median(means), 0.5 / np.median(radii[matched]))  # labels are rarely better than half a pixel
    by_landmark = np.fmax(np.ma.median(np.ma.masked_invalid(errors[matched]), axis=0).filled(0), usual)
    reasons = {}
    for i, mean in zip(matched, means, strict=True):
        excess = np.nan_to_num(errors[i] / by_landmark)
        if mean < LARGE_ERROR * usual and excess.max() < LARGE_POINT_ERROR:
            continue
        flipped = np.nanmean(np.hypot(*(predicted[i] - flip(data.shapes[i], heights[i])).T)) / radii[i]
        pair = _swapped_pair(data.shapes[i], predicted[i])
        crossed = np.hypot(*(data.shapes[i, list(pair)] - predicted[i, list(pair[::-1])]).T).sum() / radii[i]
        if flipped * REPAIR < mean:
            reasons[int(i)] = FLIPPED
        elif crossed * REPAIR < errors[i, list(pair)].sum() and excess.argmax() in pair:
            reasons[int(i)] = _swap_reason(data, pair)
        elif mean < LARGE_ERROR * usual:
            worst = int(excess.argmax())
            reasons[int(i)] = (
                f"{data.landmark(worst)} is {errors[i, worst] * radii[i]:.1f} px from where it is expected"
            )
        else:
            reasons[int(i)] = f"its cross-validated error is {mean / usual:.1f} times the usual"
    return reasons


def flip(points: np.ndarray, height: float) -> np.ndarray:
    return points * (1, -1) + (0, height - 1)


def looks(octaves: Octaves, pose: Pose, points: np.ndarray, step: float) -> np.ndarray:
    """(2, n_features) the phases around the points as given, and around them with y flipped."""
    steps = pose.matrix * step
    both = [(points, steps), (flip(points, octaves.size[1]), steps * [[1], [-1]])]
    windows = under_template(patch_jets(np.concatenate([octaves.cut(*view, BORDER + 8) for view in both])))
    return windows[:, 4, 4, :, :, : 2 * N_FILTERS].reshape(2, -1)


def refuse_flipped(views: np.ndarray) -> None:
    """Raise if the objects, by their (n, 2, n_features) `looks`, are clearly more alike with y flipped."""
    views = views / (np.linalg.norm(views, axis=2, keepdims=True) + 1e-12)
    given, flipped = ((views * (views.sum(axis=0) - views)).sum(axis=2) / (len(views) - 1)).T
    gain = flipped - given
    if len(views) > 3 and gain.mean() > max(0.2 * given.mean(), CLEARLY_ALIKE, 3 * gain.std() / np.sqrt(len(views))):
        raise ValueError(
            f"the landmarks seem to have y flipped: the images around them are alike by {given.mean():.2f}, but by "
            f"{flipped.mean():.2f} at height - 1 - y. fastrec counts y down from the top; TPS and some CSV files "
            "count it up from the bottom"
        )


def _swapped_pair(points: np.ndarray, expected: np.ndarray) -> tuple[int, int]:
    """The two points whose exchange brings them closest to the expected ones."""
    squares = ((points[:, None] - expected) ** 2).sum(axis=2)
    saved = np.nan_to_num(squares.diagonal()[:, None] + squares.diagonal() - squares - squares.T, nan=-np.inf)
    first, second = sorted(divmod(int(saved.argmax()), len(points)))
    return first, second


def _swap_reason(data: Labelled, pair: tuple[int, int]) -> str:
    return f"{data.landmark(pair[0])} and {data.landmark(pair[1])} seem to be swapped"
