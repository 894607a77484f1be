"""What this installation runs on."""

import platform
from importlib.metadata import version

import fastrec_ext as ext
from fastrec.core.threads import count_threads


def show_config() -> None:
    """Print the instruction set in use, the thread count and the versions that a bug report needs."""
    print(f"fastrec {version('fastrec-vision')} on Python {platform.python_version()}, {platform.platform()}")
    print(f"kernels: {ext.active} (available: {', '.join(ext.available)}; FASTREC_SIMD chooses)")
    print(f"threads: {count_threads(-1)}")
    print(", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn", "numba", "pillow")))
