"""From a scene to landmarks to class: find butterflies, measure their wings and name their species.

The scenes are synthetic. Writes scene_to_class.png.
"""

import numpy as np

import fastrec

train, test = fastrec.datasets.make_scenes(15), fastrec.datasets.make_scenes(5, n_objects=4, random_state=1)

recognizer = fastrec.ObjectRecognizer()
recognizer.fit(train.images, train.boxes, train.labels, train.landmarks, names=train.landmark_names)
print(f"mean average precision on new scenes: {recognizer.score(test.images, test.boxes, test.labels):.1%}")

found = recognizer.recognize(test.images[0])
left, right = (train.landmark_names.index(f"{side} forewing tip") for side in ("left", "right"))
for label, posterior, match in zip(found.labels, found.probabilities, found.matches, strict=True):
    # Each particle is a whole shape, so any measurement comes with its own uncertainty.
    spans = np.linalg.norm(match.particles[:, left] - match.particles[:, right], axis=1)
    span = match.weights @ spans
    doubt = np.sqrt(match.weights @ (spans - span) ** 2)
    print(f"{label} ({posterior.max():.1%}): wingspan {span:.1f} +- {doubt:.1f} px")

fastrec.plot.draw(test.images[0], found, recognizer.classes_).save("scene_to_class.png")
