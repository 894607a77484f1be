"""Opening a saved model of any kind."""

import os
from typing import Any

import fastrec
from fastrec.core.model_file import read_model

KINDS = ("BayesClassifier", "HoughForestDetector", "LandmarkMatcher", "ObjectRecognizer")


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote. No code in the file is run, and every index in it is checked.

    Raises `fastrec.ModelFileError` if the file is damaged, is not a fastrec model or comes from a newer version.
    """
    return read_model(path, KINDS, lambda kind: getattr(fastrec, kind))
