"""Count the coins in a photograph after labelling only its top row.

Writes count_coins.png. The photograph, of Greek coins from Pompeii in the Brooklyn Museum, comes with scikit-image.
"""

from skimage import data

import fastrec

photograph = data.coins()

# Whatever has no box counts as background, so train on the part of the picture that is fully labelled.
top_row = photograph[:90]
boxes = [
    [22, 35, 67, 74],
    [81, 39, 120, 74],
    [132, 28, 179, 74],
    [192, 30, 240, 73],
    [255, 34, 297, 72],
    [305, 16, 365, 72],
]
detector = fastrec.HoughForestDetector(rotation=180).fit([top_row], [boxes])

found = detector.detect(photograph)
print(f"{len(found)} coins, after labelling {len(boxes)}")
fastrec.plot.draw(photograph, found).save("count_coins.png")
