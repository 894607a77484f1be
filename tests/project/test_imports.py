"""Imports run one way, and the build is found or its absence explained."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastrec
import fastrec_ext

LAYERS = [
    ["cli", "__main__"],
    ["io", "plot", "datasets", "loading"],
    ["recognizer"],
    ["detection", "landmarks", "classification"],
    ["features", "primitives", "metrics"],
    ["core"],
]
DEPTHS = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
PACKAGE = Path(fastrec.__file__).parent
HOMES = {
    alias.name: (node.module or alias.name).split(".")[0]
    for node in ast.parse((PACKAGE / "__init__.pyi").read_text()).body
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
}


def parts_used(source):
    """The parts of fastrec that some source code imports, or reaches as `fastrec.NAME`."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            names.append(f"{node.value.id}.{node.attr}")
    firsts = {name.split(".")[1] for name in names if name.startswith("fastrec.")}
    return {HOMES.get(name, name) for name in firsts - {"__version__"}}


def test_the_check_sees_every_form_of_import():
    source = "import fastrec.io\nfrom fastrec import smc\ndef f():\n from fastrec.cli.x import y\n fastrec.GaborBank"
    assert parts_used(source) == {"io", "primitives", "cli", "features"}


def test_no_part_imports_from_a_layer_above_it():
    upward = []
    for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        upward += [(file, part) for part in parts_used(file.read_text("utf-8")) if DEPTHS[part] < DEPTHS[own]]
    assert not upward
    assert not parts_used(Path(fastrec_ext.__file__).read_text("utf-8"))


@pytest.mark.parametrize("name", fastrec.__all__)
def test_every_public_name_loads(name):
    assert getattr(fastrec, name).__doc__


def run(code, folder=None, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, env={**os.environ, **environment})


def test_the_instruction_set_can_be_forced():
    assert "kernels: baseline" in run("import fastrec; fastrec.show_config()", FASTREC_SIMD="baseline").stdout
    assert "choose from baseline" in run("import fastrec", FASTREC_SIMD="sse9").stderr


def test_an_unbuilt_checkout_says_how_to_build(tmp_path):
    unbuilt = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(Path(fastrec_ext.__file__).parent, tmp_path / "fastrec_ext", ignore=unbuilt)
    code = "import sys; sys.meta_path[:] = [f for f in sys.meta_path if 'editable' not in repr(f)]; import fastrec_ext"
    assert "Run `make build`" in run(code, tmp_path).stderr
