"""Operations that stand for a user's function."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from likespec.expressions.graph import Operand, Operation


class Call(Operation):
    """Equal to any other of the same `identity`, so that graphs share it, in other processes too.

    One without a `function` only shows how a call was written.
    """

    def __init__(
        self,
        title: str,
        identity: Hashable = None,
        function: Callable[..., Any] | None = None,
        partials: Callable[..., Sequence[Operand]] | None = None,
    ) -> None:
        super().__init__(f"{title}()", function, partials, is_unique=False)  # the brackets set it apart from built-ins
        self.title, self.identity = title, identity
        self._key = (type(self), title, identity)

    @property
    def meaning(self) -> Hashable:
        """Equal in two specs if the function is, whatever its name."""
        return self.identity

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return Call, (self.title,)
