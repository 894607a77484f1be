"""`record FOLDER` trains a model and keeps some answers; `compare FOLDER`, on a processor without AVX, checks them."""

import sys
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestRegressor

import fastrec
import fastrec_ext

TOLERANCE = 0.01  # of each answer's largest value: the two builds round differently


def answers(model: fastrec.ObjectRecognizer, image: np.ndarray) -> dict[str, np.ndarray]:
    found, points = model.recognize(image), np.random.default_rng(0).uniform(0, 9, (200, 2))
    forest = RandomForestRegressor(2, random_state=0).fit(points, points[:, 0])
    return {
        "boxes": found.boxes,
        "landmarks": found.matches[0].points,
        "probabilities": found.probabilities,
        "gabor": fastrec.GaborBank().transform(image[:64, :64]),
        "sift": fastrec.dense_sift(image[:64, :64])[1].astype(float),
        "smc": fastrec.smc.resample(fastrec.smc.reweight(*points.T).weights, random_state=0),
        "forest": fastrec.FlatForest.from_sklearn(forest).predict(points),
        "hough": fastrec.hough_accumulate(points, None, (9, 9)),
        "mean-shift": fastrec.MeanShift(bandwidth=2).fit(points).cluster_centers_,
    }


def main(action: str, folder: Path) -> None:
    image = fastrec.datasets.make_scenes(1, n_objects=1, occlusion=0, random_state=1).images[0]
    if action == "record":
        scenes = fastrec.datasets.make_scenes(20)
        model = fastrec.ObjectRecognizer().fit(scenes.images, scenes.boxes, scenes.labels, scenes.landmarks)
        model.save(folder / "model.fastrec")
        np.savez(folder / "answers.npz", **answers(model, image))
        return
    assert fastrec_ext.available == ("baseline",), "this processor has AVX2"
    recorded = np.load(folder / "answers.npz")
    for name, value in answers(fastrec.load(folder / "model.fastrec"), image).items():
        np.testing.assert_allclose(value, recorded[name], atol=TOLERANCE * np.abs(value).max(), err_msg=name)
        print(f"{name}: differs by {np.abs(value - recorded[name]).max():.2g} at most")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
