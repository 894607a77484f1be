from collections.abc import Sequence

from numpy import ndarray

class Tree:
    def climb(
        self, seeds: ndarray, gaussian: bool, bandwidth: float, max_iter: int, density: ndarray, iterations: ndarray
    ) -> None: ...
    def merge(self, points: ndarray, bandwidth: float, leaders: ndarray, start: int, stop: int) -> None: ...
    def nearest(self, points: ndarray, indices: ndarray, squared_distances: ndarray) -> None: ...

def build_tree(points: ndarray, weights: ndarray | None = ..., precisions: ndarray | None = ...) -> Tree: ...
def number_cells(cells: ndarray, numbers: ndarray) -> int: ...
def find_modes(
    points: ndarray,
    weights: ndarray,
    bandwidth: Sequence[float],
    normalise: bool,
    modes: ndarray,
    density: ndarray,
    labels: ndarray,
) -> int: ...
