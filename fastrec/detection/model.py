"""A trained detector, and the steps from an image to its objects."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastrec.core.boxes import areas, intersection
from fastrec.core.state import State
from fastrec.detection.codebook import Codebook
from fastrec.detection.geometry import Geometry
from fastrec.detection.hypotheses import Hypotheses
from fastrec.detection.inference import select
from fastrec.detection.parzen import merge_into_modes
from fastrec.detection.tuning import Tuning
from fastrec.detection.verification import Verifier, second_look
from fastrec.detection.voting import find_peaks
from fastrec.features.pyramid import Pyramid


@dataclass(frozen=True)
class Model:
    geometry: Geometry
    codebook: Codebook
    verifier: Verifier | None
    tuning: Tuning
    """For grey images."""
    colour_tuning: Tuning | None
    """For colour images, if the model uses colour."""
    clip: bool
    """Whether boxes stop at the image's edge, as the training boxes did."""

    def pyramid(self, pixels: np.ndarray, n_jobs: int | None) -> Pyramid:
        return Pyramid.of(pixels, self.geometry.finest, self.colour_tuning is not None, n_jobs)

    def detect(self, pyramid: Pyramid, floor: float, n_jobs: int | None) -> tuple[Hypotheses, np.ndarray]:
        """The objects whose log odds reach `floor`, best first, and those log odds."""
        tuning = self.colour_tuning if pyramid.has_colour and self.colour_tuning else self.tuning
        peaks = find_peaks(pyramid, self.geometry, self.codebook, tuning.floors, n_jobs)  # features, leaves, votes
        modes = tuning.grow(merge_into_modes(peaks, self.geometry))
        hypotheses = self.verify(pyramid, modes, n_jobs)
        chosen = select(hypotheses, tuning.unary(hypotheses), tuning.heights, tuning.weights[-2:], floor)
        return hypotheses[chosen.rows], chosen.merits

    def verify(self, pyramid: Pyramid, hypotheses: Hypotheses, n_jobs: int | None = 1) -> Hypotheses:
        """Take the second look, and keep at least a pixel of each box in the image."""
        if self.verifier is not None:
            hypotheses = second_look(self.verifier, pyramid, hypotheses, n_jobs)
        width, height, beyond = pyramid.width, pyramid.height, 0 if self.clip else np.inf
        least, most = (-beyond, -beyond, 1, 1), (width - 1, height - 1, width + beyond, height + beyond)
        boxes = hypotheses.boxes
        inside = intersection(boxes, np.array([[0, 0, width, height]]))[:, 0] / areas(boxes)
        return replace(hypotheses, boxes=np.minimum(np.maximum(boxes, least), most), beyond=1 - inside)

    def within(self, least: float | None, greatest: float | None) -> "Model":
        """The model for the sizes that a user has given, none of which then counts as odd."""
        if least is None and greatest is None:
            return self
        ranges = self.geometry.ranges.copy()
        if least is not None:
            ranges[:, 0], ranges[:, 1] = least, np.maximum(ranges[:, 1], 2 * least)
        if greatest is not None:
            ranges[:, 0], ranges[:, 1] = np.minimum(ranges[:, 0], least or greatest / 2), greatest
        any_size = {"sizes": ranges[:, 0].copy(), "precisions": np.zeros(len(ranges))}
        return replace(
            self,
            geometry=self.geometry.with_ranges(ranges),
            tuning=replace(self.tuning, **any_size),
            colour_tuning=self.colour_tuning and replace(self.colour_tuning, **any_size),
        )

    def state(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in ("geometry", "codebook", "verifier", "tuning", "colour_tuning")}
        return {"clip": self.clip, **{name: part and part.state() for name, part in parts.items()}}

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "Model":
        geometry = Geometry.restore(state.child("geometry"), n_classes)
        return cls(
            geometry,
            Codebook.restore(state.child("codebook"), geometry),
            Verifier.restore(state.child("verifier"), n_classes) if state.has("verifier") else None,
            Tuning.restore(state.child("tuning"), n_classes),
            Tuning.restore(state.child("colour_tuning"), n_classes) if state.has("colour_tuning") else None,
            state.value("clip", bool),
        )
