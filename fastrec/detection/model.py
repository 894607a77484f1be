"""A trained detector, and the steps from an image's pyramid to its objects."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastrec.core.boxes import centres, extents, from_centres
from fastrec.core.state import State
from fastrec.detection.calibration import Calibration
from fastrec.detection.codebook import Codebook
from fastrec.detection.geometry import Geometry
from fastrec.detection.hypotheses import Hypotheses
from fastrec.detection.inference import Selection, select
from fastrec.detection.parzen import merge_into_modes
from fastrec.detection.verification import Verifier, second_look
from fastrec.detection.voting import find_peaks
from fastrec.features.pyramid import Pyramid

LEAST_FLOOR = 1e-4


@dataclass(frozen=True)
class Model:
    geometry: Geometry
    codebook: Codebook
    floors: np.ndarray
    """(n_classes,) the least height of a peak that is worth following up."""
    growth: np.ndarray
    """(n_classes,) a true box's size over its mode's. A finer level has more voters, which draws modes towards it."""
    verifier: Verifier | None
    calibration: Calibration
    colour: bool
    clip: bool
    """Whether boxes stop at the image's edge, as the training boxes did."""

    def propose(self, pyramid: Pyramid, n_jobs: int | None = 1) -> Hypotheses:
        """Steps 1 to 4: features, leaves, votes and the modes of their Parzen estimate."""
        peaks = find_peaks(pyramid, self.geometry, self.codebook, self.floors, n_jobs)
        return self.grow(pyramid, merge_into_modes(peaks, self.geometry))

    def grow(self, pyramid: Pyramid, modes: Hypotheses) -> Hypotheses:
        boxes = from_centres(centres(modes.boxes), extents(modes.boxes) * self.growth[modes.classes, None])
        return replace(modes, boxes=self._confine(boxes, pyramid))

    def verify(self, pyramid: Pyramid, hypotheses: Hypotheses, n_jobs: int | None = 1) -> Hypotheses:
        if self.verifier is None:
            return hypotheses
        return second_look(self.verifier, pyramid, hypotheses, lambda boxes: self._confine(boxes, pyramid), n_jobs)

    def infer(self, hypotheses: Hypotheses, floor: float) -> Selection:
        """Step 5: the objects whose log odds reach `floor`."""
        return select(hypotheses, self.calibration.unary(hypotheses), *self.calibration.weights[3:], floor)

    def _confine(self, boxes: np.ndarray, pyramid: Pyramid) -> np.ndarray:
        """At least a pixel of each box stays in the image."""
        width, height = pyramid.width, pyramid.height
        beyond = 0 if self.clip else np.inf
        return np.minimum(
            np.maximum(boxes, (-beyond, -beyond, 1, 1)), (width - 1, height - 1, width + beyond, height + beyond)
        )

    def state(self) -> dict[str, Any]:
        return {
            "geometry": self.geometry.state(),
            "codebook": self.codebook.state(),
            "floors": self.floors,
            "growth": self.growth,
            "verifier": self.verifier and self.verifier.state(),
            "calibration": self.calibration.state(),
            "colour": self.colour,
            "clip": self.clip,
        }

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "Model":
        geometry = Geometry.restore(state.child("geometry"), n_classes)
        return cls(
            geometry,
            Codebook.restore(state.child("codebook"), geometry, n_classes),
            state.array("floors", np.float64, (n_classes,), LEAST_FLOOR, 1e3),
            state.array("growth", np.float64, (n_classes,), 0.1, 10),
            Verifier.restore(state.child("verifier"), n_classes) if state.has("verifier") else None,
            Calibration.restore(state.child("calibration"), n_classes),
            state.value("colour", bool),
            state.value("clip", bool),
        )
