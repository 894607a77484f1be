"""Pictures of results and of the methods' insides. See docs/plotting.md.

`draw` needs only Pillow. The rest need matplotlib: pip install 'fastrec-vision[plot]'.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
