"""CSV as people type it and as spreadsheets save it, and the direction of its y axis."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from fastrec.io import AnnotationError, read_annotations

POINTS = [[1.5, 2], [1003.25, 4], [np.nan, np.nan]]


@pytest.mark.parametrize(
    "text",
    [
        "image,x1,y1,x2,y2,x3,y3\na.png,1.5,2,1003.25,4,,\n",
        "\ufeffFile Name;X1;Y1;X2;Y2;X3;Y3\r\na.png;1,5;2;1003,25;4;NA;NA\r\n",
        "sep=;\nid;x1;y1;x2;y2;x3;y3\na.png;1,5;2;1.003,25;4;-1;-1\n",
        "image;x1;y1;x2;y2;x3;y3\ra.png;1,5;2;1\u00a0003,25;4;;\r",
        "Wings, 2nd batch\n\nimage\tx_a\ty_a\tx_b\ty_b\tx_c\ty_c\n\t\t\n a.png \t1.5\t2\t1,003.25\t4\tnan\tnan\n\n",
        'image,Nose_X,nose_y,ear.x,ear.y,tail x (px),tail y (px),notes,\na.png,"1,5",2,"1003,25",4,,,"a, b"\n',
        "image,x1,x10,x2,y1,y10,y2\n,-,-,-,-,-,-\na.png,1.5,,1003.25,2,,4\nTotal,1.5,,1003.25,2,,4\n",
        '"","LM1X","LM1Y","LM2X","LM2Y","LM3X","LM3Y"\n"a",1.5,2,1.00325e3,4,NA,NA\n',
        "specimen,landmark,x,y\na.png,2,1003.25,4\na.png,1,1.5,2\nspecimen,landmark,x,y\na.png,10,,\n",
        "image,x,y\na.png,1.5,2\na.png,1003.25,4\na.png,,\n",
    ],
)
def test_tables_read_alike(read, folder, text):
    data = read("table.csv", text, y_up=False)
    assert data.images == [folder / "a.png"]
    assert_array_equal(data.landmarks, [[POINTS]])


@pytest.mark.parametrize(
    "text",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,64,48,cat,16,12,32,36",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncat,16,12,16,24,a.png",
        "image,name,x,y,width,height\na.png,cat,16,12,16,24",
        "image,label,x_center,y_center,width,height\na.png,cat,24,24,16,24",
        "image,x1,y1,x2,y2,class\na.png,16,12,32,36,cat",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,0.25,0.5,0.25,0.75",
    ],
)
def test_box_tables(read, text):
    data = read("table.csv", text)
    assert (data.boxes[0].tolist(), data.labels[0].tolist(), data.landmarks) == ([[16, 12, 32, 36]], ["cat"], None)


def test_an_id_for_each_box_does_not_split_the_image(read):
    data = read("table.csv", "id,image,xmin,ymin,xmax,ymax\n1,a.png,1,2,3,4\n2,b.png,,,,\n3,a.png,1,2,3,4\n")
    assert [len(boxes) for boxes in data.boxes] == [2, 0]


def test_two_points_can_be_landmarks(read):
    data = read("table.csv", "image,x1,y1,x2,y2\na.png,1,2,3,4", format="wide-csv", y_up=True)
    assert data.boxes is None and data.landmarks[0].tolist() == [[[1, 46], [3, 44]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,x1,y1\n\na.png,1,two\n", "line 3, column y1: 'two' is not a number"),
        ("image,x1,y1\na.png,1\n", "line 2: the header has 3 cells, but this row has 2"),
        ("image,x1,y1\na.png,1,5,2,5\n", "line 2: the header has 3 cells, but this row has 5"),
        ("image,x1,y1\na.png,1,\n", "line 2: landmark 1 has only one"),
        ("image\tx1\ty1\na.png\t1,234\t987\n", "line 2, column x1: '1,234' may have a decimal or a thousands"),
        ("image;x1;y1\na.png;1.234;987\n", "may have a decimal or a thousands"),
        ("image;x1;y1\na.png;1.5;2,5\n", "decimal mark of the others"),
        ("image,x1,y1,z1\na.png,1,2,3\n", "3-D"),
        ("image,x1,y1,x2\na.png,1,2,3\n", "x2 lacks its other coordinate"),
        ("image,x1,y1,x1,y1\na.png,1,2,3,4\n", "two columns have the title 'x1'"),
        ("image,landmark,x,y\na.png,1,1,2\na.png,1,3,4\n", "line 3: the landmark '1' is given twice"),
        ("image,landmark,x,y\na.png,1,1,2\nb.png,2,3,4\n", "line 3: this specimen has no landmark '1'"),
        ('image,x1,y1,notes\na.png,1,2,"torn\nb.png,1,2,\n', "line 2: a quotation mark is never closed"),
        ("image,x1,y1\n,1,2\n", "line 2: the row names no image"),
        ("x1,y1\n1,2\n", "no column names the images"),
        ("a.png,1,2\n", "found no header"),
        ("image,x1,y1\n", "no records"),
        ("image,x1,y1\n".encode("utf-16"), "encoding"),
    ],
)
def test_errors(read, text, message):
    with pytest.raises(AnnotationError, match=f"table.csv.*{message}"):
        read("table.csv", text, y_up=False)


def test_a_stated_direction_cannot_be_contradicted(read):
    with pytest.raises(AnnotationError, match="y runs up"):
        read("table.csv", "image,y_axis,x1,y1\na.png,up,1,2\n", y_up=False)


def spotted_table(folder, y_up, contrast=200):
    """Eight noisy images with a bright spot at each of four landmarks."""
    rng, lines = np.random.default_rng(0), ["image,x1,y1,x2,y2,x3,y3,x4,y4"]
    y, x = np.mgrid[:120, :160]
    for number in range(8):
        points = np.array([[20, 15], [110, 25], [100, 80], [30, 60]]) + rng.uniform(0, 25, 2)
        spots = sum(np.exp(-((x - point[0]) ** 2 + (y - point[1]) ** 2) / 20) for point in points)
        Image.fromarray(np.uint8(contrast * spots + rng.uniform(0, 50, x.shape))).save(folder / f"{number}.png")
        lines.append(f"{number}.png," + ",".join(map(str, ((0, 120) + points * (1, -1) if y_up else points).ravel())))
    (folder / "table.csv").write_text("\n".join(lines))
    return folder / "table.csv"


@pytest.mark.filterwarnings("error")
def test_the_images_show_which_way_y_runs(folder):
    expected = read_annotations(spotted_table(folder, y_up=False)).landmarks
    with pytest.raises(AnnotationError, match=r"upside down.*y_up=True"):
        read_annotations(spotted_table(folder, y_up=True))
    np.testing.assert_allclose(read_annotations(folder / "table.csv", y_up=True).landmarks, expected)


def test_a_direction_that_cannot_be_checked_is_pointed_out(folder):
    with pytest.warns(UserWarning, match="does not say which way y runs"):
        read_annotations(spotted_table(folder, y_up=True, contrast=0))
