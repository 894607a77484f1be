"""Annotation files and image files. See docs/formats.md."""

from fastrec.core.decoding import read_image
from fastrec.io.annotations import AnnotationError, Annotations, DataLossWarning, Layout, Record

__all__ = ["AnnotationError", "Annotations", "DataLossWarning", "Layout", "Record", "read_image"]
