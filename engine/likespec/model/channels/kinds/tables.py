"""Gaussian and binomial channels, which fit a model to the rows of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from likespec.expressions import Node
from likespec.model.channels.binomial import Binomial
from likespec.model.channels.kinds.base import ChannelKind, Fact, TermBuilder
from likespec.model.channels.least_squares.column_errors import ColumnErrors
from likespec.model.channels.least_squares.fitted_covariance import FittedCovariance
from likespec.model.channels.least_squares.fitted_sigma import FittedSigma
from likespec.model.channels.least_squares.ordinary import OrdinaryLeastSquares
from likespec.model.channels.least_squares.robust import AbsoluteLoss, RobustLoss
from likespec.model.channels.least_squares.singular import SingularCovariance
from likespec.model.channels.least_squares.weighted import LeastSquares, has_free_sigma
from likespec.model.channels.rows import RowTerm
from likespec.model.parameters import ParameterTable
from likespec.model.pictures import Points, Viewpoint, table_picture
from likespec.model.term import Term, TermData
from likespec.problems import mistake
from likespec.spec.items import counted
from likespec.spec.records import Phrase, Statement
from likespec.spec.types import BinomialChannel, GaussianChannel, TableChannel

_LOSSES = {
    "absolute": "|z|",
    "huber": "z²/2 if |z| ≤ δ,  else δ (|z| − δ/2)",
    "pseudo_huber": "δ² ((1 + z²/δ²)^{1/2} − 1)",
}


def _gaussian(channels: Sequence[GaussianChannel], table: ParameterTable) -> list[Term]:
    return [_gaussian_term(channel, table) for channel in channels]


def _gaussian_term(channel: GaussianChannel, table: ParameterTable) -> Term:
    keeps_log_sigma = channel.method == "likelihood" and has_free_sigma(channel, table)
    _refuse_conflicts(channel, keeps_log_sigma)
    if channel.loss != "squared":
        return (AbsoluteLoss if channel.loss == "absolute" else RobustLoss)(channel, table)
    if channel.sigma is None and channel.covariance is None:
        return OrdinaryLeastSquares(channel, table)
    if channel.column_errors:
        return ColumnErrors(channel, table)
    if channel.lost:
        return SingularCovariance(channel, table)
    if not keeps_log_sigma:
        return LeastSquares(channel, table)
    return (FittedCovariance if channel.scaled else FittedSigma)(channel, table)


def _refuse_conflicts(channel: GaussianChannel, keeps_log_sigma: bool) -> None:
    is_robust, has_column_errors = channel.loss != "squared", bool(channel.column_errors)
    loss, method = f"the loss '{channel.loss}'", "'method: likelihood'"
    picks_rows = any(
        free.name in channel.column_errors and free.entries != range(channel.size) for free in channel.model.symbols
    )
    has_no_errors = channel.sigma is None and channel.covariance is None
    as_nuisance = "write the correlated part as a nuisance in the model"
    for applies, both, hint in (
        (is_robust and keeps_log_sigma, f"{loss} and {method}", "a robust loss is no likelihood"),
        (is_robust and has_column_errors, f"{loss} and 'column_errors'", "add slope × error to 'sigma' in quadrature"),
        (has_column_errors and keeps_log_sigma, f"'column_errors' and {method}", "profiling true values biases σ"),
        (has_column_errors and channel.covariance is not None, "'column_errors' and a covariance", as_nuisance),
        (picks_rows, "errors on a column and an index into it", "each row must depend on its own true value alone"),
        (channel.blind and has_no_errors, "'blind' and no errors", "Asimov data need 'sigma'"),
    ):
        if applies:
            raise mistake(channel.place, f"the channel '{channel.name}' cannot have both {both}", hint)


def _binomial(channels: Sequence[BinomialChannel], table: ParameterTable) -> list[Term]:
    return [Binomial(channel, table) for channel in channels]


class _Rows(ChannelKind):
    channel: TableChannel
    entry = "row"

    def expressions(self) -> dict[str, Node | None]:
        return {"model": self.channel.model, "sigma": self.channel.sigma}

    def _points(self, view: Viewpoint, term: Term, data: TermData) -> Points:
        return table_picture(self.channel, cast(RowTerm, term), data, view)

    def sample(self) -> None:
        return None

    def export_form(self) -> None:
        return None


class GaussianKind(_Rows):
    channel: GaussianChannel
    data_fields = ("measured",)

    def expressions(self) -> dict[str, Node | None]:
        return super().expressions() | {f"covariance scale {k}": p.scale for k, p in enumerate(self.channel.scaled, 1)}

    def builder(self) -> TermBuilder:
        return _gaussian

    def statement(self, table: ParameterTable) -> Statement:
        channel = self.channel
        rows = " for the rows i, with the measured values y and the model f"
        is_reweighted = channel.method == "irls" and has_free_sigma(channel, table)
        if is_reweighted:
            held = "C" if channel.scaled else "σ"
            rows += f"; {held} is held in each fit and then updated until it settles (IRLS)"
            rows += ", so its own slope plays no part"
        if channel.loss != "squared":
            residual = "y_i − f_i" if channel.sigma is None else "(y_i − f_i)/σ_i"
            words = f"the robust loss '{channel.loss}', which is no likelihood,{rows}"
            return Statement(words, f"Σ_i ρ({residual}),  ρ(z) = {_LOSSES[channel.loss]}")
        if channel.sigma is None and channel.covariance is None:
            words = f"ordinary least squares, with one unknown σ profiled out,{rows}"
            return Statement(words, "(N/2) ln(Σ_i (y_i − f_i)²/N) + constant")
        if channel.column_errors:
            return Statement(
                f"least squares{rows}; the true values u of the columns x with errors s are profiled",
                "½ Σ_i min_u [(y_i − f_i(u))²/σ_i² + Σ_k (u_k − x_ik)²/s_ik²] + constant",
            )
        if channel.covariance is None:
            norm = "" if is_reweighted else " + ln(2π σ_i²)"
            return Statement(f"a normal term{rows}", f"½ Σ_i [(y_i − f_i)²/σ_i²{norm}]")
        norm, total = "" if is_reweighted else " + ½ ln det(2π C)", "" if channel.sigma is None else " + diag(σ²)"
        total += " + Σ_k diag(s_k) M_k diag(s_k)" * bool(channel.scaled)
        formula = f"½ (y − f)ᵀ C⁻¹ (y − f){norm},  C = covariance{total}"
        if channel.lost:
            words = f"a correlated normal term{rows}; C is singular, of rank {channel.size - len(channel.lost.vectors)}"
            return Statement(f"{words}, and C⁻¹ and det C leave out its lost directions", formula)
        return Statement(f"a correlated normal term{rows}", formula)

    def layout(self) -> Iterator[Fact]:
        channel = self.channel
        yield "model f", channel.model
        yield "σ", channel.sigma
        yield "covariance", None if channel.covariance is None else ("{}", channel.covariance)
        for number, part in enumerate(channel.scaled, 1):
            yield from ((f"matrix M{number}", ("{}", part.matrix)), (f"scale s{number}", part.scale))
        yield "δ", channel.delta if "huber" in channel.loss else None
        yield from ((f"errors of {name}", ("{:span}", errors)) for name, errors in channel.column_errors.items())
        yield "columns", ", ".join(channel.columns) or None

    def data_summary(self) -> Phrase:
        return (counted(self.channel.size, "row"),)

    def pictures(self, view: Viewpoint, term: Term, data: TermData) -> list[Points]:
        remark = " The errors are correlated, and each pull is that of its row given the rows before it."
        if self.channel.lost:
            remark += " The covariance is singular, so a row that follows from the others has none."
        return [replace(self._points(view, term, data), remark="" if self.channel.covariance is None else remark)]


class BinomialKind(_Rows):
    channel: BinomialChannel
    data_fields = ("passed",)

    def builder(self) -> TermBuilder:
        return _binomial

    def statement(self, table: ParameterTable) -> Statement:
        words = "a binomial term for each row i, in which k of n trials passed and the model gives the probability f"
        return Statement(words, "−Σ_i [k_i ln f_i + (n_i − k_i) ln(1 − f_i) + ln binomial(n_i, k_i)]")

    def layout(self) -> list[Fact]:
        return [("model f", self.channel.model), ("columns", ", ".join(self.channel.columns) or None)]

    def data_summary(self) -> Phrase:
        passed, trials = self.channel.passed, self.channel.trials
        assert passed is not None
        return "{}: {} of {} trials passed", counted(len(trials), "row"), passed.sum(), trials.sum()

    def pictures(self, view: Viewpoint, term: Term, data: TermData) -> list[Points]:
        remark = " Error bars are Clopper-Pearson intervals."
        return [replace(self._points(view, term, data), is_fraction=True, remark=remark)]
