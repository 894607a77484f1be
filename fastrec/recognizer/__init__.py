"""Detection, landmarks and class, joined."""

from fastrec.recognizer.estimator import ObjectRecognizer

__all__ = ["ObjectRecognizer"]
