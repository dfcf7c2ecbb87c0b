"""Python functions in a graph. They are given through the API alone, and differentiated numerically."""

import hashlib
import inspect
import itertools
import math
import pickle
import secrets
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions.calls import Call
from likespec.expressions.graph import Node, Operand
from likespec.problems import InferenceError, Place, mistake
from likespec.workers.digest import made_from

_STENCIL = np.arange(-2, 3)
_FIRST_STEP = 0.01  # of an argument, or of 1 if that is larger
_SHRINKING, _MOST_SHRINKINGS = 4, 16
_SHRINKINGS_FOR_UNITS = 4  # an argument that is still smaller than its step then sets the scale itself
_CUBIC_SHARE = 1e-4  # of the change across a stencil; the rules of fourth order then err by about its square
_ROUNDING = 1e-14
_AS_ALONE = 1e-4  # a solver that shares its steps among the entries may differ by its tolerance
_DROWNED = 1e-8  # a value and slope so much smaller than the bend across a stencil are lost in its rounding
# The weights on the stencil that give h^n f⁽ⁿ⁾.
_WEIGHTS = np.linalg.inv(np.vander(_STENCIL, increasing=True)) * [[math.factorial(n)] for n in range(len(_STENCIL))]


class PythonFunction:
    """A function of numbers. It is given whole arrays if it takes them, and else one number at a time."""

    def __init__(self, name: str, function: Callable[..., Any], token: str | None = None) -> None:
        self.name, self.function = name, function
        self.token = token or secrets.token_hex(16)  # code may change unseen, so no earlier work is resumed
        self._takes_arrays, self._is_checked = True, False
        made_from(self, self.token)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        try:
            return _unpacked, (self.name, cloudpickle.dumps(self.function), self.token)
        except (pickle.PicklingError, TypeError) as error:
            raise InferenceError(f"the function '{self.name}' cannot be sent to other processes: {error}") from None

    def __call__(self, *arguments: Node) -> Node:
        return _Derivative(self, ())(*arguments)

    def argument_counts(self) -> tuple[int, float]:
        """The least and the most that it takes."""
        if isinstance(self.function, np.ufunc):
            return self.function.nin, self.function.nin
        try:
            parameters = inspect.signature(self.function).parameters.values()
        except (TypeError, ValueError):
            return 1, math.inf
        positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        is_open = any(p.kind is p.VAR_POSITIONAL for p in parameters)
        return sum(p.default is p.empty for p in positional), math.inf if is_open else len(positional)

    def origin(self) -> str:
        """Its name in Python, with a digest of its source if that can be found."""
        named = self.function if hasattr(self.function, "__qualname__") else type(self.function)
        words = f"{getattr(named, '__module__', None) or type(self.function).__module__}.{named.__qualname__}"
        with suppress(OSError, TypeError):
            words += f" sha256:{hashlib.sha256(inspect.getsource(named).encode()).hexdigest()}"
        return words

    def values(self, *arguments: Any) -> Any:
        arrays = np.broadcast_arrays(*arguments)
        flat = [np.array(array, dtype=float).ravel() for array in arrays]  # copies, which it may overwrite
        result = None
        if self._takes_arrays and flat[0].size > 1:
            with suppress(TypeError, ValueError, ArithmeticError):
                result = self._checked(self.function(*flat), flat[0].size)
            self._takes_arrays = result is not None
            if result is not None and not self._is_checked:
                self._check_entrywise([np.ravel(array) for array in arrays], result)
        if result is None:
            result = np.array([self._of_numbers(*numbers) for numbers in zip(*(a.flat for a in arrays), strict=True)])
        return result.reshape(arrays[0].shape)[()]

    def _check_entrywise(self, columns: list[Floats], result: Floats) -> None:
        """Arrays are cut and joined as is convenient, so a sum or a grid over one of them would mean nothing."""
        ends = result.ravel()[[0, -1]]
        alone = [self._of_numbers(*(np.float64(column[end]) for column in columns)) for end in (0, -1)]
        if not np.allclose(alone, ends, rtol=_AS_ALONE, atol=_AS_ALONE * np.nanmax([0, *np.abs(ends)]), equal_nan=True):
            cause = f"it gives {ends} for two entries of an array, but {np.array(alone)} for each alone"
            raise mistake(Place("functions"), f"'{self.name}' must act on each entry by itself: {cause}")
        self._is_checked = True

    def _of_numbers(self, *numbers: Any) -> float:
        try:
            try:
                returned = self.function(*numbers)
            except (TypeError, IndexError):  # it takes nothing but arrays
                returned = self.function(*(np.array([number]) for number in numbers))
        except (ValueError, ArithmeticError):  # outside its domain
            return math.nan
        if (result := self._checked(returned, 1)) is None:
            raise mistake(Place("functions"), f"'{self.name}' must return one real number, not {returned!r:.80}")
        return float(result.flat[0])

    @staticmethod
    def _checked(returned: Any, size: int) -> Floats | None:
        result = np.asarray(returned)
        return result.astype(float) if result.size == size and result.dtype.kind in "fiub" else None


def _unpacked(name: str, packed: bytes, token: str) -> PythonFunction:
    return PythonFunction(name, pickle.loads(packed), token)


class _Derivative(Call):
    """By the arguments at the positions `by`. After the function's arguments come the steps along those."""

    def __init__(self, source: PythonFunction, by: tuple[int, ...]) -> None:
        super().__init__(source.name, (source.token, by), self._values, self._slopes)
        self._source, self._by, self._orders = source, by, Counter(by)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Derivative, (self._source, self._by)

    @property
    def meaning(self) -> Hashable:
        return id(self._source.function)

    def _slopes(self, result: Node, *nodes: Node) -> list[Operand]:
        arguments = nodes[: len(nodes) - len(self._orders)]

        def slope(position: int) -> Operand:
            if not arguments[position].symbols:
                return 0
            by = tuple(sorted((*self._by, position)))
            return _Derivative(self._source, by)(*arguments, *(_Step(self._source, i)(*arguments) for i in Counter(by)))

        return [*map(slope, range(len(arguments))), *[0] * len(self._orders)]

    def _values(self, *values: Any) -> Any:
        count = len(values) - len(self._orders)
        total = 0.0
        for offsets in itertools.product(range(len(_STENCIL)), repeat=len(self._orders)):
            point, weight = list(values[:count]), 1.0
            for (position, order), step, k in zip(self._orders.items(), values[count:], offsets, strict=True):
                point[position] = point[position] + _STENCIL[k] * step
                weight = weight * _WEIGHTS[order, k] / step**order
            total = total + weight * self._source.values(*point)
        return total


class _Step(Call):
    """The largest step along one argument over which the function is close to a parabola, for each entry."""

    def __init__(self, source: PythonFunction, position: int) -> None:
        super().__init__(source.name, (source.token, position), self._values)
        self._source, self._position = source, position

    def __reduce__(self) -> tuple[Any, ...]:
        return _Step, (self._source, self._position)

    def _values(self, *values: Any) -> Any:
        arrays = np.broadcast_arrays(*values)
        flat, size = [array.ravel() for array in arrays], np.abs(arrays[self._position]).ravel()
        step = _FIRST_STEP * np.maximum(size, 1)
        best, least, rows = step.copy(), np.full(len(step), np.inf), np.arange(len(step))
        for count in range(_MOST_SHRINKINGS):
            step = 2 ** np.floor(np.log2(step))  # so that the stencil's points are exact
            point = [column[rows] for column in flat]
            point[self._position] = point[self._position] + np.outer(_STENCIL, step[rows])
            heights = self._source.values(*point)
            slope, bend, third, fourth = np.abs(_WEIGHTS[1:] @ heights)
            allowed = _CUBIC_SHARE * np.ptp(heights, axis=0) + _ROUNDING * np.abs(heights).max(axis=0)
            excess = np.where(third + fourth == 0, 0, (third + fourth) / allowed)
            excess = np.maximum(excess, np.where(heights[2] == 0, 0, _DROWNED * bend / (np.abs(heights[2]) + slope)))
            better = rows[is_better := excess < least[rows]]
            best[better], least[better] = step[better], excess[is_better]
            if not len(rows := rows[~(excess <= 1) & np.isfinite(heights[2])]):
                break
            step = step / _SHRINKING
            if count == _SHRINKINGS_FOR_UNITS:
                step = np.where((size > 0) & (size < step), _FIRST_STEP * size, step)
        return best.reshape(arrays[0].shape)[()]
