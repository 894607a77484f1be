"""What the columns of a CSV file mean, from their titles. The titles are listed in docs/formats.md."""

import re
from dataclasses import dataclass, field

from fastrec.io.values import by_number

# Titles are compared in lower case, with only their letters and digits. Earlier ones win.
ROLES = {
    role: titles.split()
    for role, titles in {
        "image": "image filename file imagename imagefile imagepath filepath img path photo picture imageid",
        "id": "id specimen specimenid sample sampleid individual",
        "label": "label class classname labelname category",
        "object": "object instance",
        "landmark": "landmark landmarkname landmarkid lm point keypoint bodypart part",
        "ignore": "ignore difficult iscrowd",
        "y_axis": "yaxis",
        "name": "name",
        "scale": "scale",
        "score": "score confidence",
        "image_width": "imagewidth imgwidth",
        "image_height": "imageheight imgheight",
    }.items()
}
BOXES = {
    tuple(titles.split()): kind
    for kind, choices in {
        "corners": ("xmin ymin xmax ymax", "minx miny maxx maxy", "left top right bottom", "xtl ytl xbr ybr"),
        "centre": (
            "xcenter ycenter width height",
            "xcentre ycentre width height",
            "centerx centery width height",
            "cx cy w h",
            "cx cy width height",
        ),
        "corner and size": (
            "bboxx bboxy bboxwidth bboxheight",
            "bboxx bboxy bboxw bboxh",
            "x y w h",
            "x y width height",
            "left top width height",
            "xmin ymin width height",
        ),
    }.items()
    for titles in choices
}
# What a point may have a column for, and how a title joins that to the point's name: x1, x_nose, nose_x, LM1.x, LM1x.
QUANTITIES = "std_x|std_y|visibility|x|y|z"
POINT_TITLES = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        rf"(?P<quantity>{QUANTITIES})(?P<name>)",
        rf"(?P<quantity>{QUANTITIES})(?:[_. -]|(?=[0-9]))(?P<name>.+)",
        rf"(?P<name>.+?)(?:[_. -]|(?<=[0-9]))(?P<quantity>{QUANTITIES})",
    )
]
UNIT = re.compile(r"\s*[(\[](?:px|pixels?)[)\]]$", re.IGNORECASE)
PROBABILITY = "probability_"


@dataclass
class Columns:
    roles: dict[str, int] = field(default_factory=dict)
    box: list[int] = field(default_factory=list)
    box_kind: str = "corners"
    points: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each landmark, the column of each quantity. A long table has one, whose name is empty."""
    probabilities: dict[str, int] = field(default_factory=dict)
    unused: list[int] = field(default_factory=list)


def understand(header: list[str]) -> Columns:
    columns = Columns()
    titles = [UNIT.sub("", title) if len(title) < 1000 else "" for title in header]
    free: dict[str, int] = {}
    for column, title in enumerate(titles):
        free.setdefault(re.sub(r"[\W_]", "", title.lower()), column)
    for role, choices in ROLES.items():
        chosen = next((choice for choice in choices if choice in free), None)
        if chosen:
            columns.roles[role] = free.pop(chosen)
    if "y_axis" in columns.roles:  # in fastrec's own files, x_min belongs to a landmark called "min"
        free = {title: column for title, column in free.items() if titles[column].lower() == title}
    for choice, kind in BOXES.items():
        # With a column of landmarks, x and y are a point, and the width and height are the image's.
        if all(title in free for title in choice) and not (choice[0] == "x" and "landmark" in columns.roles):
            columns.box, columns.box_kind = [free.pop(title) for title in choice], kind
            break
    if "width" in free and "height" in free and "image_width" not in columns.roles and columns.box:
        columns.roles |= {"image_width": free["width"], "image_height": free["height"]}
    taken = {*columns.roles.values(), *columns.box}
    _find_points(columns, {column: title for column, title in enumerate(titles) if column not in taken})
    taken |= {*columns.probabilities.values(), *(c for point in columns.points.values() for c in point.values())}
    _settle_names(columns, [column for column in range(len(header)) if column not in taken])
    return columns


def _find_points(columns: Columns, titles: dict[int, str]) -> None:
    points: dict[str, dict[str, int]] = {}
    spelling: dict[str, str] = {}
    for column, title in titles.items():
        if title.lower().startswith(PROBABILITY):
            columns.probabilities.setdefault(title[len(PROBABILITY) :], column)
        elif match := next(filter(None, (pattern.fullmatch(title) for pattern in POINT_TITLES)), None):
            name, quantity = match["name"], match["quantity"].lower()
            twin = spelling.setdefault(name.lower(), name)  # Nose_X and nose_y are one point, but A_x and a_x are two
            is_twin = name not in points and quantity not in points.get(twin, {})
            points.setdefault(twin if is_twin else name, {}).setdefault(quantity, column)
    columns.points = {name: point for name, point in points.items() if "x" in point or "y" in point}
    if "" in columns.points and len(columns.points) > 1:
        columns.points = {"": columns.points[""]}
    if "y_axis" not in columns.roles:  # fastrec's own files have that column, and their order is meant
        columns.points = {name: columns.points[name] for name in by_number(list(columns.points))}


def _settle_names(columns: Columns, unused: list[int]) -> None:
    """`name` is whatever the table still lacks, and a first column with an unknown title names the images."""
    roles = columns.roles
    if "name" in roles:
        is_named = "image" in roles or "id" in roles
        role = "id" if not is_named else "landmark" if "" in columns.points else "label"
        if roles.setdefault(role, column := roles.pop("name")) != column:
            unused.append(column)
    if "image" not in roles and "id" not in roles and 0 in unused:
        roles["id"] = unused.pop(0)
    if "landmark" in roles and "" not in columns.points:
        unused.append(roles.pop("landmark"))
    columns.unused = unused
