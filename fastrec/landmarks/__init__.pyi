from .appearance import AngleAppearance, TemplateAppearance
from .hyperspherical import from_hyperspherical, to_hyperspherical
from .matcher import LandmarkMatcher
from .shape_model import Alignment, ShapeModel, align, procrustes

__all__ = [
    "Alignment",
    "AngleAppearance",
    "LandmarkMatcher",
    "ShapeModel",
    "TemplateAppearance",
    "align",
    "from_hyperspherical",
    "procrustes",
    "to_hyperspherical",
]
