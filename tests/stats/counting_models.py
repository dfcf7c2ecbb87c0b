"""Small models whose answers follow from Poisson sums."""

import likespec


def counting(observed, background, *, nuisance=None, **top):
    """One count with a signal of `mu`. A nuisance scales the background; a tiny one only rules out exact sums."""
    channel = {"kind": "counting", "data": observed, "signal": {"new": {"yield": "mu"}}}
    spec = {"likespec": 1, "poi": "mu", "parameters": {"mu": {"value": 1, "min": 0}}, "channels": {"search": channel}}
    if nuisance:
        spec["nuisances"] = {"k": {"normal": {"mean": 1, "sigma": nuisance}}}
    if background or nuisance:
        channel["background"] = {"known": {"yield": f"{background} * k" if nuisance else background}}
    return likespec.load(spec | top)


def normal(measured, **mu):
    channel = {"kind": "gaussian", "data": {"columns": {"y": [measured]}}, "measured": "y", "model": "mu", "sigma": 1}
    parameters = {"mu": {"value": 1, **mu}}
    return likespec.load({"likespec": 1, "poi": "mu", "parameters": parameters, "channels": {"point": channel}})


def events(values, background):
    """Signal and background share a shape, so only the number of events matters."""
    shape = {"exponential": {"slope": -1}}
    channel = {"kind": "unbinned", "observable": "x", "data": values, "signal": {"s": {"yield": "mu", "shape": shape}}}
    if background:
        channel["background"] = {"b": {"yield": background, "shape": shape}}
    return likespec.load(
        {
            "likespec": 1,
            "poi": "mu",
            "observables": {"x": {"range": [0, 3]}},
            "parameters": {"mu": {"value": 1, "min": 0}},
            "channels": {"list": channel},
        }
    )
