import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import fastrec
from fastrec import metrics, plot
from fastrec.plot import marks, raster, svg
from fastrec.plot.charts import Chart, Curve, cumulative_chart, landmark_chart
from tests.cli import trained

matplotlib.use("agg")

IMAGE = np.zeros((60, 80), np.uint8)
FOUND = fastrec.Detections([[20, 30, 60, 50]], [0.75], ["$\\bad{$"])
POINTS = np.array([[20.0, 30], [60, 20]])
COVARIANCES = np.array([[[9.0, 5], [5, 4]], [[1, 0], [0, 16]]])
PARTICLES = POINTS + np.arange(3)[:, None, None]
MATCH = fastrec.Match(POINTS, COVARIANCES, np.array([0.9, 0.1]), 1.0, PARTICLES, np.array([0.5, 0.3, 0.2]), ("a", "b"))


@pytest.fixture(autouse=True)
def every_figure_can_be_drawn():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


def centre_of(weights):
    y, x = np.indices(weights.shape)
    return np.array([(x * weights).sum(), (y * weights).sum()]) / weights.sum()


@pytest.mark.parametrize("probability", [0.5, 0.9])
def test_an_ellipse_lies_at_its_mahalanobis_distance(probability):
    for line, point, covariance in zip(marks.match_marks(MATCH, probability), POINTS, COVARIANCES, strict=False):
        offsets = line.points - point
        squares = np.einsum("ni,ij,nj->n", offsets, np.linalg.inv(covariance), offsets)
        np.testing.assert_allclose(1 - np.exp(-squares / 2), probability)


@pytest.mark.parametrize(("width", "window", "where"), [(None, None, (20, 30)), (120, (10, 20, 50, 50), (31, 31))])
def test_pillow_puts_a_dot_on_its_pixel(width, window, where):
    picture = raster.render(IMAGE, [marks.Dots(POINTS[:1], "#ff0000")], width, window)
    np.testing.assert_allclose(centre_of(np.asarray(picture)[:, :, 0].astype(float)), where, atol=0.1)


def test_pillow_puts_an_outline_on_the_boxs_edges():
    red = np.asarray(raster.render(IMAGE, marks.plain_box_marks(FOUND.boxes, "#ff0000")))[:, :, 0].astype(float)
    np.testing.assert_allclose(centre_of(red), (39.5, 39.5), atol=0.25)
    assert red[40, 19:21].min() > 100 and not red[33:47, 23:57].any()


def test_draw_tells_hidden_from_visible_and_leaves_the_image_alone():
    pixels = np.asarray(plot.draw(IMAGE, MATCH))
    assert pixels.shape == (60, 80, 3) and not IMAGE.any()
    assert pixels[30, 20].argmax() == 1 and pixels[20, 60].argmax() == 0


@pytest.mark.parametrize("scale", [np.array([16], np.uint16), np.float32(1 / 255), -1e6])
def test_deep_images_fill_the_range_of_the_display(scale):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    np.testing.assert_array_equal(raster.for_display(ramp * scale), ramp if scale > 0 else 255 - ramp)


def test_marks_far_outside_a_tiny_image_are_drawn():
    found = fastrec.Detections([[-1e7, -1e7, 1e7, 1e7]], labels=["翅\nwing"])
    assert plot.draw(np.zeros((1, 1)), found).size == (1, 1)


def test_a_class_keeps_its_colour():
    one, both = (fastrec.Detections([[0, 0, 1, 1]] * len(labels), labels=labels) for labels in (["b"], ["b", "a"]))
    alone, beside = marks.box_marks(one, ["a", "b"]), marks.box_marks(both, ["a", "b"])
    assert alone[0].colour == beside[0].colour != beside[1].colour


def test_boxes():
    ax = plot.boxes(IMAGE, FOUND, truth=[[0, 0, 80, 60]])
    assert ax.lines[0].get_xydata().max(axis=0).tolist() == [ax.get_xlim()[1], ax.get_ylim()[0]]
    assert ax.lines[1].get_xydata().min(axis=0).tolist() == [19.5, 29.5]
    assert ax.texts[0].get_text() == "$\\bad{$ 0.75"
    assert not plot.boxes(IMAGE, FOUND[:0]).lines


def test_landmarks_and_particles():
    ax = plot.landmarks(IMAGE, MATCH, truth=[[[21, 31], [np.nan, np.nan]]], names=True)
    assert [text.get_text() for text in ax.texts] == ["a", "b"]
    assert ax.lines[0].get_xydata().tolist() == [[21, 31], [20, 30]] and len(ax.lines) == 3
    np.testing.assert_array_equal(plot.particles(IMAGE, MATCH).collections[1].get_offsets(), PARTICLES[:, 1])
    with pytest.raises(ValueError, match=r"truth must have shape \(2, 2\)"):
        plot.landmarks(IMAGE, MATCH, truth=np.zeros((3, 2)))


@pytest.mark.parametrize("function", ["hough_map", "voters"])
def test_votes_glow_on_the_object(function):
    scenes = trained.new_scenes()
    shown = getattr(plot, function)(scenes.images[0], trained.recognizer().detector_).images[0].get_array()
    x, y = centre_of((shown[:, :, 2] > 200).astype(float))
    x0, y0, x1, y1 = scenes.boxes[0][0]
    assert x0 < x < x1 and y0 < y < y1


def test_voters_of_nothing():
    with pytest.raises(ValueError, match="0 objects"):
        plot.voters(IMAGE, trained.recognizer().detector_)


def test_filter_bank():
    bank = fastrec.GaborBank((4, 8), 3)
    sheet = plot.filter_bank(bank).images[0].get_array()
    kernel, side = bank.kernels[4].real, len(sheet) // 2
    np.testing.assert_allclose(sheet[side + 1 : -1, side + 1 : 2 * side - 1], kernel / np.abs(kernel).max())


def test_shape_modes():
    matcher = trained.recognizer().matcher_
    ax = plot.shape_modes(matcher, 2, deviations=2)
    directions, std = matcher.shape_model_.modes(1)
    assert len(ax.texts) == 2 and ax.yaxis_inverted()
    np.testing.assert_allclose(ax.collections[2].get_offsets(), matcher.shape_model_.mean_ + 2 * std * directions[0])


def test_curves():
    found = fastrec.Detections([[0, 0, 5, 5], *FOUND.boxes], [0.9, 0.8], [FOUND.labels[0]] * 2)
    ax = plot.precision_recall([FOUND], [found])
    assert (
        ax.lines[0].get_xydata()[1:].tolist() == [[0, 0], [1, 0.5]]
        and "AP 50.0%" in ax.get_legend().texts[0].get_text()
    )
    errors = metrics.landmark_errors([POINTS], [np.add(POINTS, [[3, 4], [0, 1]])])
    assert plot.error_curve(errors).lines[0].get_xydata().tolist() == [[1, 0], [1, 0.5], [5, 0.5], [5, 1]]
    assert [bar.get_height() for bar in plot.landmark_errors(errors, names=["$", "$\\x$"]).patches] == [5, 1]
    assert plot.error_reject([0, 1], [[0.9, 0.1], [0.6, 0.4]]).lines[0].get_xydata().tolist() == [[0, 0.5], [0.5, 0]]


def test_svg_puts_a_curve_on_its_axes():
    chart = Chart("<t>", "x", "y", [Curve(np.array([0, 0, 10]), np.array([0, 0, 1]), "<a>&")], y_limit=1)
    figure = ElementTree.fromstring(svg.chart_figure(chart))
    assert figure.find("svg/polyline").get("points") == f"{svg.LEFT},{svg.BOTTOM} {svg.RIGHT},{svg.TOP}"
    assert "<a>&" in "".join(figure.itertext())


@pytest.mark.parametrize("values", [[0.0], [np.nan], [1e-9, np.inf], np.arange(1000.0)])
def test_svg_takes_any_values(values):
    for chart in (cumulative_chart(np.array(values), "", "", ""), landmark_chart(np.array(values), None, "", "")):
        figure = svg.chart_figure(chart)
        assert ElementTree.fromstring(figure).tag == "figure" and "nan" not in figure and "inf" not in figure


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib", None)
        patch.delitem(sys.modules, "fastrec.plot.axes", raising=False)
        with pytest.raises(ImportError, match=r"fastrec-vision\[plot\]"):
            __import__("fastrec.plot.axes")
