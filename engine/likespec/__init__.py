"""Fits, intervals, limits and significances from one readable likelihood spec."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from likespec.problems import InferenceError, InputError

if TYPE_CHECKING:
    from likespec.api.analysis import Analysis
    from likespec.api.loading import load
    from likespec.api.results import Results

__all__ = ["Analysis", "InferenceError", "InputError", "Results", "load"]
_HOMES = {"Analysis": "analysis", "Results": "results", "load": "loading"}


def __getattr__(name: str) -> Any:
    """The engine is imported on first use, so that the command line is in charge from its first moment."""
    if name not in _HOMES:
        raise AttributeError(f"module 'likespec' has no attribute '{name}'")
    return getattr(import_module(f"likespec.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
