"""Models for the tests of conversion, and the comparison of two likelihoods."""

import math

import numpy as np
import pytest

import likespec


def random_points(analysis, count=3, spread=1.0, seed=1):
    """Values of the free entries: nuisances up to 1.5σ × spread from their start, and others up to 5% × spread."""
    generator, points = np.random.default_rng(seed), [{} for _ in range(count)]
    for parameter in analysis.spec.parameters.values():
        sigma = getattr(parameter.constraint, "sigma", None)
        width = 0.05 * np.abs(parameter.value) if sigma is None else 1.5 * sigma
        if sigma is not None and parameter.value.all():  # a factor stays well above 0
            width = np.minimum(width, 0.3 * np.abs(parameter.value))
        for point in points:
            values = parameter.value + spread * width * generator.uniform(-1, 1, len(width))
            entries = zip(
                parameter.entry_names, values.clip(parameter.lower, parameter.upper), parameter.fixed, strict=True
            )
            point.update({name: float(value) for name, value, fixed in entries if not fixed})
    return points


def assert_same_nll(original, copy, rename=str, tolerance=1e-12, spread=1.0):
    points = random_points(original, spread=spread) + random_points(original, 1, spread / 20)
    expected = [original.nll(point) for point in points]
    assert any(map(math.isfinite, expected))
    found = [copy.nll({rename(name): value for name, value in point.items()}) for point in points]
    assert found == pytest.approx(expected, rel=tolerance, abs=tolerance)


def identifier(name):
    return name.replace("[", "_").removesuffix("]")


def random_templates(seed):
    """Everything that pyhf can express, in channels of 1 to 20 bins."""
    generator = np.random.default_rng(seed)
    parameters = {"mu": {"value": 1, "min": 0}, "k": 1.1, "held": {"value": 0.9, "fixed": True}}
    nuisances = {"a": "normal", "b": {"normal": {"mean": 0.2, "sigma": 1}}, "idle": "normal"}
    nuisances["lumi"] = {"normal": {"mean": 1, "sigma": 0.03}}

    def component(bins, level, **more):
        template = level * generator.uniform(0.5, 1.5, bins)
        up, down = (template * generator.uniform(0.88, 1.12, (2, bins))).tolist()
        norm = {"up": generator.uniform(1, 1.2), "down": generator.uniform(0.8, 1.05)}
        systematics = {"a": {"norm": norm}, "b": {"shape": {"up": up, "down": down}, "norm": norm}}
        return {"template": template.tolist(), "systematics": systematics, **more}

    channels = {}
    for name, bins in (("sr", 3), ("cr", int(generator.integers(1, 21)))):
        nuisances[f"fakes_{name}"] = {"poisson": {"count": generator.uniform(20, 90, bins).tolist()}}
        background = {
            "top": component(bins, 60, scale="k * lumi / 1.1", errors=generator.uniform(1, 4, bins).tolist()),
            "w": component(bins, 30, scale="held", errors=generator.uniform(1, 2, bins).tolist()),
            "fakes": component(bins, 10, scale=f"fakes_{name}"),
        }
        data = generator.poisson(140 if name == "sr" else 100, bins).tolist()
        channels[name] = {"kind": "binned", "data": data, "background": background}
    channels["sr"]["signal"] = {"new": component(3, 20, scale="2 * mu * lumi")}
    parameters["free"] = {"value": [1, 1.2], "min": 0}
    channels["side"] = {"kind": "binned", "data": [31, 47], "background": {"all": component(2, 40, scale="free")}}
    channels["count"] = {"kind": "counting", "data": [52, 58], "background": {"top": {"yield": "50 * k"}}}
    return {"likespec": 1, "poi": "mu", "parameters": parameters, "nuisances": nuisances, "channels": channels}


def templates_with_formulas():
    """What HS3 can express and pyhf cannot."""
    spec = random_templates(3)
    spec["nuisances"] |= {
        "wide": {"normal": {"mean": 0, "sigma": 0.7}},
        "tied": "normal",
        "lopsided": "normal",
        "flat": {"uniform": {"min": -1, "max": 1}, "value": 0.2, "fixed": True},
        "rate": {"lognormal": {"kappa": 1.2}},
    }
    spec["correlations"] = [{"between": ["a", "tied"], "rho": 0.4}]
    spec["define"] = {"strength": "mu + 0.3 * sqrt(mu + 1e-7)", "tilt": [-0.1, 0, 0.1]}
    signal = spec["channels"]["sr"]["signal"]["new"]
    signal["scale"] = "strength * rate * rate * (1 + tilt * tied)"
    signal["systematics"] |= {
        "wide": "12%",
        "flat": "30%",
        "tied": {"norm": {"up": 1.2, "down": 0.9, "interpolation": "code1"}},
        "lopsided": {"norm": {"up": 1.3, "down": 0.95, "interpolation": "combine"}},
    }
    return spec


# Each has the free parameter p, which starts at the given value.
SHAPES = {
    "normal": ({"normal": {"mean": "p", "sigma": 1.1}}, 5),
    "exponential": ({"exponential": {"slope": "p"}}, -0.1),
    "breit_wigner": ({"breit_wigner": {"mean": "p", "width": 2}}, 5),
    "relativistic_breit_wigner": ({"relativistic_breit_wigner": {"mean": "p", "width": 2}}, 5),
    "crystal_ball": ({"crystal_ball": {"mean": "p", "sigma": 1, "alpha": -1.2, "n": 3}}, 5),
    "double_crystal_ball": (
        {
            "double_crystal_ball": {
                **{"mean": "p", "sigma": 1, "sigma_high": 1.2},
                **{"alpha_low": 1, "n_low": 2, "alpha_high": 1.5, "n_high": 4},
            }
        },
        5,
    ),
    "lognormal": ({"lognormal": {"median": "p", "kappa": 1.3}}, 5),
    "student_t": ({"student_t": {"mean": "p", "sigma": 1, "dof": 4}}, 5),
    "gamma": ({"gamma": {"shape": 9, "scale": "p"}}, 0.5),
    "power_law": ({"power_law": {"index": "p"}}, -0.3),
    "argus": ({"argus": {"endpoint": 10, "slope": "p"}}, 2),
    "chebyshev": ({"chebyshev": {"coefficients": [-0.1, -0.1, "p"]}}, 0.1),
    "bernstein": ({"bernstein": {"coefficients": ["p", 0, 3, 0, 0]}}, 0.2),
    "formula": ({"formula": "exp(-abs(x - 5) ** 2 / p) * (1 + erf(x / 4) / 2) + where(x > 0 and p > 0, 1e-5, 0)"}, 2),
    "sum": ({"sum": [{"normal": {"mean": "p", "sigma": 1}, "fraction": 0.7}, {"exponential": {"slope": -0.2}}]}, 5),
    "histogram": (
        {"sum": [{"histogram": {"contents": [1, 9, 2], "edges": [1, 4, 6, 10]}, "fraction": "p"}, "uniform"]},
        0.7,
    ),
}


def peak(name="normal", **more):
    """A shape over a flat background, with every sort of norm systematic."""
    shape, start = SHAPES[name]
    generator = np.random.default_rng(2)
    events = np.concatenate([generator.normal(5, 1.1, 150), 1 + generator.exponential(12, 150)])
    systematics = {
        "a": "5%",
        "b": {"norm": {"up": 1.2, "down": 0.9}},
        "c": {"norm": {"up": 1.2, "down": 0.9, "interpolation": "combine"}},
    }
    channel = {
        "kind": "unbinned",
        "observable": "x",
        "data": events[(events > 1) & (events < 10)].tolist(),
        "signal": {"peak": {"yield": "100 * mu", "shape": shape, "systematics": systematics}},
        "background": {"flat": {"yield": "n", "shape": "uniform"}},
    }
    return {
        "likespec": 1,
        "poi": "mu",
        "observables": {"x": {"range": [1, 10]}},
        "parameters": {"mu": 1.4, "p": start},
        "nuisances": {"a": "normal", "b": "normal", "c": "normal", "n": {"normal": {"mean": 80, "sigma": 5}}},
        "channels": {"events": channel | more},
    }


def two_observables():
    generator = np.random.default_rng(4)
    columns = {
        "x": generator.uniform(3, 7, 80),
        "y": generator.uniform(0, 1, 80) ** 2,
        "w": generator.uniform(1, 2, 80),
    }
    spec = peak(observable=["x", "y"], data={"columns": {k: v.tolist() for k, v in columns.items()}, "weight": "w"})
    spec["observables"]["y"] = {"range": [0, 1]}
    channel = spec["channels"]["events"]
    channel["signal"]["peak"]["shape"] = {"product": {"x": SHAPES["normal"][0], "y": {"exponential": {"slope": -2}}}}
    channel["background"]["flat"]["shape"] = {"product": {"x": "uniform", "y": "uniform"}}
    return spec


def binned_peak():
    """Two binnings of one observable, too coarse for the centre of a bin to stand for it."""
    spec = peak(kind="binned", bins=[1, 3, 4, 5, 7, 10], data=[25, 31, 60, 85, 27])
    spec["channels"]["coarse"] = spec["channels"]["events"] | {"bins": 3, "data": [50, 140, 30]}
    return spec


def mixed_channels():
    spec = peak(extended=False)
    spec["channels"]["count"] = {"kind": "counting", "data": 73, "background": {"flat": {"yield": "n"}}}
    return spec


def partitions():
    """The first channel has no events, and each has a nuisance of its own."""
    spec = peak()
    channel = spec["channels"].pop("events")
    for name, data in (("empty", []), ("few", channel["data"][::9]), ("many", channel["data"])):
        spec["nuisances"][f"width_{name}"] = {"normal": {"mean": 1, "sigma": 0.05}}
        line = channel["signal"]["peak"] | {"shape": {"normal": {"mean": "p", "sigma": f"width_{name}"}}}
        spec["channels"][name] = channel | {"data": data, "signal": {"peak": line}}
    return spec


def reloaded(conversion, path):
    conversion.write(path)
    return likespec.load(path)
