import dataclasses
import os
import pkgutil
import platform

import pytest
from threadpoolctl import threadpool_limits

import fastrec_ext
from bench.harness import Bench
from bench.table import Row, markdown
from fastrec.core.threads import count_threads

# Peers get one thread, as fastrec does: the first line holds the libraries loaded so far, the second the rest.
threadpool_limits(1)
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

ROWS = pytest.StashKey[list[Row]]()


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore:Benchmark fixture was not used")  # memory is not timed


@pytest.fixture
def bench(benchmark, pytestconfig):
    timer = pkgutil.resolve_name(str(pytestconfig.getoption("benchmark_timer")))
    return Bench(benchmark, timer, pytestconfig.stash.setdefault(ROWS, []))


@pytest.hookimpl(tryfirst=True)
def pytest_benchmark_group_stats():
    """No groups, so that the table of ratios is the only one."""
    return []


def pytest_benchmark_update_json(config, output_json):
    machine = output_json["machine_info"]
    processor = machine["cpu"].get("brand_raw", platform.machine())
    output_json["rows"] = [dataclasses.asdict(row) for row in config.stash.get(ROWS, [])]
    output_json["hardware"] = (
        f"{processor}, {count_threads(-1)} cores, {fastrec_ext.active} kernels, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def pytest_terminal_summary(terminalreporter, config):
    if rows := config.stash.get(ROWS, []):
        terminalreporter.section(f"{fastrec_ext.active} kernels; a ratio over 1 is in fastrec's favour")
        terminalreporter.write_line(markdown(rows))
