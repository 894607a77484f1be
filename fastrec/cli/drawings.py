"""The pictures that `predict --draw` writes."""

import os
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from PIL import Image

from fastrec.cli.inputs import Source, short_names
from fastrec.core.atomic import atomic_write

JPEG_QUALITY = 90


def plan_drawings(folder: Path, sources: Sequence[Source], overwrite: bool) -> dict[str, str]:
    """Where each image's drawing goes: under its own name and subfolder, with .jpg added unless it ends so."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"--draw takes a folder, but {folder} is a file")
    images = list(dict.fromkeys(source.path for source in sources))
    originals = set(map(os.path.realpath, images))
    plan: dict[str, str] = {}
    taken = set()
    for image, name in zip(images, short_names(images), strict=True):
        target = os.path.join(folder, name if name.lower().endswith((".jpg", ".jpeg")) else f"{name}.jpg")
        while target.casefold() in taken:
            target += ".jpg"
        if os.path.realpath(target) in originals:
            raise ValueError(f"a drawing would replace the image {target}; give --draw a folder of its own")
        if not overwrite and os.path.lexists(target):
            raise FileExistsError(f"{target} exists; give --draw another folder, or pass --overwrite to replace it")
        plan[image] = target
        taken.add(target.casefold())
    return plan


def as_jpeg(picture: Image.Image, quality: int = JPEG_QUALITY) -> bytes:
    content = BytesIO()
    picture.save(content, "JPEG", quality=quality, subsampling=0)  # full colour resolution keeps thin lines sharp
    return content.getvalue()


def save_drawing(target: str, content: bytes) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with atomic_write(target) as file:
        file.write(content)
