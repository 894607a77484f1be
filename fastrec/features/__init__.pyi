from .appearance import ColourMoments, GaborEnergy, GaborJets, PooledSift
from .crops import crop_boxes
from .gabor import GaborBank
from .regions import RegionDescriptors, describe_regions, segment
from .shape import ProcrustesShape
from .sift import dense_sift

__all__ = [
    "ColourMoments",
    "GaborBank",
    "GaborEnergy",
    "GaborJets",
    "PooledSift",
    "ProcrustesShape",
    "RegionDescriptors",
    "crop_boxes",
    "dense_sift",
    "describe_regions",
    "segment",
]
