from . import classification, datasets, features, io, landmarks, metrics, plot
from .classification.bayes import BayesClassifier
from .core.config import show_config
from .core.detections import Detections
from .core.match import Match
from .core.model_file import ModelFileError
from .detection.detector import HoughForestDetector
from .features.gabor import GaborBank, gabor
from .features.sift import dense_sift
from .landmarks.matcher import LandmarkMatcher
from .loading import load
from .primitives import smc
from .primitives.flat_forest import FlatForest
from .primitives.hough import hough_accumulate
from .primitives.mean_shift import MeanShift
from .recognizer import ObjectRecognizer

__version__: str
__all__ = [
    "BayesClassifier",
    "Detections",
    "FlatForest",
    "GaborBank",
    "HoughForestDetector",
    "LandmarkMatcher",
    "Match",
    "MeanShift",
    "ModelFileError",
    "ObjectRecognizer",
    "classification",
    "datasets",
    "dense_sift",
    "features",
    "gabor",
    "hough_accumulate",
    "io",
    "landmarks",
    "load",
    "metrics",
    "plot",
    "show_config",
    "smc",
]
