import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import worker_tasks as tasks
from likespec import InferenceError, InputError
from likespec.workers import progress
from likespec.workers.pool import Workers

pytestmark = pytest.mark.core


@pytest.fixture
def two():
    workers = Workers(2)
    yield workers
    workers.close()


def test_results_are_in_order_and_the_same_for_any_number_of_jobs(two):
    expected = [np.random.default_rng([7, task]).random(3) for task in range(12)]
    for workers in (Workers(), two):
        np.testing.assert_array_equal(workers.map(tasks.draw, {"seed": 7, "seconds": 0.02}, range(12)), expected)


def test_brief_work_starts_no_process(two):
    assert set(map(int, two.map(tasks.process_id, 0, range(3)))) == {os.getpid()}


def test_processes_are_kept_between_calls(two):
    ids = {int(pid) for _ in range(3) for pid in two.map(tasks.process_id, 0.03, range(8))} - {os.getpid()}
    assert 1 <= len(ids) <= 2
    two.close()
    assert not any(map(psutil.pid_exists, ids))


def test_workers_use_one_blas_thread(two):
    assert all(threads <= {1} for threads in two.map(tasks.blas_threads, None, range(2), resumable=False))


def test_errors_come_back_and_a_dead_worker_is_a_failure(two):
    with pytest.raises(InferenceError, match="no answer for this"):
        two.map(tasks.refuse, "this", range(2), resumable=False)
    with pytest.raises(InferenceError, match="worker process was killed"):
        two.map(tasks.die, os.getpid(), range(2), resumable=False)
    assert two.map(pow, 2, range(4), resumable=False) == [1, 2, 4, 8]


@pytest.mark.parametrize("options", [{"jobs": 0}, {"jobs": 1.5}, {"jobs": True}, {"scheduler": ""}])
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Workers(**options)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_bar_is_drawn_on_a_terminal_only(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    Workers().map(tasks.draw, {"seed": 1}, range(4), "drawing")
    assert ("drawing  25%" in screen.getvalue()) if is_terminal else not screen.getvalue()


UNGUARDED_SCRIPT = """
import pathlib, sys, threading, worker_tasks
from likespec.workers.pool import Workers
if sys.argv[2] == "True":
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print("started", flush=True)
shared = {"seed": 1, "seconds": 60, "folder": pathlib.Path(sys.argv[1])}
try:
    Workers(2).map(worker_tasks.draw_and_sign, shared, range(6), resumable=False)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize(("has_threads", "ending"), [(False, "SIGINT"), (True, "SIGINT"), (False, "SIGKILL")])
def test_workers_end_quietly_with_a_script_that_has_no_main_guard(tmp_path, has_threads, ending):
    script = tmp_path / "script.py"
    script.write_text(UNGUARDED_SCRIPT)
    with subprocess.Popen(
        [sys.executable, script, tmp_path, str(has_threads)],
        env={**os.environ, "PYTHONPATH": str(Path(tasks.__file__).parent)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        while len(list(tmp_path.glob("*-*"))) < 2 and process.poll() is None:
            time.sleep(0.05)
        (os.killpg if ending == "SIGINT" else os.kill)(process.pid, getattr(signal, ending))
        assert process.communicate(timeout=30)[0] == "started\n"  # the pipe closes only once every worker is gone
