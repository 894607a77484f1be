"""Compile each kernel in fastrec_ext/ once for every instruction set.

FASTREC_KERNELS=gabor,smc builds only the kernels named. FASTREC_CFLAGS come after all other compiler flags.
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("fastrec_ext")
GENERATED = Path("build", "cython")
PLATFORM = sysconfig.get_platform()
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}

if PLATFORM.startswith("win"):
    COMMON_FLAGS, AVX2_FLAGS = ["/O2"], ["/arch:AVX2"]
else:
    # Python's own -fwrapv keeps the compiler from vectorising loops over int indices.
    COMMON_FLAGS, AVX2_FLAGS = ["-O3", "-g0", "-fno-wrapv", "-fno-math-errno"], ["-mavx2", "-mfma"]

INSTRUCTION_SETS = {"baseline": []}
if PLATFORM.endswith(("x86_64", "amd64")):
    INSTRUCTION_SETS["avx2"] = AVX2_FLAGS


def builds_of(source: Path) -> list[Extension]:
    """One extension for each instruction set, all from the same generated C."""
    (translated,) = cythonize(
        [Extension(f"fastrec_ext.{source.stem}", [str(source)], include_dirs=[str(KERNELS)])],
        build_dir=str(GENERATED),
        compiler_directives=DIRECTIVES,
    )
    generated = Path(translated.sources[0])
    builds = []
    for name, flags in INSTRUCTION_SETS.items():
        if source.stem == "cpu" and name != "baseline":
            continue
        # Object files are named after their source, so each build needs a source file of its own.
        unit = generated.with_name(f"{source.stem}_{name}.c")
        if not unit.exists():
            unit.write_text(f'#include "{generated.name}"\n')
        builds.append(
            Extension(
                f"fastrec_ext.{name}.{source.stem}",
                [str(unit)],
                include_dirs=[str(KERNELS)],
                depends=[str(generated.resolve()), *map(str, KERNELS.glob("*.h"))],
                extra_compile_args=COMMON_FLAGS + flags + os.environ.get("FASTREC_CFLAGS", "").split(),
            )
        )
    return builds


chosen = os.environ.get("FASTREC_KERNELS")
sources = [KERNELS / f"{name}.pyx" for name in chosen.split(",")] if chosen else sorted(KERNELS.glob("*.pyx"))
setup(
    ext_modules=[build for source in sources for build in builds_of(source)],
    options={"build_ext": {"parallel": os.cpu_count()}},
)
