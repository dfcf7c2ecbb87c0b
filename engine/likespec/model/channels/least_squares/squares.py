"""Half a sum of squared residuals, with its derivatives."""

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, take
from likespec.expressions.integrals import lower_integrals
from likespec.model.fields.formulas import Derivatives
from likespec.model.parameters import Columns
from likespec.model.term import Order

_CHUNK = 8192  # rows whose arrays stay in the cache together
_FEW_ROWS = 10  # of M; for fewer, dot products beat a matrix product


class Squares:
    """The common case, made fast: one point, independent rows, and parameters that all rows share.

    The weighted derivatives and residuals are the rows of one matrix M, and MMᵀ holds JᵀJ, Jᵀr and rᵀr.
    """

    def __init__(self, model: Node, size: int, columns: Columns) -> None:
        inputs = sorted(model.symbols, key=columns.of_symbol)
        self._positions = [int(columns.table.positions(free)) for free in inputs]
        spans = [slice(start, min(start + _CHUNK, size)) for start in range(0, size, _CHUNK)]
        parts = [take(model, rows) for rows in spans] if size > _CHUNK else [model]
        self._spans, self._chunks = spans, [Derivatives(lower_integrals([part]), inputs) for part in parts]

    def sums(self, point: Floats, measured: Floats, weights: Floats, order: Order) -> Floats:
        """The matrix [[H, g], [gᵀ, rᵀr]], where g and H belong to rᵀr/2. At the VALUE order it is only rᵀr."""
        values, derivatives = [point[position] for position in self._positions], order.derivatives
        height = len(values) + 1 if derivatives else 1
        total, buffer = np.zeros((height, height)), np.zeros((height, self._spans[0].stop))
        for rows, chunk in zip(self._spans, self._chunks, strict=True):
            matrix, results = buffer[:, : rows.stop - rows.start], chunk.run(values, derivatives)
            np.subtract(results[0], measured[rows], out=matrix[-1])
            if derivatives:
                if len(chunk.first) < len(values):
                    matrix[:-1] = 0
                for (_, i, _), slope in zip(chunk.first, results[1:], strict=False):
                    matrix[i] = slope
            matrix *= weights[rows]
            total += np.vecdot(matrix[:, None], matrix) if height < _FEW_ROWS else matrix @ matrix.T
            if derivatives == 2:
                slopes = matrix[-1] * weights[rows]
                for (_, i, j, _), second in zip(chunk.second, results[1 + len(chunk.first) :], strict=True):
                    total[i, j] += slopes @ second if np.shape(second) == slopes.shape else (slopes * second).sum()
                    total[j, i] = total[i, j]
        return total
