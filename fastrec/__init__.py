"""fastrec: learn a new kind of object from a few dozen labelled pictures, in seconds, on a CPU."""

import lazy_loader

import fastrec_ext  # noqa: F401  (an unbuilt checkout fails here, and says how to build it)

__version__ = "0.1.0"

# The public names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
