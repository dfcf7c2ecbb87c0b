"""Every public model goes to a spec, and to pyhf and HS3 where they can express it, with the same likelihood."""

import re

import pytest

import likespec
from exported_models import assert_same_nll, reloaded
from likespec.export import to_hs3, to_pyhf, to_spec

PATTERNS = ("histfactory/*.json*", "histfactory/*/config/example.xml", "combine/*/*.txt", "hs3/*.json")
UNREADABLE = "RooWorkspace|does not say what to fit"


def readable_models(folder, pattern):
    for path in sorted(folder.glob(pattern)):
        options = {"mass": 125 if path.name.startswith("htt") else 200} if path.suffix == ".txt" else {}
        try:
            yield path, options, likespec.load({"likespec": 1, "include": [{"file": str(path), **options}]})
        except likespec.InputError:
            with pytest.raises(likespec.InputError, match=UNREADABLE):
                to_spec(path, **options)


def assert_exported(export, original, path):
    copy = reloaded(export(original.spec), path)
    names = copy.likelihood().parameters.index

    def rename(name):
        identifier = re.sub(r"\W", "_", name.removesuffix("]"))
        return next(other for other in (name, f"{name}[0]", identifier, f"x_{identifier}") if other in names)

    assert_same_nll(original, copy, rename, tolerance=1e-10)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_round_trips_keep_the_likelihood(pattern, shared_data, tmp_path):
    models = list(readable_models(shared_data, pattern))
    assert models
    for number, (path, options, original) in enumerate(models):
        assert_same_nll(original, reloaded(to_spec(path, **options), tmp_path / f"{number}.yaml"), tolerance=0)
        if pattern == PATTERNS[0]:
            assert_exported(to_pyhf, original, tmp_path / f"{number}_pyhf.json")
        if not any(part.floor for channel in original.spec.channels.values() for part in channel.components):
            assert_exported(to_hs3, original, tmp_path / f"{number}_hs3.json")


def test_a_patch_is_converted(shared_data, tmp_path):
    folder = shared_data / "histfactory" / "1Lbb_patchset"
    options = {"patchset": str(folder / "patchset.json.gz"), "patch": "C1N2_Wh_hbb_750_100"}
    original = likespec.load({"likespec": 1, "include": [{"file": str(folder / "BkgOnly.json.gz"), **options}]})
    copy = reloaded(to_spec(folder / "BkgOnly.json.gz", **options), tmp_path / "point.yaml")
    assert copy.spec.poi == "mu_SIG"
    assert_same_nll(original, copy, tolerance=0)
