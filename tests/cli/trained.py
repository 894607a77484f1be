"""Small scenes and the models trained on them, made once for the tests of the command line and of the plots."""

from functools import cache

import fastrec
from fastrec.datasets import make_scenes

N_TRAINING = 14


@cache
def scenes():
    return make_scenes(N_TRAINING + 6, n_kinds=2, n_objects=1, size=(200, 150), occlusion=0.1)


def new_scenes():
    return scenes()[N_TRAINING:]


@cache
def recognizer():
    old = scenes()[:N_TRAINING]
    return fastrec.ObjectRecognizer().fit(old.images, old.boxes, old.labels, old.landmarks, names=old.landmark_names)
