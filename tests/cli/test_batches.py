"""Batches that are stopped, killed and resumed, here and on a cluster."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from fastrec import io
from fastrec.cli import predict
from fastrec.cli.batch import run_batch
from fastrec.cli.journal import Journal

COMMAND = "predict detector.fastrec new -o out.csv"
JOURNAL = Path("out.csv.partial")


def add_images(count):
    for index in range(6, count):
        shutil.copy(f"new/{index % 6}.png", f"new/{index}.png")


def expected(run):
    assert run("predict detector.fastrec new -o expected.csv --jobs 1").status == 0
    return Path("expected.csv").read_text()


def wait_for_results(count, running):
    deadline = time.monotonic() + 120
    while not JOURNAL.exists() or JOURNAL.read_bytes().count(b'"key"') < count:
        assert running() and time.monotonic() < deadline
        time.sleep(0.002)


def stop_after(count, run, monkeypatch, *more):
    """Run the command as if Ctrl-C came after `count` images."""
    calls, apply = iter(range(count)), predict.apply

    def counted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return apply(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(predict, "apply", counted)
        outcome = run(COMMAND, "--jobs", 1, *more)
    assert outcome.status == 130 and "--resume" in outcome.err


@pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_signal_loses_and_doubles_nothing(run, name):
    add_images(150)
    # Python ignores Ctrl-C if it was started in the background.
    code = "import signal, runpy; signal.signal(2, signal.default_int_handler); runpy.run_module('fastrec')"
    with subprocess.Popen([sys.executable, "-c", code, *COMMAND.split()], stderr=subprocess.PIPE) as child:
        wait_for_results(5, lambda: child.poll() is None)
        child.send_signal(getattr(signal, name))
        assert b"Traceback" not in child.communicate(timeout=60)[1]
    assert child.returncode == {"SIGINT": 130, "SIGKILL": -9}[name] and not Path("out.csv").exists()
    assert 5 <= run(COMMAND, "--resume", "--json").facts["done_before"] < 150
    assert Path("out.csv").read_text() == expected(run) and not JOURNAL.exists()


def test_a_journal_cut_anywhere_keeps_its_whole_lines(tmp_path):
    journal = Journal(tmp_path / "out.csv")
    with journal.open({"model": "a"}):
        journal["first"], journal["second"] = {"value": 1}, {"value": 2}
    content = journal.path.read_bytes()
    for length in range(content.index(b"\n") + 1, len(content) + 1):
        journal.path.write_bytes(content[:length])
        for key in ("third", "fourth"):
            resumed = Journal(tmp_path / "out.csv")
            resumed.read()
            with resumed.open({}):
                resumed[key] = {"value": 3}
                values = [resumed[key]["value"] for key in ("first", "second", "third") if key in resumed]
                assert values == [*range(1, content[:length].count(b"\n")), 3]


def test_resuming_finishes_the_drawings_and_the_report(run, monkeypatch):
    stop_after(3, run, monkeypatch, "--draw", "drawn", "--report", "review.html")
    assert run(COMMAND, "--draw", "drawn", "--report", "review.html", "--resume", "--json").facts["done_before"] == 3
    assert len(os.listdir("drawn")) == Path("review.html").read_text("utf-8").count("<img") == 6


def test_another_job_cannot_resume(run, monkeypatch):
    stop_after(2, run, monkeypatch)
    assert run(COMMAND).refused("--resume")
    assert run(COMMAND, "--resume", "--min-score", 0.9).refused("another --min-score")
    assert run("predict recognizer.fastrec new -o out.csv --resume").refused("another model")
    assert run(COMMAND, "--overwrite", "--json").facts["done_before"] is None


def test_a_stopped_job_leaves_the_old_output_whole(run, monkeypatch):
    Path("out.csv").write_text("old")
    stop_after(2, run, monkeypatch, "--overwrite")
    assert Path("out.csv").read_text() == "old"
    assert run(COMMAND, "--resume").status == 0
    assert Path("out.csv").read_text() == expected(run)


def test_resuming_a_finished_job_changes_nothing(run):
    assert run(COMMAND, "--resume").status == 0
    written = os.stat("out.csv").st_mtime_ns
    assert run(COMMAND, "--resume").status == 0
    add_images(7)
    assert run(COMMAND, "--resume").refused("finished job")
    assert os.stat("out.csv").st_mtime_ns == written


def test_an_unreadable_image_is_skipped_and_can_be_tried_again(run):
    whole, content = expected(run), Path("new/2.png").read_bytes()
    Path("new/2.png").write_bytes(content[:999])
    outcome = run(COMMAND, "--json")
    assert (
        outcome.status == 1
        and "2.png" in outcome.err
        and list(outcome.facts["skipped"]) == [os.path.abspath("new/2.png")]
    )
    assert len(io.read_annotations("out.csv")) == 5
    assert run(COMMAND, "--resume").status == 1
    Path("new/2.png").write_bytes(content)
    assert run(COMMAND, "--resume").status == 0
    assert Path("out.csv").read_text() == whole


def test_resuming_keeps_an_output_that_was_edited(run):
    Path("new/2.png").write_text("not an image")
    run(COMMAND)
    Path("out.csv").write_text("corrected by hand")
    assert run(COMMAND, "--resume").refused("out.csv exists")


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 60}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # its health page, too
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        yield cluster


def test_a_cluster_finishes_although_its_workers_are_killed(run, cluster):
    psutil = pytest.importorskip("psutil")
    add_images(80)
    workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
    in_mid_job, ended = [], threading.Event()

    def kill_them():
        wait_for_results(10, lambda: not ended.is_set())
        for worker in workers:
            worker.kill()
        in_mid_job.append(not Path("out.csv").exists())

    killer = threading.Thread(target=kill_them)
    killer.start()
    outcome = run(COMMAND, "--scheduler", cluster.scheduler_address)
    ended.set()
    killer.join()
    assert outcome.status == 0 and in_mid_job == [True]
    assert Path("out.csv").read_text() == expected(run)
    assert not [name for name in cluster.scheduler.worker_plugins if name.startswith("fastrec")]

    class Model:
        """It notes each process that unpickles it."""

        def __reduce__(self):
            return (lambda: (open(log, "a", 1).write(f"{os.getpid()}\n"), "model")[1]), ()

    log = os.path.abspath("arrivals")
    cluster.wait_for_workers(2)
    with run_batch(lambda model, item: (model, item), Model(), range(40), 1, cluster.scheduler_address) as answers:
        assert list(answers) == [("model", item) for item in range(40)]
    assert sorted(map(int, Path(log).read_text().split())) == sorted(nanny.pid for nanny in cluster.workers.values())
