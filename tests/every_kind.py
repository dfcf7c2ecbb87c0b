"""A small spec that asks one inference of each kind."""

INFERENCES = {
    "fit": {"derived": ["events"]},
    "interval": {"method": "asymptotic", "derived": ["events"]},
    "scan": {"values": [0.5, 1, 2], "derived": ["events"]},
    "contour": {"pois": ["mu", "rate"], "cl": [0.68], "method": "asymptotic"},
    "cls": {"method": "asymptotic"},
    "limit": {"method": "asymptotic", "derived": ["events"]},
    "significance": {"method": "asymptotic", "trials": 10},
    "gof": {"method": "asymptotic"},
    "breakdown": {},
    "impacts": {},
    "information": {},
    "compare": {"h0": {"mu": 0}, "h1": {"mu": 1}, "method": "asymptotic"},
    "power": {"at": 1, "method": "asymptotic"},
    "ensemble": {"truth": {"mu": 1}, "toys": 100},
    "describe": {"channel": "search"},
    "combine": {"p_values": ["gof", 0.2]},
}
WITH_TOYS = ("interval", "cls", "limit", "significance", "gof", "compare", "power", "ensemble")


def every_kind(kinds=tuple(INFERENCES), **options):
    search = {
        "kind": "binned",
        "observable": "x",
        "bins": 3,
        "data": [112, 127, 96],
        "signal": {"new": {"template": [5, 20, 5], "scale": "mu", "systematics": {"lumi": "5%"}}},
        "background": {"known": {"template": [105, 100, 95], "systematics": {"rate": "8%"}}},
    }
    return {
        "likespec": 1,
        "poi": "mu",
        "observables": {"x": {"range": [0, 3]}},
        "parameters": {"mu": 1},
        "nuisances": {"lumi": {"normal": {"mean": 0, "sigma": 1}, "group": "beam"}, "rate": "normal"},
        "define": {"events": "30 * mu"},
        "channels": {"search": search},
        "inferences": {kind: {"kind": kind, **INFERENCES[kind], **options} for kind in kinds},
    }


def with_toys(seed=1):
    spec = every_kind(WITH_TOYS, method="toys", toys=400, seed=seed)
    del spec["inferences"]["ensemble"]["method"]
    spec["inferences"]["combine"] = {"kind": "combine", **INFERENCES["combine"]}
    return spec
