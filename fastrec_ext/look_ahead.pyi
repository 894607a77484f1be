import numpy as np

from fastrec.landmarks.calibration import Stage
from fastrec.landmarks.sampler import Belief, Likelihoods

def exponentiate(maps: np.ndarray, gains: np.ndarray, offsets: np.ndarray, peaks: np.ndarray) -> None: ...

class Refinement:
    def __init__(self, belief: Belief, likelihoods: Likelihoods, order: np.ndarray, odds: np.ndarray) -> None: ...
    def absorb(self) -> None: ...
    def add_level(
        self,
        scores: np.ndarray,
        centres: np.ndarray,
        step: float,
        neutral: np.ndarray,
        stage: Stage,
        neighbours: np.ndarray,
    ) -> None: ...
