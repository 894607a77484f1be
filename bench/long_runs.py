"""Check that Ctrl-C stops each long call within a second, and that memory is flat over 10,000 calls. Needs Linux.

python -m bench.long_runs
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import fastrec

MOST_SECONDS = 1.0
MOST_GROWTH = 8e6
N_CALLS = 10_000


def seconds_to_stop(call, after: float) -> float:
    timer, start = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)), time.perf_counter()
    try:
        timer.start()
        while True:
            call()
    except KeyboardInterrupt:
        return time.perf_counter() - start - after


def growth(call) -> int:
    """Resident bytes added between the first tenth of the calls and the last call."""
    resident = []
    for count in (N_CALLS // 10, N_CALLS - N_CALLS // 10):
        for _ in range(count):
            call()
        resident.append(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
    return resident[1] - resident[0]


def main() -> int:
    scenes, random = fastrec.datasets.make_scenes(24, n_kinds=2), np.random.default_rng(0)
    model = fastrec.ObjectRecognizer().fit(scenes.images, scenes.boxes, scenes.labels, scenes.landmarks)
    x0, y0, x1, y1 = np.maximum(scenes.boxes[0][0] + [-15, -15, 15, 15], 0).astype(int)
    small, large = scenes.images[0][y0:y1, x0:x1], np.tile(scenes.images[0], (28, 21, 1))
    rows, bank = random.normal(size=(400_000, 32)), fastrec.GaborBank()
    classes = (rows[:, 0] * rows[:, 1] > 0).astype(int)
    forest = fastrec.FlatForest.from_sklearn(RandomForestClassifier().fit(rows[:3000], classes[:3000]))
    parzen = fastrec.BayesClassifier(density="parzen").fit(rows[:5000], classes[:5000])
    long_calls = {
        "detector fit": lambda: fastrec.HoughForestDetector().fit(scenes.images, scenes.boxes),
        "matcher fit": lambda: fastrec.LandmarkMatcher().fit(scenes.images, scenes.landmarks),
        "detect": lambda: model.detector_.detect(large),
        "match": lambda: model.matcher_.match(large),
        "dense_sift": lambda: fastrec.dense_sift(large),
        "GaborBank": lambda: bank.transform(large[:4000, :4000]),
        "MeanShift": lambda: fastrec.MeanShift(bandwidth=0.5).fit(rows[:, :3]),
        "FlatForest": lambda: forest.predict_proba(rows),
        "Parzen classifier": lambda: parzen.predict_proba(rows),
    }
    short_calls = {
        "recognize": lambda: model.recognize(small),
        "dense_sift": lambda: fastrec.dense_sift(small),
        "GaborBank": lambda: bank.transform(small),
    }
    failed = False
    for name, call in long_calls.items():
        seconds = max(seconds_to_stop(call, after) for after in (0.15, 0.7, 1.6))
        print(f"{name}: stops within {seconds:.2f} s of Ctrl-C")
        failed |= seconds > MOST_SECONDS
    for name, call in short_calls.items():
        added = growth(call)
        print(f"{name}: {added / 1e6:+.1f} MB over {N_CALLS:,} calls")
        failed |= added > MOST_GROWTH
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
