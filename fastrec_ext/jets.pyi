import numpy as np

from fastrec.landmarks.patches import Pose

def transform(patches: np.ndarray, taps: np.ndarray, softness: float, out: np.ndarray) -> None: ...
def respond(patches: np.ndarray, taps: np.ndarray, softness: float, templates: np.ndarray, out: np.ndarray) -> None: ...
def read(
    parts: tuple,
    pose: Pose,
    centres: np.ndarray,
    taps: np.ndarray,
    softness: float,
    templates: np.ndarray,
    out: np.ndarray,
) -> None: ...
def vote(
    parts: tuple,
    centre_x: float,
    centre_y: float,
    taps: np.ndarray,
    softness: float,
    templates: np.ndarray,
    offsets: np.ndarray,
    ceilings: np.ndarray,
    slip: float,
    out: np.ndarray,
) -> None: ...
def highest(votes: np.ndarray) -> list[tuple[float, int, int]]: ...
