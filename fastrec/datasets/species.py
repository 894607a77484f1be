"""The artwork of the synthetic scenes: three butterflies and a leaf.

A butterfly is a right forewing, a right hindwing and a body, all rooted at the thorax, with y towards the tail.
"""

from functools import cache
from typing import NamedTuple

from fastrec.datasets.painting import Canvas, Part

BLACK, WHITE = "#17120f", "#fbf6e9"
# In the order in which `Butterfly` holds them: the body's, then each side's hindwing and forewing.
LANDMARK_NAMES = (
    "head",
    "abdomen",
    *(
        f"{side} {place}"
        for side in ("left", "right")
        for place in ("hindwing edge", "hindwing tip", "forewing tip", "forewing corner")
    ),
)


class Butterfly(NamedTuple):
    body: Part
    hindwing: Part
    forewing: Part


@cache
def monarch() -> Butterfly:
    """Orange, with black veins and white dots on long forewings."""
    fore = Canvas(
        [(0.3, -0.36), (0.72, -0.6), (1.02, -0.58), (0.94, -0.32), (0.8, -0.1), (0.68, 0.06), (0.33, 0.06)],
        ["#8f3207", "#e2600a", "#f98516", "#fca12e"],
    )
    fore.veins(BLACK, (2.4, 6.3), 6, 0.022)
    fore.band(BLACK, (2, 6.4), (0.8, 1.1), scallops=6)
    fore.stripe(BLACK, [(1.5, 1.1), (3, 1.1), (4.4, 1), (4.1, 0.8), (3, 0.6)])
    fore.rim(BLACK, 0.035)
    fore.spots("#fcb347", (2.4, 3.7), 0.8, 3, 0.03)
    fore.spots(WHITE, (2.1, 3.5), 0.69, 3, 0.022)
    fore.spots(WHITE, (2.6, 5.9), 0.925, 9, 0.017)
    hind = Canvas(
        [(0.35, -0.04), (0.66, 0.08), (0.72, 0.33), (0.56, 0.6), (0.3, 0.7), (0.1, 0.5)],
        ["#9c4009", "#ee7a12", "#fb9d28", "#fdb848"],
    )
    hind.veins(BLACK, (2, 5.6), 7, 0.02)
    hind.band(BLACK, (1.6, 5.7), (0.76, 1.1), scallops=7)
    hind.rim(BLACK, 0.015)
    hind.spots(WHITE, (2.2, 5.2), 0.91, 9, 0.018)
    return Butterfly(_body("#3a2c22", WHITE), hind.finish([3, 5]), fore.finish([3, 6]))


@cache
def morpho() -> Butterfly:
    """Broad wings of shining blue, with a dark border."""
    blues = ["#0a1547", "#124fd0", "#1fa9f7", "#7fe6ff", "#1877e0"]
    fore = Canvas(
        [(0.24, -0.4), (0.6, -0.68), (0.93, -0.7), (0.93, -0.42), (0.84, -0.14), (0.76, 0.1), (0.36, 0.08)], blues
    )
    fore.veins("#14479e", (2, 6.3), 8, 0.009)
    fore.band("#10121f", (1.6, 6.3), (0.82, 1.1), scallops=8)
    fore.stripe("#10121f", [(1.7, 1), (3, 1.1), (4, 1), (3.7, 0.84), (2.8, 0.73)])
    fore.rim("#10121f", 0.028)
    fore.spots(WHITE, (2.5, 5), 0.92, 6, 0.016)
    fore.spots(WHITE, (2.1, 2.1), 0.87, 1, 0.028)
    hind = Canvas([(0.38, -0.02), (0.74, 0.1), (0.78, 0.38), (0.58, 0.66), (0.28, 0.82), (0.09, 0.55)], blues)
    hind.veins("#14479e", (2, 5.6), 8, 0.009)
    hind.band("#10121f", (1.6, 5.6), (0.81, 1.1), scallops=8)
    hind.stripe("#3b3340", [(0, 0), (5.3, 1.1), (6, 1.2), (6.7, 1.2)])
    hind.spots("#c9dcf0", (2.4, 4.4), 0.94, 6, 0.011)
    hind.spots("#e0553a", (4.7, 5), 0.93, 2, 0.018)
    return Butterfly(_body("#2b2f4d", "#4a6fb5"), hind.finish([3, 5]), fore.finish([3, 6]))


@cache
def swallowtail() -> Butterfly:
    """Yellow, with tiger stripes and a tail on each hindwing."""
    yellows = ["#8d7a22", "#f3d644", "#fdec7c", "#fbe35a"]
    fore = Canvas(
        [(0.28, -0.35), (0.68, -0.6), (1.0, -0.62), (0.92, -0.36), (0.78, -0.12), (0.66, 0.07), (0.32, 0.05)], yellows
    )
    fore.veins("#6b5a1c", (2.4, 6.2), 7, 0.009)
    fore.band(BLACK, (2.2, 6.4), (0.78, 1.1))
    fore.stripe(BLACK, [(0.5, 1), (0.8, 1), (7.2, 1), (7.35, 1)])
    fore.stripe(BLACK, [(1.1, 1), (1.35, 1), (5.2, 0.56)])
    fore.stripe(BLACK, [(1.6, 1), (1.85, 1), (3.9, 0.65)])
    fore.rim(BLACK, 0.028)
    fore.spots("#fbe35a", (2.9, 5.8), 0.91, 7, 0.021)
    tail = [(0.53, 0.62), (0.58, 0.9), (0.5, 0.88), (0.39, 0.68)]
    hind = Canvas([(0.33, -0.03), (0.6, 0.1), (0.63, 0.38), *tail, (0.18, 0.68), (0.08, 0.42)], yellows)
    hind.veins("#6b5a1c", (2, 8), 6, 0.009)
    hind.stripe(BLACK, [(0.6, 1), (0.85, 1), (7.8, 0.8)])
    hind.stripe(
        BLACK, [(2, 1.2), (3, 1.3), (5, 1.2), (6, 1.2), (8.3, 1.2), (8.2, 0.72), (7, 0.66), (3, 0.72), (2, 0.8)]
    )
    hind.rim(BLACK, 0.018)
    for along, out in ((2.8, 0.82), (3.35, 0.8), (3.9, 0.76), (7.25, 0.8)):
        hind.spots("#4d94ea", (along, along), out, 1, 0.033)
    hind.spots("#fbe35a", (2.3, 3.7), 0.94, 4, 0.017)
    hind.spots("#f0611e", (8, 8), 0.87, 1, 0.042)
    return Butterfly(_body("#8a7526", "#fbe35a"), hind.finish([3, 5.4]), fore.finish([3, 6]))


SPECIES = {"monarch": monarch, "morpho": morpho, "swallowtail": swallowtail}


@cache
def leaf() -> Part:
    """A leaf that points along x."""
    half = [(0.2, 0.2), (0.55, 0.25), (0.88, 0.11)]
    canvas = Canvas([*half, (1.12, 0), *((x, -y) for x, y in half[::-1])], ["#24561f", "#3f8a2d", "#6cb043"])
    canvas.stripe("#357428", [(0, 0), *((along / 4, 1.05) for along in range(1, 17))])
    canvas.veins("#7fb856", (1.3, 6.7), 9, 0.009)
    canvas.rim("#2a5c22", 0.008)
    canvas.stalk("#9cc76a", [(0.9, 0), (0.3, 0), (-0.18, 0.04)], 0.016)
    return canvas.finish()


def _body(fur: str, dots: str) -> Part:
    half = [(0.06, -0.17), (0.072, -0.04), (0.05, 0.14), (0.05, 0.34)]
    outline = [(-0.01, -0.01), (0, -0.25), *half, (0, 0.52), *((-x, y) for x, y in half[::-1]), (0, -0.25)]
    canvas = Canvas(outline, [fur, fur, BLACK])
    for side, shoulder in ((1, 3), (-1, 11)):
        canvas.stalk(BLACK, [(0, -0.2), (side * 0.07, -0.4), (side * 0.19, -0.56)], 0.014)
        canvas.spots(dots, (shoulder, shoulder + side), 0.6, 2, 0.012)
    return canvas.finish([2, 7])
