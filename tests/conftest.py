from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import fastrec_ext

settings.register_profile(
    "quick", max_examples=30, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(params=fastrec_ext.available)
def instruction_set(request):
    """Runs a test once on each build of the kernels that this processor can run."""
    before = fastrec_ext.active
    fastrec_ext.select(request.param)
    yield request.param
    fastrec_ext.select(before)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not here")
    return folder
