"""Commented specs to start from, one for each kind of channel."""

from importlib.resources import files

KINDS = ("counting", "binned", "unbinned", "gaussian", "binomial")


def starter(kind: str) -> str:
    return files("likespec.review").joinpath("starters", f"{kind}.yaml").read_text("utf-8")
