"""What the uncertainty of sWeights adds to a sandwich (Langenbruch, EPJC 82 (2022) 393).

The earlier fit's parameters θ, the yields N, the matrix W and this fit's score U = Σ_e w_e s_e solve a stack of
equations, each a sum over events. The stack is triangular, so the earlier ones can be solved for the change of U that
one event e of the earlier fit makes:

    u_e = w_e s_e − w_ec Σ_y w_ey B_y + (∂U/∂N) w_e + (dU/dθ) ψ_e,     B_y = Σ_e s_e q_ey,

through its own score, W, N and θ. Here c is the component, and ψ_e the event's influence on θ. The variance of U is
Σ_e u_e u_eᵀ, plus what reaches θ from other data. The channels' own terms give the square of the first part.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from likespec.arrays import Floats
from likespec.model.parameters import ParameterTable
from likespec.model.sweights import log_rates, slopes
from likespec.model.term import Evaluation, Order, Term, TermData
from likespec.numerics.cells import block
from likespec.problems import InferenceError, listed
from likespec.spec.earlier_records import Observations, SWeights, Weighting
from likespec.spec.shared_data import hold_same_data, observations
from likespec.spec.types import Channel


@dataclass(frozen=True, eq=False)
class NoData(TermData):
    pass


class WeightErrors(Term[NoData]):
    """It adds nothing to −ln L."""

    def __init__(self, channels: Sequence[Channel], terms: Sequence[Term], table: ParameterTable) -> None:
        self.observed, self.parameters, self._table = NoData(), np.empty(0, dtype=int), table
        members = {name: member for term in terms for member in term.members() for name in member.channels}
        self._parts = [(c, c.weighting, members[c.name]) for c in channels if c.weighting]
        for channel, weighting, _ in self._parts:
            note = f"channel '{channel.name}' has {weighting.words}, whose own uncertainty is in the errors"
            self.notes += (note, *weighting.notes)
        self._others = [channel for channel in channels if not channel.weighting]
        self.not_a_likelihood = f"the events of {listed(channel.name for channel, *_ in self._parts)} have sWeights"

    def add(self, theta: Floats, data: NoData, total: Evaluation) -> None:
        pass

    def constant(self, point: Floats, data: NoData) -> Floats:
        return np.zeros(1)

    def asimov(self, point: Floats) -> NoReturn:
        raise InferenceError(f"there are no Asimov data, since {self.not_a_likelihood}, which only a fit can give")

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> NoReturn:
        raise InferenceError(f"no data can be drawn, since {self.not_a_likelihood}, which only a fit can give")

    def add_score_variance(self, theta: Floats, data: NoData, total: Evaluation) -> None:
        self._check_apart()
        (point,), table = theta, self._table
        curvature = Evaluation(theta, Order.GAUSS_NEWTON)
        for term in dict.fromkeys(term for *_, term in self._parts):
            term.add_score_variance(theta, term.observed, curvature)
        entries = np.flatnonzero(~table.fixed & (table.lower < point) & (point < table.upper))
        information = np.diag(curvature.hessian.among(entries)[0])
        entries, errors = entries[information > 0], information[information > 0] ** -0.5
        fits: dict[str, dict[str, list[tuple[Weighting, Floats]]]] = {}
        for channel, weighting, term in self._parts:
            scores = slopes(log_rates(channel, term, table), point, entries, errors, table).T
            if not np.isfinite(scores[weighting.slots]).all():
                raise InferenceError(f"channel '{channel.name}' is not defined all around the best fit")
            samples = fits.setdefault(weighting.sweights.fit, {})
            # A bin that expects nothing has no slope, and no events either.
            samples.setdefault(weighting.sweights.channel, []).append((weighting, np.nan_to_num(scores)))
        extra = sum(_variance_from_fit([_Sample(users) for users in samples.values()]) for samples in fits.values())
        total.hessian.add(block(entries, entries), np.asarray(extra)[None])

    def _check_apart(self) -> None:
        """A channel without sWeights counts as independent of them."""
        for (channel, weighting, _), other in itertools.product(self._parts, self._others):
            if hold_same_data(Observations(channel="", values=(), rows=weighting.sweights.rows), observations(other)):
                raise InferenceError(
                    f"channel '{other.name}' holds events from which the sWeights of '{channel.name}' were made, so "
                    "they would count twice; leave one of the two out"
                )


class _Sample:
    """The events of one channel of the earlier fit, with the channels here that use their weights.

    Scores are (slots, parameters), where a slot is a bin or an event. `factors @ responses` is the part of u_e that
    passes through W and N, and `response` is dU/dθ as (θ, parameters).
    """

    def __init__(self, users: Sequence[tuple[Weighting, Floats]]) -> None:
        from scipy import sparse

        self.source = source = users[0][0].sweights
        weights, shares = source.weights, source.shares
        factors, responses, own = [], [], []
        self.response = np.zeros((len(source.covariance), users[0][1].shape[1]))
        for weighting, scores in users:
            spots, shape = (weighting.events, weighting.slots), (len(weights), len(scores))
            membership = sparse.csr_array((np.ones(len(weighting.events)), spots), shape=shape)
            weight = weights[:, weighting.component]
            score = _Score(source, weighting.component, membership, scores)
            own.append(sparse.diags_array(weight) @ membership)
            factors += [-weight[:, None] * weights, weights]
            responses += [score.by_shares, np.array([score.change(-shares * share[:, None]) for share in shares.T])]
            for entry, moved in zip(source.entries, source.share_slopes, strict=True):
                self.response[entry] += score.change(moved)
        self.own, self.scores = sparse.hstack(own, format="csr"), np.vstack([scores for _, scores in users])
        self.factors, self.responses = np.hstack([*factors, source.scores]), np.vstack(responses)

    def variance(self, pulled: Floats) -> Floats:
        """Σ_e u_e u_eᵀ, less the channels' own Σ w² s sᵀ and less what the fit's covariance holds for these events.

        `pulled` is the change of U for each unit of the earlier fit's score, as (θ, parameters).
        """
        pulled = pulled[self.source.entries]
        responses = np.vstack([self.responses, pulled])
        overlap = (self.own.T @ self.own).tocsr()  # of two channels that hold the same event
        overlap.setdiag(0)
        mixed = self.scores.T @ (self.own.T @ self.factors) @ responses
        indirect = responses.T @ (self.factors.T @ self.factors) @ responses
        counted = pulled.T @ self.source.information @ pulled
        return self.scores.T @ (overlap @ self.scores) + mixed + mixed.T + indirect - counted


class _Score:
    """One channel's U as a function of the shares. `membership` is 1 where an event lies in a slot."""

    def __init__(self, source: SWeights, component: int, membership: Any, scores: Floats) -> None:
        self._shares, self._inverse = source.shares, source.weights.T @ source.weights
        self._row, self._membership, self._scores = self._inverse[component], membership, scores
        self.by_shares: Floats = (membership.T @ source.shares).T @ scores  # B

    def change(self, moved: Floats) -> Floats:
        """dU for a change dq of (events, components): dw = W⁻¹ (dq − dW w), with dW = Σ (dq qᵀ + q dqᵀ)."""
        half = moved.T @ self._shares
        direct = (self._membership.T @ (moved @ self._row)) @ self._scores
        return direct - self._row @ (half + half.T) @ self._inverse @ self.by_shares


def _variance_from_fit(samples: Sequence[_Sample]) -> Floats:
    response = np.sum([sample.response for sample in samples], axis=0)
    pulled = samples[0].source.covariance @ response
    return response.T @ pulled + sum(sample.variance(pulled) for sample in samples)
