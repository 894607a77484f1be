"""Annotation files and image files. See docs/formats.md."""

from fastrec.core.decoding import IMAGE_SUFFIXES, ImageFileError, image_size, read_image
from fastrec.io.annotations import AnnotationError, Annotations, DataLossWarning, Layout, Record
from fastrec.io.direction import looks_flipped
from fastrec.io.reading import READ_FORMATS, read_annotations
from fastrec.io.writing import WRITE_FORMATS, check_writable, write_annotations, write_records

__all__ = [
    "IMAGE_SUFFIXES",
    "READ_FORMATS",
    "WRITE_FORMATS",
    "AnnotationError",
    "Annotations",
    "DataLossWarning",
    "ImageFileError",
    "Layout",
    "Record",
    "check_writable",
    "image_size",
    "looks_flipped",
    "read_annotations",
    "read_image",
    "write_annotations",
    "write_records",
]
