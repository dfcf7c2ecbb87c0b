"""Fits, intervals, limits and significances from one readable likelihood spec."""

from likespec.analysis import Analysis, load
from likespec.problems import InferenceError, InputError
from likespec.results import Results

__all__ = ["Analysis", "InferenceError", "InputError", "Results", "load"]
