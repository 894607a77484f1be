import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fastrec.core.blas import serial_blas
from fastrec.core.threads import count_threads, parallel_map


def test_runs_on_two_threads_and_keeps_the_order():
    both = threading.Barrier(2, timeout=30)
    assert parallel_map(lambda n: (both.wait(), n * n)[1], range(20), 2) == [n * n for n in range(20)]


def test_nested_calls_do_not_wait_for_each_other():
    assert parallel_map(lambda n: sum(parallel_map(abs, range(n), 64)), range(100), 64)[-1] == 99 * 98 // 2


def test_the_first_failure_is_the_one_raised():
    with pytest.raises(KeyError, match="3"):
        parallel_map(lambda n: {0: 0, 1: 1, 2: 2}[n], range(50), 4)


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_bad_thread_counts(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        count_threads(n_jobs)


def test_blas_gets_its_threads_back_after_overlapping_users():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with serial_blas():  # so that every library is loaded
        pass
    with threadpool_limits(2):
        before, first, second = threads(), serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in threads() or not before
        second.__exit__(None, None, None)
        assert threads() == before
