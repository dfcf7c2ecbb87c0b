"""What a review needs of an analysis, whose class lies in a later layer."""

from typing import Protocol

from likespec.inference.checked_model import CheckedModel
from likespec.inference.points import Points
from likespec.inference.run import Run


class Subject(Protocol):
    model: CheckedModel  # under a sweep, that of its first valid point
    sweep: Points | None

    def validate(self) -> None: ...

    def run(self) -> Run: ...
