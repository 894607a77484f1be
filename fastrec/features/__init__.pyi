from .gabor import GaborBank
from .sift import dense_sift

__all__ = ["GaborBank", "dense_sift"]
