import copy
import hashlib

import jsonpatch
import pytest

from likespec.io.data.files import DataFiles
from likespec.io.pyhf.patchset import Patchset
from likespec.io.pyhf.workspace import workspace_document
from likespec.problems import InputError, Place

pytestmark = pytest.mark.core

PLACE = Place("p.json")
SIGNAL = {"name": "sig", "data": [3.0], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]}
ADD_SIGNAL = {"op": "add", "path": "/channels/0/samples/0", "value": SIGNAL}
BACKGROUND = {
    "channels": [{"name": name, "samples": [{"name": "bkg", "data": [9.0], "modifiers": []}]} for name in "ab"],
    "observations": [{"name": name, "data": [10]} for name in "ab"],
    "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": []}}],
}


def content(*patches, digests=None):
    return {
        "metadata": {"digests": digests or {"md5": "0" * 32}, "labels": ["mass"]},
        "patches": [{"metadata": {"name": f"m{i}", "values": [i]}, "patch": patch} for i, patch in enumerate(patches)],
        "version": "1.0.0",
    }


def test_names_and_values():
    patchset = Patchset(content([], []), PLACE)
    assert (patchset.names, patchset.labels, patchset.values("m1")) == (("m0", "m1"), ("mass",), (1,))
    with pytest.raises(InputError, match="no patch 'M1'; did you mean 'm1'"):
        patchset.apply(BACKGROUND, "M1")


@pytest.mark.parametrize("algorithm", ["md5", "sha256"])
def test_digest(algorithm):
    digest = hashlib.new(algorithm, '{"a": [1, 2.5], "b": "é"}'.encode()).hexdigest()
    patchset = Patchset(content([], digests={algorithm: digest}), PLACE)
    patchset.verify({"b": "é", "a": [1, 2.5]})
    with pytest.raises(InputError, match=digest):
        patchset.verify({"b": "é", "a": [1, 2.6]})


@pytest.mark.parametrize(
    "operations",
    [
        [ADD_SIGNAL, {"op": "replace", "path": "/channels/0/samples/0/data/0", "value": 4}],
        [{"op": "remove", "path": "/channels/1/samples/0/modifiers"}],
        [{"op": "move", "from": "/observations/0", "path": "/channels/0/samples/-"}],
        [{"op": "copy", "from": "/channels/0", "path": "/c"}, {"op": "add", "path": "/c/samples/-", "value": 1}],
        [{"op": "test", "path": "/observations/0", "value": {"name": "a", "data": [10]}}, ADD_SIGNAL],
        [{"op": "replace", "path": "", "value": {"a/b": [1]}}, {"op": "add", "path": "/a~1b/-", "value": 2}],
    ],
)
def test_operations_leave_their_inputs_alone(operations):
    background, written = copy.deepcopy(BACKGROUND), content(copy.deepcopy(operations))
    assert Patchset(written, PLACE).apply(background, "m0") == jsonpatch.apply_patch(
        BACKGROUND, copy.deepcopy(operations)
    )
    assert (background, written) == (BACKGROUND, content(operations))


@pytest.mark.parametrize(
    "operation",
    [
        {"op": "add", "path": "/channels/7/samples/0", "value": 1},
        {"op": "add", "path": "/channels/x/samples", "value": 1},
        {"op": "add", "path": "/channels/-/samples", "value": 1},
        {"op": "add", "path": "/channels/0/name/0", "value": 1},
        {"op": "add", "path": "channels", "value": 1},
        {"op": "add", "path": "/a"},
        {"op": "remove", "path": "/nothing"},
        {"op": "test", "path": "/channels/0/name", "value": "b"},
        {"op": "move", "from": "/channels", "path": "/channels/0"},
        {"op": "copy", "path": "/a"},
        {"op": "merge", "path": "/a"},
        {"op": "add", "path": 3, "value": 1},
        "add",
    ],
)
def test_faulty_operations_are_located(operation):
    with pytest.raises(InputError, match=r"does not apply.*\(patch 'm0', operation 2\)"):
        Patchset(content([ADD_SIGNAL, operation]), PLACE).apply(BACKGROUND, "m0")


def test_doubling_patch_is_refused():
    doubling = [{"op": "copy", "from": "/channels", "path": "/channels/-"}] * 60
    with pytest.raises(InputError, match="more than the limit"):
        Patchset(content(doubling), PLACE).apply(BACKGROUND, "m0")


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"name": "m0", "values": [1]}, "listed twice"),
        ({"name": "m1", "values": [0]}, "same 'values'"),
        ({"name": "m1", "values": [1, 2]}, "for each of mass"),
    ],
)
def test_faulty_metadata(metadata, cause):
    written = content([], [])
    written["patches"][1]["metadata"] = metadata
    with pytest.raises(InputError, match=cause):
        Patchset(written, PLACE)


def test_patches_share_unchanged_components():
    patchset, memo = Patchset(content([ADD_SIGNAL], [ADD_SIGNAL]), PLACE), {}
    workspaces = [patchset.apply(BACKGROUND, name) for name in patchset.names]
    first, second = (workspace_document(workspace, PLACE, memo=memo) for workspace in workspaces)
    assert workspaces[0]["channels"][1] is BACKGROUND["channels"][1]
    assert first["channels"]["a"]["background"]["bkg"] is second["channels"]["a"]["background"]["bkg"]
    assert second == workspace_document(workspaces[1], PLACE)


def test_published_patchset(shared_data):
    files, folder = DataFiles(), shared_data / "histfactory/1Lbb_patchset"
    background, written = files.json(folder / "BkgOnly.json.gz"), files.json(folder / "patchset.json.gz")
    patchset = Patchset(written, PLACE)
    patchset.verify(background)
    assert len(patchset.names) == 125
    assert patchset.apply(background, patchset.names[3]) == jsonpatch.apply_patch(
        background, written["patches"][3]["patch"]
    )
