import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone

import fastrec


def test_a_loaded_model_gives_the_same_answers_without_numba(detector, unseen, tmp_path):
    detector.save(tmp_path / "model")
    loaded = fastrec.load(tmp_path / "model")
    assert (loaded.get_params(), loaded.recall_) == (detector.get_params(), detector.recall_)
    for name in ("boxes", "scores", "labels"):
        np.testing.assert_array_equal(
            *(getattr(model.detect(unseen.images[0], 0), name) for model in (loaded, detector))
        )
    code = "import sys, numpy, fastrec; fastrec.load(sys.argv[1]).detect(numpy.eye(200)); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("column", "index", "value"),
    [
        ("children", 0, 10**8),
        ("children", 0, -1),
        ("thresholds", -1, 7),
        ("features", 0, 60000),
        ("trees", (0, 0), 10**8),
        ("trees", (0, 1), 500),
        ("ballots", (3, 0, 0), 255),
        ("ballots", (3, 2, 0), 4),
        ("weights", 0, np.nan),
    ],
)
def test_a_bad_index_is_refused_even_with_a_right_checksum(detector, tmp_path, column, index, value):
    values = getattr(detector.model_.codebook, column).copy()
    values[index] = value
    altered = clone(detector)
    vars(altered).update(vars(detector))
    altered.model_ = replace(detector.model_, codebook=replace(detector.model_.codebook, **{column: values}))
    altered.save(tmp_path / "model")
    with pytest.raises(fastrec.ModelFileError, match=r"damaged.*codebook"):
        fastrec.load(tmp_path / "model")
