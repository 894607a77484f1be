import subprocess
import sys

from bench.table import Row

ALLOWANCE_SECONDS = 0.3
FIRST_CALL = """
import time
start = time.perf_counter()
import fastrec, numpy
fastrec.GaborBank().transform(numpy.eye(480, 640))
print(time.perf_counter() - start)
"""


def test_first_call(bench):
    seconds = min(float(subprocess.check_output([sys.executable, "-c", FIRST_CALL])) for _ in range(3))
    work = "with NumPy, and a first 640×480 Gabor bank"
    bench.record(Row("Import", work, seconds, {"allowance": ALLOWANCE_SECONDS}, floor=1, target=1))
