"""However an example is damaged, loading and fitting it ends in a result or in one of our two errors."""

import copy
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

import likespec
from likespec.api.sweep import Sweep

SPECS = Path(__file__).parents[2] / "specs"
LARGE = {"double_beta", "mass_scan", "reactor", "mass_and_time"}
ODD_VALUES = [
    *(None, True, 0, -1, 1, 2, 0.5, 1e-300, 1e300, -1e300, 10**30, float("inf"), float("nan")),
    *("", " ", "x", "5%", "1,5", "1/0", "'a'", "$(i)", "$(", "a.b", "v[9]", "normal", "uniform", "from_template", "pi"),
    *([], [0], [1, 2], [[1]], [[1, 2], [3]], ["a"], [None], {}, {"file": "none.csv"}, {"columns": {"x": []}}),
]
ODD_TEXTS = [*" \t\n:,-#{}[]\"'`*&!%|>0.e", "$(", "“", "\u00a0", "---\n"]


def slots(node):
    """Every (container, key) in a tree, with only the start of long lists."""
    keys = list(node) if isinstance(node, dict) else range(min(len(node), 3)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from slots(node[key])


def with_damaged_tree(text, donor, rng):
    tree = yaml.load(text, yaml.CSafeLoader)
    spare = [*slots(tree), *slots(yaml.load(donor, yaml.CSafeLoader))]
    for _ in range(rng.choice((1, 1, 1, 2))):
        container, key = rng.choice(list(slots(tree)))
        other, other_key = rng.choice(spare)
        borrowed = copy.deepcopy(dict(enumerate(other) if isinstance(other, list) else other).get(other_key))
        match rng.randrange(6):
            case 0:
                del container[key]
            case 1:
                container[key] = borrowed
            case 2 if isinstance(container, dict):
                container[other_key] = borrowed
            case 3 if isinstance(container[key], int | float):
                container[key] *= rng.choice((0, -1, 1e-9, 1e3, 1e9))
            case _:
                container[key] = copy.deepcopy(rng.choice(ODD_VALUES))
    return yaml.dump(tree, Dumper=yaml.CSafeDumper, sort_keys=False)


def with_damaged_text(text, donor, rng):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(["", *ODD_TEXTS]) + text[at + rng.randrange(3) :]


def mutant(path, seed):
    rng, donors = random.Random(f"{path.stem} {seed}"), sorted(SPECS.glob("*.yaml"))
    damage = with_damaged_text if seed % 4 == 0 else with_damaged_tree
    return damage(path.read_text(encoding="utf-8"), rng.choice(donors).read_text(encoding="utf-8"), rng)


def load_and_fit(path):
    """Whether the spec was refused."""
    try:
        analysis = likespec.load(path)
        if not isinstance(analysis, Sweep):
            with suppress(likespec.InferenceError):
                analysis.fit()
    except likespec.InputError as error:
        assert error.problems and all(problem.place for problem in error.problems), str(error)
        return True
    return False


@pytest.mark.parametrize("path", sorted(p for p in SPECS.glob("*.yaml") if p.stem not in LARGE), ids=lambda p: p.stem)
def test_a_damaged_example_gives_no_traceback(path, tmp_path):
    shutil.copytree(SPECS / "data", tmp_path / "data")
    refused = []
    for seed in range(12):
        (tmp_path / "spec.yaml").write_text(mutant(path, seed), encoding="utf-8")
        refused.append(load_and_fit(tmp_path / "spec.yaml"))
    assert any(refused)
