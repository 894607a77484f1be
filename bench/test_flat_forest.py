from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier

from bench.harness import Peer
from fastrec import FlatForest
from tests.twins import flat_forest as twin

NAME = "Forest"


@cache
def fitted(kind=RandomForestClassifier):
    """15 trees of depth 16, each of about 8,000 nodes."""
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 256, (40_000, 128), np.uint8)
    classes = rows[:, :32].mean(axis=1) + rng.normal(0, 6, len(rows)) > 127.5
    return kind(15, max_depth=16, max_features=4, n_jobs=1, random_state=0).fit(rows, classes.astype(int))


def make_rows(n, form):
    rows = np.random.default_rng(1).integers(0, 256, (n, 128), np.uint8)
    return np.repeat(rows, 2, axis=1)[:, ::2] if form == "strided" else rows.astype(form)


def onnx_runtime(rows):
    def prepare():
        import onnxruntime
        from skl2onnx import to_onnx

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        model = to_onnx(fitted(), rows[:1], options={"zipmap": False})
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return lambda: session.run(["probabilities"], {"X": rows})

    return Peer("ONNX Runtime", prepare, "it sums in single precision")


def intelex(rows):
    def prepare():
        from sklearnex import ensemble

        forest = fitted(ensemble.RandomForestClassifier)
        return lambda: forest.predict_proba(rows)

    return Peer("scikit-learn-intelex", prepare, "it grows a forest of its own, with the same data and settings")


def tl2cgen(rows, folder):
    def prepare():
        import tl2cgen
        import treelite

        library = folder / "forest.so"
        if not library.exists():
            tl2cgen.export_lib(treelite.sklearn.import_model(fitted()), "gcc", library, {"parallel_comp": 15})
        predictor, matrix = tl2cgen.Predictor(library, nthread=1), tl2cgen.DMatrix(rows.astype(float))
        assert_allclose(predictor.predict(matrix)[:, 0], fitted().predict_proba(rows))
        return lambda: predictor.predict(matrix)

    return Peer("TL2cgen", prepare, "the forest is compiled, and the rows are put in its own matrix, beforehand")


def checked(rows, n_jobs=1):
    flat = FlatForest.from_sklearn(fitted(), n_jobs=n_jobs)
    assert_array_equal(flat.apply(rows)[-3000:], twin.apply(fitted(), rows[-3000:]))
    return lambda: flat.apply(rows)


@pytest.mark.parametrize(
    ("n", "form", "floor", "target"),
    [
        (90_000, "uint8", 6, 8),
        (90_000, "float32", 3.5, 4),
        (1, "float32", 50, 50),
        (100, "float32", 5, None),
        (90_001, "float64", 2, None),
        (90_001, "strided", 2, None),
    ],
)
def test_apply(bench, n, form, floor, target):
    rows = make_rows(n, form)
    peer = Peer("scikit-learn", lambda: lambda: fitted().apply(rows))
    bench.against(NAME, f"apply, {n:,} × 128 {form}", checked(rows), [peer], floor, target)


@pytest.mark.parametrize(("n", "floor"), [(90_000, 2), (1, 1)])
def test_probabilities(bench, tmp_path_factory, n, floor):
    rows, flat = make_rows(n, "float32"), FlatForest.from_sklearn(fitted())
    checked(rows)
    assert_array_equal(flat.predict_proba(rows), fitted().predict_proba(rows))
    peers = [Peer("scikit-learn", lambda: lambda: fitted().predict_proba(rows)), onnx_runtime(rows)]
    peers += [intelex(rows), tl2cgen(rows, tmp_path_factory.getbasetemp())]
    bench.against(NAME, f"predict_proba, {n:,} × 128 float32", lambda: flat.predict_proba(rows), peers, floor)


def test_threads(bench):
    calls = {n_jobs: checked(make_rows(300_000, "uint8"), n_jobs) for n_jobs in (1, 2)}
    bench.threads(NAME, "apply, 300,000 rows", lambda n_jobs: calls[n_jobs](), floor=1.3, target=1.7)


def test_growth(bench):
    bench.growth(NAME, "apply, 300,000 rows", *(checked(make_rows(n, "uint8")) for n in (30_000, 300_000)))


def test_memory(bench):
    answer = 300_000 * 15 * 8
    bench.memory(NAME, "apply, 300,000 rows float64", checked(make_rows(300_000, "float64")), allowance=1.25 * answer)
