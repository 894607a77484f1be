"""Fuzz the model loader: an altered file is either refused with a ModelFileError, or loads and then predicts.

Run it with `make fuzz`. An input is a list of edits to a small fitted model. The edited file is signed again, so that
the edits get past the checksum to each estimator's `_set_state`.
"""

import contextlib
import json
import math
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np
import safetensors.numpy

with atheris.instrument_imports(include=["fastrec"]):
    import fastrec
    from fastrec.core.model_file import checksum
    from fastrec.loading import KINDS

    CLASSES = {kind: getattr(fastrec, kind) for kind in KINDS}

SCRATCH = tempfile.TemporaryDirectory(prefix="fastrec-fuzz-")
PATH = Path(SCRATCH.name) / "model.fastrec"
SCENES = fastrec.datasets.make_scenes(12, n_kinds=2, n_objects=(1, 2), size=(200, 160))
FEATURES = np.random.default_rng(0).normal(size=(30, 3))
NUMBERS = (
    0,
    1,
    -1,
    2,
    127,
    255,
    65535,
    2**31 - 1,
    -(2**31),
    2**62,
    0.5,
    1e-30,
    1e-6,
    1e6,
    1e29,
    -1e29,
    math.inf,
    math.nan,
)
JSON_VALUES = [*NUMBERS, 10**400, None, True, "", "auto", [], {}, [[]], {"$array": "model"}]
DTYPES = [bool, np.uint8, np.int16, np.int32, np.int64, np.float16, np.float32, np.float64]


def fit(kind: str):
    if kind == "BayesClassifier":
        return CLASSES[kind]().fit(FEATURES, np.arange(30) % 3)
    if kind == "LandmarkMatcher":
        return CLASSES[kind](n_jobs=1).fit(SCENES.images, SCENES.landmarks)
    if kind == "HoughForestDetector":
        return CLASSES[kind](n_jobs=1).fit(SCENES.images, SCENES.boxes, SCENES.labels)
    return CLASSES[kind]().fit(SCENES.images, SCENES.boxes, SCENES.labels, SCENES.landmarks)


def saved(kind: str) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    fit(kind).save(PATH)
    fastrec.load(PATH)  # if the unedited file were refused, every edit would be too, and nothing would be tested
    with safetensors.safe_open(PATH, "numpy") as file:
        return file.metadata(), safetensors.numpy.load_file(PATH)


def edit_array(array: np.ndarray, choices: atheris.FuzzedDataProvider) -> np.ndarray:
    how, array = choices.ConsumeIntInRange(0, 7), np.array(array, ndmin=1)
    if how < 4 and array.size:
        where = choices.ConsumeIntInRange(0, array.size - 1) if how else slice(None)
        nearby = float(array.max()) + 1, float(array.min()) - 1, float(array.max()), array.size, len(array)
        array.reshape(-1)[where] = np.array(choices.PickValueInList([*NUMBERS, *nearby]), float).astype(array.dtype)
        return array
    if how == 4:
        axis = choices.ConsumeIntInRange(0, array.ndim - 1)
        length = choices.PickValueInList([0, 1, array.shape[axis] - 1, array.shape[axis] + 1])
        return array.take(range(length), axis, mode="wrap") if array.size else array
    return array.astype(choices.PickValueInList(DTYPES)) if how == 5 else array[::-1] if how == 6 else array.T


def slots(value):
    """Each (container, key) in a JSON value."""
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def edit_json(model, choices: atheris.FuzzedDataProvider) -> None:
    container, key = choices.PickValueInList(list(slots(model)))
    how = choices.ConsumeIntInRange(0, 4)
    if how == 0:
        del container[key]
    elif how == 1 and isinstance(container[key], int | float) and abs(container[key]) < 1e300:
        container[key] = choices.PickValueInList([container[key] + 1, container[key] - 1, container[key] * 16])
    else:
        container[key] = json.loads(json.dumps(choices.PickValueInList(JSON_VALUES)))


def load_and_predict(data: bytes) -> None:
    choices = atheris.FuzzedDataProvider(data)
    metadata, arrays = choices.PickValueInList(MODELS)
    model, arrays = json.loads(metadata["model"]), dict(arrays)
    for _ in range(choices.ConsumeIntInRange(1, 3)):
        if choices.ConsumeBool():
            key = choices.PickValueInList(sorted(arrays))
            with np.errstate(all="ignore"):
                arrays[key] = np.ascontiguousarray(edit_array(arrays[key], choices))
        elif model:
            edit_json(model, choices)
    text = json.dumps(model)
    content = safetensors.numpy.save(arrays, {**metadata, "model": text, "sha256": checksum(text, arrays)})
    if choices.ConsumeIntInRange(0, 15) == 15:  # now and then, damage the container itself
        start = choices.ConsumeIntInRange(0, min(len(content), 4096))
        content = content[:start] + choices.ConsumeBytes(4) + content[start + 4 :] * choices.ConsumeBool()
    PATH.write_bytes(content)
    try:
        loaded = fastrec.load(PATH)
    except fastrec.ModelFileError:
        return
    with contextlib.suppress(ValueError):  # a model may find that it does not suit its input
        loaded.predict(FEATURES if isinstance(loaded, fastrec.BayesClassifier) else SCENES.images[:1])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    MODELS = [saved(kind) for kind in KINDS]
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    # Full-length inputs from the start: a short one runs out of choices, and would always edit the first entry.
    for seed in range(200):
        Path(sys.argv[1], f"seed-{seed}").write_bytes(np.random.default_rng(seed).bytes(32))
    atheris.Setup([*sys.argv, "-max_len=32"], load_and_predict)
    atheris.Fuzz()
