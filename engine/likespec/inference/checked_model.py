"""A spec whose model has passed its checks, with its likelihoods."""

from likespec.expressions.interpolation import watching_ends
from likespec.model.build import build_likelihood
from likespec.model.checks import check_model, check_tables
from likespec.model.likelihood import Likelihood
from likespec.spec.types import Spec


class CheckedModel:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._likelihoods: dict[tuple[str, ...] | None, Likelihood] = {}
        with watching_ends() as misses:
            check_tables(spec, self.likelihood(), misses)
        check_model(spec, self.likelihood())

    def likelihood(self, channels: tuple[str, ...] | None = None) -> Likelihood:
        if channels not in self._likelihoods:
            self._likelihoods[channels] = build_likelihood(self.spec, channels)
        return self._likelihoods[channels]
