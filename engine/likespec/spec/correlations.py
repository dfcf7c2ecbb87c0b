"""Statements about correlated nuisances, merged into disjoint blocks."""

from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.problems import listed
from likespec.spec.constraints import NormalConstraint
from likespec.spec.items import AlreadyReported, Attempts, Item, attempt_each, counted, require
from likespec.spec.matrices import check_positive_definite, dimensions, read_symmetric
from likespec.spec.parameters import entry_hint, find_entry
from likespec.spec.scope import Scope
from likespec.spec.selections import is_selection, selected
from likespec.spec.types import Correlation

_ROUNDING = 1e-9  # coefficients that were computed differ by less, and mistyped ones by more


class Statement(NamedTuple):
    item: Item
    entries: list[str]
    matrix: Floats


def build_correlations(section: Item, covariances: list[Statement], scope: Scope) -> tuple[Correlation, ...]:
    with Attempts() as attempt:
        statements = covariances + [attempt(_statement, item, scope) for item in section]
        blocks = [attempt(_merged, group, scope) for group in _overlapping([s for s in statements if s])]
    return tuple(block for block in blocks if np.count_nonzero(block.matrix) > len(block.entries))


def _statement(item: Item, scope: Scope) -> Statement:
    between = item.intact()["between"]
    entries = [entry for group in attempt_each(_normal_entries, between.each(), scope) for entry in group]
    if len(set(entries)) < max(len(entries), 2):
        raise between.mistake("'between' needs at least two nuisances, each named once")
    if item["matrix"]:
        matrix = read_symmetric(item["matrix"], scope, "a correlation matrix")
        if len(matrix) != len(entries):
            message = f"the matrix has {dimensions(matrix)}, but 'between' names {counted(len(entries), 'nuisance')}"
            raise item["matrix"].mistake(message)
        rule, hint = "a correlation matrix has 1 on its diagonal", "the widths belong in each nuisance's 'sigma'"
        require(item["matrix"], np.diag(matrix), np.abs(np.diag(matrix) - 1) < _ROUNDING, rule, hint)
        return Statement(item, entries, matrix)
    rho = scope.number(item["rho"], "a correlation")
    advice = "fully correlated nuisances are one nuisance, used in both places" if abs(rho) == 1 else None
    require(item["rho"], rho, abs(rho) < 1, "'rho' must lie between -1 and 1", advice)
    return Statement(item, entries, np.where(np.eye(len(entries), dtype=bool), 1.0, rho))


def _normal_entries(item: Item, scope: Scope) -> list[str]:
    parameters = scope.names.parameters
    names = selected(item.value, parameters, item.mistake) if is_selection(item.value, parameters) else [item.value]
    return [entry for name in names for entry in _entries_of(name, item, scope)]


def _entries_of(name: str, item: Item, scope: Scope) -> list[str]:
    parameters = scope.names.parameters
    if scope.names.is_broken(name):
        raise AlreadyReported
    found = find_entry(name, parameters)
    if found is None:
        raise item.mistake(f"unknown nuisance '{name}'", entry_hint(name, parameters))
    parameter, index = found
    if not isinstance(parameter.constraint, NormalConstraint):
        raise item.mistake(f"'{name}' has no normal constraint term, so it cannot be correlated")
    return parameter.entry_names if index is None else [name]


def _overlapping(statements: list[Statement]) -> list[list[Statement]]:
    """The statements in groups that share no entry, in the order in which they are written."""
    leader = list(range(len(statements)))

    def root(i: int) -> int:
        while leader[i] != i:
            leader[i] = leader[leader[i]]
            i = leader[i]
        return i

    first: dict[str, int] = {}
    for i, statement in enumerate(statements):
        for entry in statement.entries:
            leader[root(i)] = root(first.setdefault(entry, i))
    groups: dict[int, list[Statement]] = {}
    for i, statement in enumerate(statements):
        groups.setdefault(root(i), []).append(statement)
    return list(groups.values())


def _merged(statements: list[Statement], scope: Scope) -> Correlation:
    entries = list(dict.fromkeys(entry for statement in statements for entry in statement.entries))
    position = {entry: i for i, entry in enumerate(entries)}
    matrix = np.full((len(entries), len(entries)), np.nan)
    for item, names, stated in statements:
        _check_symmetric_constraints(item, names, scope)
        rows = [position[entry] for entry in names]
        before = matrix[np.ix_(rows, rows)]
        for i, j in np.argwhere(np.abs(before - stated) > _ROUNDING)[:1]:
            subject = f"the correlation of '{names[i]}' and '{names[j]}'"
            raise item.mistake(f"{subject} is {stated[i, j]:.10g} here, but was given as {before[i, j]:.10g} before")
        matrix[np.ix_(rows, rows)] = stated
    matrix = np.nan_to_num(matrix)
    np.fill_diagonal(matrix, 1)
    check_positive_definite(statements[-1].item, matrix, f"the correlation matrix of {listed(entries)}")
    return Correlation(entries=tuple(entries), matrix=matrix)


def _check_symmetric_constraints(item: Item, entries: list[str], scope: Scope) -> None:
    for entry in entries:
        found = find_entry(entry, scope.names.parameters)
        constraint = found[0].constraint if found else None
        if isinstance(constraint, NormalConstraint) and constraint.sigma_above is not None:
            raise item.mistake(f"'{entry}' has a 'sigma_above', so it cannot be correlated")
