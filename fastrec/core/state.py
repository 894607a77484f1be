"""Reading a model's saved state, with every value checked before anything uses it."""

import math
from typing import Any

import numpy as np


class State:
    """A dictionary from a model file. Each getter raises ValueError, naming the entry, unless the value is as asked."""

    def __init__(self, values: Any, path: str = "state") -> None:
        if not isinstance(values, dict):
            raise ValueError(f"{path} is not a dictionary")
        self._values, self._path = values, path

    def require(self, condition: Any, problem: str) -> None:
        """Refuse the model unless `condition` holds: for rules that tie several entries together."""
        if not condition:
            raise ValueError(f"{self._path}: {problem}")

    def has(self, name: str) -> bool:
        """Whether the entry is there and is not None."""
        return self._values.get(name) is not None

    def value(self, name: str, kind: Any) -> Any:
        """An entry of the given type."""
        self.require(name in self._values, f"{name} is missing")
        self.require(isinstance(self._values[name], kind), f"{name} has the wrong type")
        return self._values[name]

    def child(self, name: str) -> "State":
        return State(self.value(name, dict), f"{self._path}.{name}")

    def children(self, name: str) -> list["State"]:
        return [State(item, f"{self._path}.{name}.{i}") for i, item in enumerate(self.value(name, list))]

    def integer(self, name: str, low: int, high: int) -> int:
        value = self.value(name, int)
        self.require(low <= value <= high, f"{name} is outside {low} to {high}")
        return int(value)

    def number(self, name: str, low: float = -math.inf, high: float = math.inf) -> float:
        value = self.value(name, int | float)
        self.require(math.isfinite(value) and low <= value <= high, f"{name} is outside {low} to {high}")
        return float(value)

    def array(
        self,
        name: str,
        dtype: Any,
        shape: tuple[int | None, ...],
        low: float = -1e30,
        high: float = 1e30,
        allow_nan: bool = False,
    ) -> np.ndarray:
        """An array of this dtype and shape (None for any length), with all its values from `low` to `high`."""
        value = self.value(name, np.ndarray)
        self.require(value.dtype == dtype, f"{name} holds {value.dtype}, not {np.dtype(dtype)}")
        fits = value.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, value.shape, strict=True))
        self.require(fits, f"{name} has shape {value.shape}, not {shape}")
        known = value[~np.isnan(value)] if allow_nan else value
        in_range = known.size == 0 or (low <= float(known.min()) and float(known.max()) <= high)
        self.require(in_range, f"{name} has values outside {low} to {high}")
        return value

    def labels(self, name: str) -> np.ndarray:
        """Class labels that were saved with `.tolist()`: distinct, and all text or all numbers."""
        values = self.value(name, list)
        alike = all(isinstance(v, str) for v in values) or all(isinstance(v, int | float) for v in values)
        self.require(values and alike and len(set(values)) == len(values), f"{name} is not a list of distinct labels")
        self.require(len(values) * max(len(str(v)) for v in values) < 2**24, f"{name} is too long")
        return np.array(values)
