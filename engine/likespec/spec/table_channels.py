"""The channels that fit a model to the rows of a table: gaussian and binomial."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node
from likespec.expressions import functions as fn
from likespec.expressions.graph import ONE
from likespec.io.data.table import Table
from likespec.problems import suggest
from likespec.spec.columns import Columns
from likespec.spec.event_channels import channel_fields
from likespec.spec.generated import checked_column, headings, spelled
from likespec.spec.items import Attempts, Item, attempt_each, counted, require
from likespec.spec.matrices import check_positive_definite, dimensions, read_symmetric
from likespec.spec.scope import Scope
from likespec.spec.singularity import lost_directions, rounding
from likespec.spec.sources import check_rows, columns_behind, open_rows, per_row, require_rows
from likespec.spec.types import BinomialChannel, GaussianChannel, ScaledCovariance


class _Rows:
    """A channel's table, whose columns are numbers in `data` and symbols in `model`."""

    def __init__(self, channel: Item, outcome: str, others: list[Item], scope: Scope) -> None:
        self.is_blind = bool(channel["blind"].value)
        self.outcome = channel[outcome]
        self.data = self.model = scope
        self.size: int | None = None  # without a table, the first vector sets it
        source = channel["data"]
        if not source:
            if not self.is_blind and not self.outcome.is_list:
                raise channel.key_mistake(f"the channel '{channel.key}' has no 'data'")
            return
        for key in ("weight", "column", "counts", "name"):
            if source[key]:
                raise source[key].key_mistake(f"'{key}' has no meaning in a channel of kind '{channel['kind'].value}'")
        self.data = open_rows(source, scope.names, others if self.is_blind else [self.outcome, *others])
        columns = self.data.columns
        assert columns
        self.model = Scope(scope.names, columns=Columns(columns.table, columns.rows, symbolic=True))
        self.size = columns.size
        if not self.size:
            raise (source["where"] or source).mistake(f"the channel '{channel.key}' has no rows to fit")
        if self.is_blind:
            self._check_still_blind(columns, [source["where"], *others])

    def _check_still_blind(self, columns: Columns, others: list[Item]) -> None:
        hidden = set(columns_behind(self.outcome, columns.table, self.data.names))
        for item in others:
            shown = hidden.intersection(columns_behind(item, columns.table, self.data.names))
            if shown and shown == hidden:
                message = f"'{item.key}' uses the column '{min(shown)}', which 'blind' hides"
                raise item.mistake(message, "compute it from the model or from other columns")
            hidden -= shown

    def _fit_in(self, item: Item, size: int | None) -> None:
        self.size = self.size or size
        check_rows(item, size, self.size or 0)

    def expression(self, item: Item) -> Node:
        node = self.model.expression(item)
        self._fit_in(item, node.size)
        return node

    def numbers(self, item: Item) -> Floats:
        values = per_row(item, self.data)
        self._fit_in(item, len(values) if len(values) > 1 or item.is_list else None)
        return values

    def outcomes(self) -> Floats | None:
        return None if self.is_blind else self.numbers(self.outcome)

    def is_constant(self, node: Node) -> bool:
        return all(free.name in self.symbol_values for free in node.symbols)

    def spread(self, values: Any) -> Floats:
        return np.full(self.size or 1, values, dtype=float)

    def require(self, item: Item, values: Floats, valid: Any, rule: str, hint: str | None = None) -> None:
        require_rows(item, self.data, values, valid, rule, hint)

    @property
    def symbol_values(self) -> dict[str, Floats]:
        return self.model.columns.values if self.model.columns else {}


def build_gaussian(channel: Item, scope: Scope) -> GaussianChannel:
    scales = [part["scale"] for part in _parts(channel["covariance"])]
    rows = _Rows(channel, "measured", [channel["model"], channel["sigma"], *scales, *channel["column_errors"]], scope)
    with Attempts() as attempt:
        measured = attempt(rows.outcomes)
        model = attempt(rows.expression, channel["model"])
        errors = attempt(_errors, channel, rows, scope)
        loss = attempt(_loss, channel, scope)
        column_errors = attempt(_column_errors, channel, model, rows) if model else {}
    return GaussianChannel(
        **channel_fields(channel),
        **errors,
        **loss,
        size=rows.size or 1,
        columns=rows.symbol_values,
        measured=measured,
        model=model,
        method=channel["method"].value or "irls",
        column_errors=column_errors,
    )


def gaussian_with_table(channel: GaussianChannel, table: Table) -> GaussianChannel:
    uncertain = {
        name: checked_column(table, spelled(name, channel.column_names), channel.size) for name in channel.column_errors
    }
    measured = checked_column(table, headings(channel)[0], channel.size)
    return replace(channel, measured=measured, columns={**channel.columns, **uncertain})


def _errors(channel: Item, rows: _Rows, scope: Scope) -> dict[str, Any]:
    with Attempts() as attempt:
        sigma = attempt(rows.expression, channel["sigma"]) if channel["sigma"] else None
        parts = [attempt(_part, item, rows, scope) for item in _parts(channel["covariance"])]
    scaled = tuple(part for part in parts if not rows.is_constant(part.scale))
    covariance = _added([part for part in parts if part not in scaled], rows) if parts else None
    widths = rows.spread(rows.model.at_start(sigma) if sigma else 0)
    is_constant = not sigma or rows.is_constant(sigma)
    if sigma:
        may_be_zero = is_constant and covariance is not None
        rule = (
            "cannot be negative" if may_be_zero else "must be above 0" + " at the starting values" * (not is_constant)
        )
        rows.require(channel["sigma"], widths, (widths >= 0 if may_be_zero else widths > 0) & np.isfinite(widths), rule)
    lost = None
    if covariance is not None and is_constant and not scaled:
        is_as_written = len(parts) == 1 and parts[0].scale is ONE
        errors = (replace(part, matrix=rounding(part.matrix), scale=fn.absolute(part.scale)) for part in parts)
        lost = lost_directions(covariance, widths, None if is_as_written else _added(list(errors), rows))
    if covariance is not None and not lost:
        subject = "the covariance, with sigma² added," if sigma else "the covariance"
        subject += " at the starting values" * bool(scaled)
        whole = channel["covariance"]
        item = whole if len(parts) == 1 and parts[0].scale is ONE else Item(None, whole.place)  # no row stands there
        check_positive_definite(item, covariance + _added(scaled, rows) + np.diag(widths**2), subject)
    return {"sigma": sigma, "covariance": covariance, "scaled": scaled, "lost": lost}


def _parts(covariance: Item) -> list[Item]:
    """A matrix is a list too, but of rows."""
    entries = covariance if covariance.is_list else ()
    is_several = any(entry.is_mapping or (entry.is_list and len(entry.value) and entry[0].is_list) for entry in entries)
    return list(covariance) if is_several else [covariance] if covariance else []


def _part(item: Item, rows: _Rows, scope: Scope) -> ScaledCovariance:
    matrix = _covariance(item["matrix"] or item, rows, scope)
    scale = rows.expression(item["scale"]) if item["scale"] else ONE
    factors = rows.spread(rows.model.at_start(scale))
    rows.require(item["scale"], factors, np.isfinite(factors), "must be a finite number")
    return ScaledCovariance(matrix=matrix, scale=scale)


def _added(parts: Sequence[ScaledCovariance], rows: _Rows) -> Floats:
    """At the starting values."""
    total = np.zeros((rows.size or 1,) * 2)
    for part in parts:
        factors = rows.spread(rows.model.at_start(part.scale))
        total += part.matrix * np.outer(factors, factors)
    return total


def _covariance(item: Item, rows: _Rows, scope: Scope) -> Floats:
    """One that covers the whole table is cut down to the rows that `where` selects."""
    matrix, columns = read_symmetric(item, scope, "a covariance"), rows.data.columns
    if columns and columns.rows is not None and len(matrix) == len(columns.rows):
        return matrix[np.ix_(columns.rows, columns.rows)]
    rows.size = rows.size or len(matrix)
    if len(matrix) != rows.size:
        raise item.mistake(f"the covariance has {dimensions(matrix)}, but the data have {counted(rows.size, 'row')}")
    return matrix


def _loss(channel: Item, scope: Scope) -> dict[str, Any]:
    item = channel["loss"]
    loss = next(iter(item.value)) if item.is_mapping else item.value or "squared"
    if loss != "squared" and channel["covariance"]:
        hint = "write the correlated part as a nuisance in the model"
        raise item.mistake(f"the loss '{loss}' acts on each row alone, so it cannot take a covariance", hint)
    if not item[loss]["delta"]:
        return {"loss": loss}
    delta = scope.number(item[loss]["delta"], "'delta'")
    require(item[loss]["delta"], delta, delta > 0, "'delta' must be above 0")
    return {"loss": loss, "delta": delta}


def _column_errors(channel: Item, model: Node, rows: _Rows) -> dict[str, Floats]:
    section, columns = channel["column_errors"], rows.model.columns
    if section.value and not (channel["sigma"] or channel["covariance"]):
        raise section.key_mistake("'column_errors' needs errors on the measured values too", "give 'sigma'")
    used = sorted({free.name for free in model.symbols} & rows.symbol_values.keys())

    behind = columns_behind(channel["model"], columns.table, rows.data.names) if columns and section else []
    written = [columns.symbol_names.get(name) for name in behind] if columns else []

    def errors(item: Item) -> tuple[str, Floats]:
        name = columns and columns.symbol_names.get(item.read(columns.table.find, item.key))
        if not name or name not in written:
            raise item.key_mistake(f"the model uses no column '{item.key}'", suggest(item.key, used))
        values = rows.numbers(item)
        rows.require(item, values, values > 0, "must have errors above 0")
        return name, values

    found = attempt_each(errors, section)
    return {name: values for name, values in found if name in used}  # a factor of 0 may have dropped a column


def build_binomial(channel: Item, scope: Scope) -> BinomialChannel:
    rows = _Rows(channel, "passed", [channel["model"], channel["trials"]], scope)
    with Attempts() as attempt:
        passed = attempt(rows.outcomes)
        trials = attempt(rows.numbers, channel["trials"])
        model = attempt(rows.expression, channel["model"])
    trials = rows.spread(trials)
    is_count = (trials >= 0) & (trials == np.round(trials))
    rows.require(channel["trials"], trials, is_count, "must be a whole number of at least 0")
    if passed is not None:
        rows.require(channel["passed"], passed, passed >= 0, "cannot be negative")
        rows.require(channel["passed"], passed, passed <= trials, "cannot be above 'trials'")
    return BinomialChannel(
        **channel_fields(channel), columns=rows.symbol_values, passed=passed, trials=trials, model=model
    )


def binomial_with_table(channel: BinomialChannel, table: Table) -> BinomialChannel:
    return replace(channel, passed=checked_column(table, headings(channel)[0], len(channel.trials), 0, channel.trials))
