"""Input past a limit is refused by name, in a process that has only 2 GB."""

import json
import os
import struct
import subprocess
import sys
import zlib

import pytest

from fastrec.core import limits

SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from fastrec import io
for name in sys.argv[1:]:
    try:
        print((io.read_image if name.endswith(tuple(io.IMAGE_SUFFIXES)) else io.read_annotations)(name))
    except (io.AnnotationError, io.ImageFileError) as error:
        print(error)
"""
LAUGHS = "<!DOCTYPE a [<!ENTITY e0 'ha'>" + "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(12)) + "]>"


def png_header(width, height):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk)) + b"\0\0\0\0IDAT"


def tiff_header(width, height, bands):
    tags = {256: width, 257: height, 258: 8, 262: 1, 273: 8, 277: bands, 279: 1}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


def sparse_keypoints(n_objects):
    annotations = [{"image_id": 1, "keypoints": [1] * 3000}] + [{"image_id": 1}] * n_objects
    return json.dumps({"images": [{"id": 1, "file_name": "a"}], "annotations": annotations})


def oversized_files():
    """Each file's content, and what the refusal must say."""
    return {
        "deep.xml": ("<annotation>" + "<a>" * 10_000_000, "nested over the limit"),
        "closed.xml": ("<annotation>" + "<a>" * 100 + "</a>" * 100 + "<b/></annotation>", "nested over the limit"),
        "laughs.xml": (LAUGHS + "<annotation>&e12;</annotation>", "entities"),
        "laughs16.xml": ((LAUGHS + "<annotation>&e12;</annotation>").encode("utf-16"), "entities"),
        "deep.json": ("[" * 1_000_000, "nested too deeply"),
        "data.yaml": ("names: " + "[" * 100_000, "not valid YAML"),
        "count.tps": ("LM=999999999\n1 2\n", "but this specimen has 1 points"),
        "many.tps": ("LM=1001\n" + "1 2\n" * 1001, "over the limit of 1,000"),
        "sparse.json": (sparse_keypoints(100_000), "numbers"),
        "label.csv": (f"image,label,xmin,ymin,xmax,ymax\na,{'x' * 100_000},1,2,3,4" + "\na,b,1,2,3,4" * 10_000, "255"),
        "huge.png": (png_header(40_000, 40_000), "over the limit"),
        "long.png": (png_header(2**21, 1), "over the limit"),
        "huge.tif": (tiff_header(40_000, 40_000, 1), "over the limit"),
        "bands.tif": (tiff_header(1000, 1000, 60_000), "over the limit"),
        "huge.pgm": ("P5 99999 99999 255\n", "over the limit"),
        "big.csv": ("", f"over the limit of {limits.MAX_ANNOTATION_BYTES:,} bytes"),
    }


def save_all(folder):
    files = oversized_files()
    for name, (content, _) in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with open(folder / "big.csv", "wb") as file:
        file.truncate(limits.MAX_ANNOTATION_BYTES + 1)  # a hole, which takes no room on the disk
    return {folder / name: message for name, (_, message) in files.items()}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_refusals(folder):
    messages = save_all(folder)
    # A sanitizer reserves more address space than the cap, and these refusals run no kernel.
    script = SCRIPT.replace("resource.setrlimit", "") if "asan" in os.environ.get("LD_PRELOAD", "") else SCRIPT
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    lines = subprocess.check_output([sys.executable, "-c", script, *messages], text=True, env=environment).splitlines()
    for (path, message), line in zip(messages.items(), lines, strict=True):
        assert path.name in line and message in line
