import os
import subprocess
import sys

import numpy as np
import pytest

import likespec
from likespec.workers import checkpoints
from likespec.workers.digest import digest
from likespec.workers.parcel import WorkersLost
from likespec.workers.pool import Workers

pytestmark = pytest.mark.core

computed = []


def scaled(shared, task):
    computed.append(task)
    return (shared * task, np.array([task])) if task % 2 else shared * task


@pytest.fixture(autouse=True)
def keep_at_once(monkeypatch):
    monkeypatch.setattr(checkpoints, "_WORTH_KEEPING", 0)


def interrupted_after(count, shared):
    workers = Workers()
    with pytest.raises(KeyboardInterrupt), workers.run():
        workers.map(scaled, shared, range(count))
        raise KeyboardInterrupt
    computed.clear()


def test_a_rerun_goes_on_and_then_leaves_nothing(chunks):
    interrupted_after(3, np.arange(2.0))
    results = Workers().map(scaled, np.arange(2.0), range(5))
    assert computed == [3, 4]
    np.testing.assert_equal(results, [scaled(np.arange(2.0), task) for task in range(5)])
    assert not list(chunks.iterdir())


def test_chunks_of_other_data_or_code_are_not_used(monkeypatch):
    interrupted_after(2, np.ones(2))
    Workers().map(scaled, np.nextafter(np.ones(2), 2), range(2))
    monkeypatch.setattr(checkpoints, "code_version", lambda: "another")
    Workers().map(scaled, np.ones(2), range(2))
    assert computed == [0, 1, 0, 1]


def test_a_damaged_chunk_is_computed_again(chunks):
    interrupted_after(1, np.ones(2))
    (chunk,) = chunks.iterdir()
    chunk.write_bytes(chunk.read_bytes()[:40])
    Workers().map(scaled, np.ones(2), range(1))
    assert computed == [0]


def test_a_brief_run_writes_nothing(chunks, monkeypatch):
    monkeypatch.setattr(checkpoints, "_WORTH_KEEPING", 1000)
    interrupted_after(3, np.ones(2))
    assert not chunks.parent.exists()


def test_a_cache_that_cannot_be_written_is_no_error(chunks):
    chunks.parent.touch()
    assert Workers().map(scaled, np.ones(1), [2]) == [2]


def test_chunks_outlive_a_run_that_lost_its_workers(chunks):
    def lose(shared, task):
        raise WorkersLost

    workers = Workers()
    with workers.run():
        workers.map(scaled, np.ones(1), range(2))
        with pytest.raises(WorkersLost):
            workers.map(lose, None, [0])
    assert len(list(chunks.iterdir())) == 2


def test_digests_follow_values():
    part = [1.0]
    assert digest([part, part, {"a", "b"}, "x#3"]) == digest([[1.0], [1.0], {"b", "a"}, "x#8"])
    different = [1, 1.0, "1", [1], (1,), [[1]], np.ones(1), np.ones((1, 1)), ["x#1", "x#1"], ["x#1", "x#2"], min, max]
    assert len(set(map(digest, different))) == len(different)


def model_digest(last_event=0.7, power=2):
    shape = {"formula": f"1 + a * x**{power} + integral(exp(-b * t), t, 0, 1)"}
    channel = {"kind": "unbinned", "observable": "x", "data": [0.1, 0.5, 0.6, 0.9, last_event]}
    analysis = likespec.load(
        {
            "likespec": 1,
            "observables": {"x": {"range": [0, 1]}},
            "nuisances": {"a": "normal", "b": "normal"},
            "channels": {"events": {**channel, "signal": {"all": {"yield": 5, "shape": shape}}}},
        }
    )
    analysis.fit()
    return digest(analysis.likelihood())


def test_the_digest_of_a_model_is_the_same_in_another_process_and_follows_model_and_data():
    code = f"import runpy; print(runpy.run_path({__file__!r})['model_digest']())"
    elsewhere = subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": "5"})
    others = {model_digest(last_event=0.71), model_digest(power=3)}
    assert model_digest() == elsewhere.decode().strip()
    assert len(others | {model_digest()}) == 3
