"""A small annotated set, and a file of it in each format. The tests and the fuzzer both start from these."""

import json
import warnings

import numpy as np
from PIL import Image

from fastrec.io import Annotations, DataLossWarning, write_annotations

WIDTH, HEIGHT = 64, 48


def save_image(path, size=(WIDTH, HEIGHT)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", size).save(path, "PNG")
    return path


def make_results(folder):
    """Three images, with two objects, none and one, and with every column that `Annotations` has."""
    rng = np.random.default_rng(0)
    counts = (2, 0, 1)
    landmarks = [rng.uniform(0, 40, (n, 11, 2)).round(3) for n in counts]
    landmarks[0][1, 4] = np.nan
    return Annotations(
        [save_image(folder / "images" / name) for name in ("a.png", "b b.png", "крыло.png")],
        boxes=[np.array([[1.5, 2, 30, 40.25], [10, 11, 12, 13]]), np.zeros((0, 4)), np.array([[0, 0, 64, 48.0]])],
        labels=[np.array(["cat", 'big <dog> & "co"']), np.array([], str), np.array(["猫"])],
        ignore=[np.zeros((0, 4)), np.array([[5, 6, 7, 8.0]]), np.zeros((0, 4))],
        ignore_labels=[np.array([], str), np.array(["cat"]), np.array([], str)],
        landmarks=landmarks,
        ids=["007", "-2", None],
        scales=[0.019684, None, 2.0],
        scores=[rng.random(n) for n in counts],
        probabilities=[rng.dirichlet([1, 1, 1], n) for n in counts],
        std=[rng.random((n, 11, 2)) for n in counts],
        visibility=[rng.random((n, 11)) for n in counts],
        landmark_names=[str(number) for number in range(1, 12)],
        class_names=["猫", "cat", 'big <dog> & "co"'],
    )


CVAT = """<annotations><meta><task><labels><label><name>cat</name></label>
<label><name>nose</name><parent>cat</parent></label><label><name>tail</name><parent>cat</parent></label>
</labels></task></meta>
<image name="a.png" width="64" height="48">
  <box label="cat" xtl="10" ytl="20" xbr="30" ybr="24" rotation="90"/>
  <polygon label="cat" points="1,2;9,3;4,8"/>
  <ellipse label="cat" cx="10" cy="10" rx="4" ry="2"/>
  <mask label="cat" left="1" top="2" width="3" height="4"/>
  <skeleton label="cat">
    <points label="tail" points="7,9"/><points label="nose" points="3,4" outside="1"/>
  </skeleton>
  <box label="cat" xtl="1" ytl="1" xbr="2" ybr="2"><attribute name="difficult">true</attribute></box>
  <tag label="cat"/>
</image></annotations>"""
LABELME = json.dumps(
    {
        "imagePath": "..\\images\\a.png",
        "shapes": [
            {"label": "cat", "shape_type": "rectangle", "points": [[30, 40], [10, 20]], "group_id": 1},
            {"label": "dog", "shape_type": "circle", "points": [[10, 10], [13, 14]], "group_id": 2},
            {"label": "p10", "shape_type": "point", "points": [[11, 12]], "group_id": 2},
            {"label": "p2", "shape_type": "point", "points": [[15, 25]], "group_id": 1},
            {"label": "cat", "points": [[1, 2], [9, 3], [4, 8]], "flags": {"difficult": True}},
        ],
    }
)
ASF = "# count\n2\n\n0 4 0.25 0.5 0 0 1\n0 4 0.5 0.25 1 0 1 0 0 0\n# host image\na.png\n"
STEREOMORPH = """<shapes type=list>
\t<scaling type=vector >0.5</scaling>
\t<landmarks.pixel type=matrix nrow=2 ncol=2 >
\t\tsnout tip\t10\t20
\t\teye\tNA\tNA
\t</landmarks.pixel>
</shapes>"""
TPS = "LM=2\r\n1,5 8\r\n-1 -1\r\nCURVES=1\r\nPOINTS=1\r\n3 4\r\nIMAGE=C:\\x\\A.PNG \r\nID=7\r\nSCALE=0,25\r\n"


def sample_files(folder):
    """The name and the bytes of a valid file of each kind, whose images are under `folder`."""
    texts = {
        "cvat.xml": CVAT,
        "labelme.json": LABELME,
        "shape.asf": ASF,
        "shapes.txt": STEREOMORPH,
        "curves.tps": TPS,
        "a.txt": "0 0.5 0.5 0.25 0.5\n1 0.1 0.2 0.1 0.1 0.9\n",
        "data.yaml": "names:\n  0: cat\n  1: dog\nkpt_shape: [2, 3]\n",
        "sheet.csv": "Wings\n\nFile;X1;Y1;X2;Y2;X3;Y3\na.png;1,5;2;1.003,5;4;NA;NA\nTotal;1;2;3;4;5;6\n",
    }
    files = {name: text.encode() for name, text in texts.items()}
    data = make_results(folder)
    data.landmarks, data.std, data.visibility = (
        [entry[:, 3:6] for entry in column] for column in (data.landmarks, data.std, data.visibility)
    )
    data.landmark_names = ["nose", "eye", "tail"]
    for name in "coco.json csv.csv long-csv.csv deeplabcut.csv dlib.xml tps.tps voc.xml pts.pts".split():  # noqa: SIM905
        with warnings.catch_warnings(action="ignore", category=DataLossWarning):
            write_annotations(data[2] if name in ("voc.xml", "pts.pts") else data, folder / name, name.split(".")[0])
        files[name] = (folder / name).read_bytes()
        (folder / name).unlink()
    return files
