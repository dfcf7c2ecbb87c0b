"""A spec whose model has passed its checks, with its likelihoods."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from likespec.expressions.interpolation import watching_ends
from likespec.model.build import build_likelihood
from likespec.model.checks import check_model, check_tables
from likespec.model.likelihood import Likelihood
from likespec.spec.types import Inference, Spec
from likespec.stats.blinding import with_stand_ins
from likespec.workers.threads import one_blas_thread

if TYPE_CHECKING:
    from likespec.stats.sampling.densities import Prior


class CheckedModel:
    @one_blas_thread()
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._likelihoods: dict[tuple[str, ...] | None, Likelihood] = {}
        with watching_ends() as misses:
            check_tables(spec, self._as_written, misses)
        check_model(spec, self._as_written)
        if not any(channel.hides_data for channel in spec.channels.values()):
            self._likelihoods[None] = self._as_written
        self.whole = self._as_written  # with the validation channels, and without a fit for blind ones
        if any(channel.validation for channel in spec.channels.values()):
            self.whole = build_likelihood(spec, with_validation=True)
        for inference in spec.inferences.values():
            if inference.is_bayesian:
                self.loose_priors(inference)

    def loose_priors(self, inference: Inference) -> Mapping[int, "Prior"]:
        """Of the entries without a constraint term that a Bayesian inference varies. Their mistakes are raised."""
        from likespec.inference.bayesian import loose_priors

        return loose_priors(self.spec, inference, self.likelihood_of(inference))

    def likelihood_of(self, inference: Inference) -> Likelihood:
        """Without a fit for the stand-in data of blind channels."""
        channels = inference.options.get("channels")
        return build_likelihood(self.spec, channels) if channels else self._as_written

    @cached_property
    def _as_written(self) -> Likelihood:
        return build_likelihood(self.spec)

    @cached_property
    def with_stand_ins(self) -> Spec:
        """What inferences work on. If data are hidden this takes a fit, which may raise InferenceError."""
        return with_stand_ins(self.spec)

    def likelihood(self, channels: tuple[str, ...] | None = None) -> Likelihood:
        if channels not in self._likelihoods:
            self._likelihoods[channels] = build_likelihood(self.with_stand_ins, channels)
        return self._likelihoods[channels]
