"""Synthetic data with exact ground truth, for trying fastrec without a download."""

from fastrec.datasets.scenes import Scenes, make_scenes

__all__ = ["Scenes", "make_scenes"]
