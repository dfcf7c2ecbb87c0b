"""Specs that many tests need."""

import likespec


def search(signal, background, counts, mu=1, **more):
    """One binned channel with a signal of strength mu. `background` is a template or a whole component."""
    known = background if isinstance(background, dict) else {"template": background}
    channel = {
        "kind": "binned",
        "data": counts,
        "signal": {"new": {"template": signal, "scale": "mu"}},
        "background": {"known": known},
    }
    parameters = {"mu": mu, **more.pop("parameters", {})}
    return likespec.load(
        {"likespec": 1, "poi": "mu", "parameters": parameters, "channels": {"search": channel}, **more}
    )


def one_channel(channel, parameters, **more):
    return likespec.load({"likespec": 1, "parameters": parameters, "channels": {"sample": channel}, **more})
