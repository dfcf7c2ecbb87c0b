import hashlib

import numpy as np
import pytest

import likespec

SPEC = """likespec: 1
parameters: {rate: 3}
channels:
  counter: {kind: counting, data: {file: data/counts.csv, counts: n}, signal: {source: {yield: rate}}}
inferences:
  range: {kind: interval, method: asymptotic, seed: 5}
"""


def sha256(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/counts.csv").write_bytes(b"n\n4\n6\n")
    (tmp_path / "spec.yaml").write_bytes(SPEC.encode())
    return tmp_path / "spec.yaml"


def test_inputs_versions_and_seeds(spec):
    origin = likespec.load(spec, values={"rate": 4}).run().provenance
    assert origin["inputs"] == {"spec.yaml": sha256(SPEC.encode()), "data/counts.csv": sha256(b"n\n4\n6\n")}
    assert (origin["spec"], origin["set"], origin["seeds"]) == ("spec.yaml", {"rate": 4}, {"range": 5})
    assert origin["versions"]["numpy"] == np.__version__


@pytest.mark.parametrize("block", [1, 2, 3, 2**20])
def test_line_ends_do_not_change_a_digest(spec, block, monkeypatch):
    before = likespec.load(spec).run().provenance
    monkeypatch.setattr("likespec.inference.provenance._BLOCK", block)
    for path in (spec, spec.parent / "data/counts.csv"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert likespec.load(spec).run().provenance == before


def test_a_binary_file_counts_byte_for_byte(spec):
    path = spec.parent / "counts.npz"
    np.savez(path, n=np.array([0x0A0D], dtype="<u2"))
    assert b"\r\n" in path.read_bytes()
    spec.write_text(SPEC.replace("data/counts.csv", path.name))
    assert likespec.load(spec).run().provenance["inputs"][path.name] == sha256(path.read_bytes())


def test_a_digest_is_never_of_bytes_that_were_not_used(spec):
    early, late = likespec.load(spec), likespec.load(spec)
    before = early.run().provenance
    (spec.parent / "data/counts.csv").write_bytes(b"n\n40\n")
    assert early.run().provenance == before
    assert late.run().provenance["inputs"] == {"spec.yaml": sha256(SPEC.encode()), "data/counts.csv": None}
