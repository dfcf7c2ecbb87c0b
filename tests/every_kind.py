"""A small spec that asks one inference of each kind."""

import copy

from likespec.spec.source.inference_schemas import kind_schemas

INFERENCES = {kind: schema.example for kind, schema in kind_schemas().items()}
# A contour by toys takes minutes, and has tests of its own.
WITH_TOYS = tuple(kind for kind, schema in kind_schemas().items() if schema.draws_toys and kind != "contour")


def every_kind(kinds=tuple(INFERENCES), **options):
    search = {
        "kind": "binned",
        "observable": "x",
        "bins": 3,
        "data": [112, 127, 96],
        "signal": {"new": {"template": [5, 20, 5], "scale": "mu", "systematics": {"lumi": "5%"}}},
        "background": {"known": {"template": [105, 100, 95], "systematics": {"rate": "8%"}}},
    }
    spec = {
        "likespec": 1,
        "poi": "mu",
        "observables": {"x": {"range": [0, 3]}},
        "parameters": {"mu": 1},
        "nuisances": {"lumi": {"normal": {"mean": 0, "sigma": 1}, "group": "beam"}, "rate": "normal"},
        "define": {"events": "30 * mu"},
        "channels": {"search": search},
        "inferences": {kind: {"kind": kind, **copy.deepcopy(INFERENCES[kind]), **options} for kind in kinds},
    }
    if "sweights" in kinds:  # the one kind that needs events
        spec["channels"]["events"] = {
            "kind": "unbinned",
            "observable": "x",
            "data": [0.1, 0.5, 1.3, 1.4, 1.5, 1.6, 1.8, 2.4, 2.9],
            "signal": {"new": {"yield": "4 * mu", "shape": {"normal": {"mean": 1.5, "sigma": 0.3}}}},
            "background": {"known": {"yield": 5, "shape": {"exponential": {"slope": -0.1}}}},
        }
        for inference in spec["inferences"].values():
            inference.setdefault("channels", ["search"])
    return spec


def with_toys(seed=1):
    spec = every_kind(WITH_TOYS, method="toys", toys=400, seed=seed)
    for kind, options in spec["inferences"].items():
        for key in {"method", "toys"} - kind_schemas()[kind].options.keys():
            del options[key]
    spec["inferences"]["combine"] = {"kind": "combine", "p_values": ["gof", 0.2]}
    return spec
