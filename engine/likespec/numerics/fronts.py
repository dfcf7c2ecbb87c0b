"""The order in which a sparse Cholesky factorisation eliminates parameters.

The Hessian is a sum of dense blocks, each among a clique of parameters. Eliminating a parameter joins its cliques into
one, and all that are then in no other clique go with it, as one front (Duff and Reid, ACM TOMS 9 (1983) 302).
Parameters in few cliques go first, so that those of one channel come before those of an analysis, and those of all
analyses last.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from likespec.arrays import Indices, Mask

_LEAST_FILLED = 0.9  # of the cells of a front that takes in an earlier one; a few zeros cost less than a front more


class Front(NamedTuple):
    """Parameters that are eliminated together, and the later ones that they are coupled to."""

    pivots: Indices
    rest: Indices
    is_diagonal: bool = False  # among its pivots


@dataclass(eq=False)
class _Clique:
    members: Indices  # that are not yet eliminated
    origins: list[int]  # the given cliques that it has joined
    children: list["_Pending"] = field(default_factory=list)  # the fronts that left it


@dataclass(eq=False)
class _Pending:
    front: Front
    filled: int  # how many of its cells are not zero by construction
    is_taken_in: bool = False


def fronts_of(cliques: Sequence[Indices], separable: Mask) -> list[Front]:
    """In their order. Among `separable` parameters the Hessian is diagonal, even within a clique."""
    counts = np.bincount(np.concatenate([np.empty(0, int), *cliques]), minlength=len(separable))
    is_lone = separable & (counts == 1)
    fronts = [Front(np.flatnonzero(counts == 0), np.empty(0, int), True)]
    fronts += [Front(clique[is_lone[clique]], clique[~is_lone[clique]], True) for clique in cliques]
    pending: list[_Pending] = []
    for clique, pivots in _eliminations([front.rest for front in fronts[1:]], len(separable)):
        filled = _cells(len(pivots), len(clique.members))
        for child in sorted(clique.children, key=lambda child: -len(child.front.rest)):
            joined = np.concatenate([child.front.pivots, pivots])
            if filled + child.filled >= _LEAST_FILLED * _cells(len(joined), len(clique.members)):
                pivots, filled, child.is_taken_in = joined, filled + child.filled, True
        clique.children = [_Pending(Front(np.sort(pivots), clique.members), filled)]
        pending += clique.children
    fronts += [some.front for some in pending if not some.is_taken_in]
    return [front for front in fronts if len(front.pivots)]


def _cells(pivots: int, rest: int) -> int:
    return pivots * (pivots + 1) // 2 + pivots * rest


def neighbourly_order(cliques: Sequence[Indices], size: int) -> list[int]:
    """An order of the cliques in which those that share rare parameters stand together."""
    last = {clique.origins[0]: clique.origins for clique, _ in _eliminations(cliques, size)}
    largest_first = sorted(last.values(), key=len, reverse=True)
    return list(dict.fromkeys([*(origin for origins in largest_first for origin in origins), *range(len(cliques))]))


def _eliminations(cliques: Sequence[Indices], size: int) -> Iterator[tuple[_Clique, Indices]]:
    """Each clique that is left by joining those of a parameter, with the parameters that it has lost."""
    members = np.concatenate([np.empty(0, int), *cliques])
    owners = np.repeat(np.arange(len(cliques)), [len(clique) for clique in cliques])[np.argsort(members, kind="stable")]
    counts = np.bincount(members, minlength=size)
    starts = np.concatenate([[0], np.cumsum(counts)])
    current = [_Clique(clique, [origin]) for origin, clique in enumerate(cliques)]
    for parameter in np.argsort(counts, kind="stable").tolist():
        if not counts[parameter]:
            continue
        parts = list(dict.fromkeys(current[origin] for origin in owners[starts[parameter] : starts[parameter + 1]]))
        union, repeats = np.unique(np.concatenate([part.members for part in parts]), return_counts=True)
        counts[union] -= repeats - 1
        pivots = union[counts[union] == 1]
        counts[pivots] = 0
        origins = [origin for part in parts for origin in part.origins]
        joined = _Clique(union[counts[union] > 0], origins, [child for part in parts for child in part.children])
        for origin in origins:
            current[origin] = joined
        yield joined, pivots
