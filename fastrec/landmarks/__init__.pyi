from .alignment import Alignment, align, procrustes

__all__ = ["Alignment", "align", "procrustes"]
