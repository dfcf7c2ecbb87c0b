"""Which term a gaussian channel becomes."""

from likespec.model.channels.least_squares.column_errors import ColumnErrors
from likespec.model.channels.least_squares.fitted_sigma import FittedSigma
from likespec.model.channels.least_squares.ordinary import OrdinaryLeastSquares
from likespec.model.channels.least_squares.robust import AbsoluteLoss, RobustLoss
from likespec.model.channels.least_squares.singular import SingularCovariance
from likespec.model.channels.least_squares.weighted import LeastSquares, has_free_sigma
from likespec.model.parameters import ParameterTable
from likespec.model.term import Term
from likespec.problems import mistake
from likespec.spec.types import GaussianChannel


def gaussian_term(channel: GaussianChannel, table: ParameterTable, is_alone: bool) -> Term:
    """`is_alone` says that the likelihood has no other term."""
    keeps_log_sigma = channel.method == "likelihood" and has_free_sigma(channel, table)
    _refuse_conflicts(channel, keeps_log_sigma)
    if channel.loss != "squared":
        return (AbsoluteLoss if channel.loss == "absolute" else RobustLoss)(channel, table, is_alone)
    if channel.sigma is None and channel.covariance is None:
        return OrdinaryLeastSquares(channel, table)
    if channel.column_errors:
        return ColumnErrors(channel, table)
    if channel.lost:
        return SingularCovariance(channel, table)
    return (FittedSigma if keeps_log_sigma else LeastSquares)(channel, table)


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
