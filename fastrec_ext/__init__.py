"""fastrec's private kernels. They trust their arguments: the callers in `fastrec` do the checking.

`fastrec_ext.NAME` is the module compiled from `NAME.pyx` for the instruction set in use. Callers write
`import fastrec_ext as ext` and `ext.NAME.function(...)`, so that a kernel loads on first use and `select` takes effect.
"""

import importlib
import importlib.util
import os
from types import ModuleType

try:
    _cpu = importlib.import_module("fastrec_ext.baseline.cpu")
except ModuleNotFoundError as error:
    raise ImportError(
        "fastrec's compiled kernels are missing: this checkout was never built for this Python. "
        "Run `make build` (or `pip install -e .`) in its top folder."
    ) from error

available: tuple[str, ...] = ("baseline", "avx2") if _cpu.has_avx2() else ("baseline",)
active = available[-1]
_loaded: set[str] = set()


def select(instruction_set: str) -> None:
    """Use the kernels built for `instruction_set` from now on."""
    global active
    if instruction_set not in available:
        raise ValueError(f"FASTREC_SIMD={instruction_set} cannot run here; choose from {', '.join(available)}")
    active = instruction_set
    while _loaded:
        del globals()[_loaded.pop()]


def __getattr__(name: str) -> ModuleType:
    path = f"fastrec_ext.{active}.{name}"
    if name.startswith("_") or importlib.util.find_spec(path) is None:
        raise AttributeError(f"fastrec_ext has no kernel {name!r}; after an update, run `make build`")
    module = globals()[name] = importlib.import_module(path)
    _loaded.add(name)
    return module


select(os.environ.get("FASTREC_SIMD") or active)
