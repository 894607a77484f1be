"""What `fastrec predict` costs beside a plain Python loop, and whether its memory stays flat.

    python bench/command_line.py [--kind detector|landmarks|recognizer] [--jobs N]

It exits with 1 if a limit is passed. Both sides run as new processes, so both pay for starting Python and for
loading the model; the ratio to the bare loop, which pays for neither, is printed too. It needs Linux or macOS.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

MAX_OVERHEAD = 1.2
# The list of paths and the journal's index do grow. One decoded image is a hundred times this.
MAX_BYTES_AN_IMAGE = 2_000
N_DISTINCT = 50

# Training runs in a process of its own, because a child starts with its parent's peak memory.
PREPARE = """
import sys, fastrec
from PIL import Image
folder, kind, width, height, count = *sys.argv[1:3], *map(int, sys.argv[3:])
scenes = fastrec.datasets.make_scenes(count, size=(width, height), n_objects=1 if kind == "landmarks" else (1, 4))
for index, image in enumerate(scenes.images):
    Image.fromarray(image).save(f"{folder}/{index}.jpg", quality=90)
scenes = scenes[:20]
if kind == "detector":
    model = fastrec.HoughForestDetector().fit(scenes.images, scenes.boxes, scenes.labels)
elif kind == "landmarks":
    model = fastrec.LandmarkMatcher().fit(scenes.images, scenes.landmarks)
else:
    model = fastrec.ObjectRecognizer().fit(scenes.images, scenes.boxes, scenes.labels, scenes.landmarks)
model.save(f"{folder}/model.fastrec")
"""
LIBRARY = """
import sys, time, pathlib, fastrec
from fastrec.cli.models import set_threads
model = fastrec.load(sys.argv[1])
set_threads(model, int(sys.argv[3]))
paths = sorted(pathlib.Path(sys.argv[2]).iterdir())
wall, cpu = time.perf_counter(), time.process_time()
model.predict(paths)
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_bytes: int
    printed: str


def run(*arguments: object) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as child:
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"this failed: {arguments}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak, printed)


def prepare(folder: Path, kind: str, size: tuple[int, int]) -> Path:
    folder.mkdir()
    run("-c", PREPARE, folder, kind, *size, N_DISTINCT)
    return folder / "model.fastrec"


def batch_of(count: int, source: Path) -> Path:
    folder = source / f"batch-{count}"
    folder.mkdir()
    for index in range(count):
        shutil.copy(source / f"{index % N_DISTINCT}.jpg", folder / f"{index}.jpg")
    return folder


def predict(model: Path, images: Path, jobs: int, *more: object) -> Cost:
    return run("-m", "fastrec", "predict", model, images, "-o", f"{images}.csv", "--overwrite", "-j", jobs, *more)


def overhead(folder: Path, kind: str, jobs: int, repeats: int) -> bool:
    model = prepare(folder, kind, (640, 480))
    images = batch_of(500, folder)
    pairs = [(predict(model, images, jobs), run("-c", LIBRARY, model, images, jobs)) for _ in range(repeats)]
    command, script = ([min(cost[column] for cost in side) for column in (0, 1)] for side in zip(*pairs, strict=True))
    loop = [min(float(cost.printed.split()[column]) for _, cost in pairs) for column in (0, 1)]
    print(f"500 images of 640 x 480, {kind}, --jobs {jobs}, best of {repeats}:      wall       CPU")
    for name, (wall, cpu) in (("fastrec predict", command), ("a script", script), ("its loop alone", loop)):
        ratios = "" if name == "fastrec predict" else f"   ratio {command[0] / wall:.2f}, {command[1] / cpu:.2f}"
        print(f"  {name:<52}{wall:8.2f} s{cpu:8.2f} s{ratios}")
    return command[0] <= MAX_OVERHEAD * script[0]


def memory(folder: Path, kind: str, jobs: int) -> bool:
    model = prepare(folder, kind, (240, 180))
    few, many = (
        predict(model, batch_of(count, folder), jobs, "--report", folder / "review.html").peak_bytes
        for count in (1_000, 10_000)
    )
    growth = (many - few) / 9_000
    print(f"peak memory with a report: {few / 1e6:.0f} MB for 1,000 images, {many / 1e6:.0f} MB for 10,000")
    print(f"  {growth:.0f} bytes for each further image (limit {MAX_BYTES_AN_IMAGE})")
    return growth <= MAX_BYTES_AN_IMAGE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kind", choices=("detector", "landmarks", "recognizer"), default="detector")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=("overhead", "memory"))
    options = parser.parse_args()
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "memory":
            passed &= overhead(Path(scratch, "overhead"), options.kind, options.jobs, options.repeats)
        if options.only != "overhead":
            passed &= memory(Path(scratch, "memory"), options.kind, options.jobs)
    print("within the limits" if passed else "A LIMIT WAS PASSED")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
