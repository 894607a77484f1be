"""Model files: arrays in safetensors, all else as versioned JSON in its metadata. See docs/model-format.md."""

import hashlib
import json
import os
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from fastrec.core.atomic import atomic_write
from fastrec.core.limits import MAX_MODEL_BYTES
from fastrec.core.state import State

FORMAT_VERSION = 1


class ModelFileError(ValueError):
    """A model file is damaged, is not a fastrec model, or comes from a newer version."""


class Saveable:
    """Gives a scikit-learn estimator `save`. A subclass supplies `_get_state` and `_set_state`."""

    def _get_state(self) -> dict[str, Any]:
        """All that `fit` learnt: arrays, JSON values, lists, dictionaries and other Saveable estimators."""
        raise NotImplementedError

    def _set_state(self, state: State) -> None:
        """The reverse of `_get_state`. It checks whatever a kernel will use as an index or a size."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `fastrec.load` opens. A failure leaves any old file whole."""
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(self)
        arrays: dict[str, np.ndarray] = {}
        model = json.dumps(_encode(self, "model", arrays))
        metadata = {"format": "fastrec", "version": str(FORMAT_VERSION), "model": model}
        content = safetensors.numpy.save(arrays, {**metadata, "sha256": checksum(model, arrays)})
        if len(content) > MAX_MODEL_BYTES:
            raise ValueError(f"the model takes {len(content):,} bytes, over the limit of {MAX_MODEL_BYTES:,}")
        with atomic_write(path) as file:
            file.write(content)


def read_model(path: str | os.PathLike[str], kinds: Collection[str], find_class: Callable[[str], Any]) -> Any:
    """The estimator in a model file, which may only be, and only hold, estimators of the given kinds."""
    name = os.fspath(path)
    with open(path, "rb") as probe:  # a missing or unreadable file raises the usual OSError
        if os.fstat(probe.fileno()).st_size > MAX_MODEL_BYTES:
            raise ModelFileError(f"{name} is over the limit of {MAX_MODEL_BYTES:,} bytes for a model")
    try:
        with safetensors.safe_open(name, "numpy") as file:
            metadata = file.metadata() or {}
            _check_version(name, metadata)
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118  (not a dictionary)
        if checksum(metadata["model"], arrays) != metadata["sha256"]:
            raise ValueError("its checksum does not match its contents")
        model = _decode(json.loads(metadata["model"]), arrays, kinds, find_class)
        if not isinstance(model, Saveable) or not any(key.endswith("_") for key in vars(model)):
            raise ValueError("it holds no fitted estimator")
        return model
    except ModelFileError:
        raise
    except (
        safetensors.SafetensorError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError
    ) as error:  # fmt: skip
        raise ModelFileError(f"{name} is damaged or is not a fastrec model: {error}") from error


def checksum(model: str, arrays: dict[str, np.ndarray]) -> str:
    """SHA-256 of the JSON text, then of each array's name, type, shape and bytes, in the order of their names."""
    digest = hashlib.sha256(model.encode())
    for key in sorted(arrays):
        digest.update(f"{key} {arrays[key].dtype.name} {list(arrays[key].shape)}".encode())
        digest.update(arrays[key].tobytes())
    return digest.hexdigest()


def _check_version(name: str, metadata: dict[str, str]) -> None:
    if metadata.get("format") != "fastrec":
        raise ModelFileError(f"{name} is a safetensors file, but not a fastrec model")
    version = int(metadata["version"])
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"{name} has format version {version}, from a newer fastrec; this one reads up to {FORMAT_VERSION}. "
            "Upgrade fastrec-vision to open it."
        )
    if version < 1:
        raise ValueError(f"there is no format version {version}")


def _encode(value: Any, path: str, arrays: dict[str, np.ndarray], fitted: bool = True) -> Any:
    """The JSON form of `value`. Its arrays go into `arrays`, under their path."""
    if isinstance(value, Saveable):
        parameters = value.get_params(deep=False)  # type: ignore[attr-defined]
        entry = {"$estimator": type(value).__name__, "parameters": _encode(parameters, f"{path}.set", arrays, False)}
        return {**entry, "state": _encode(value._get_state(), path, arrays)} if fitted else entry
    if isinstance(value, np.ndarray) and value.dtype.kind in "buif":
        arrays[path] = np.asarray(value, order="C")
        return {"$array": path}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict) and all(isinstance(key, str) and not key.startswith("$") for key in value):
        return {key: _encode(item, f"{path}.{key}", arrays, fitted) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item, f"{path}.{i}", arrays, fitted) for i, item in enumerate(value)]
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # a fitted model keeps the seeds that it drew, so only a later `fit` would notice
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"cannot save {path}: a model file cannot hold a {type(value).__name__}")


def _decode(value: Any, arrays: dict[str, np.ndarray], kinds: Collection[str], find_class: Callable[[str], Any]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays, kinds, find_class) for item in value]
    if isinstance(value, int) and abs(value) >= 2**128:  # room for any seed; far larger ones overflow a float
        raise ValueError("it holds an integer that is too large")
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return arrays.pop(value["$array"])  # each is used once, so a small file cannot ask for much work
    entries = {key: _decode(item, arrays, kinds, find_class) for key, item in value.items()}
    if "$estimator" not in value:
        return entries
    kind = value["$estimator"]
    if kind not in kinds:
        raise ValueError(f"it holds an unknown kind of estimator, {kind!r}")
    estimator = find_class(kind)(**entries["parameters"])
    if "state" in entries:
        estimator._set_state(State(entries["state"], kind))
    return estimator
