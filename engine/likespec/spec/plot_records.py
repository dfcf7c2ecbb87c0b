"""How figures look. Nothing here moves a number."""

from collections.abc import Mapping
from dataclasses import field
from typing import Literal

from likespec.arrays import Floats
from likespec.spec.records import record


@record
class Wording:
    """Of a definition, or of an entry of `axes`."""

    label: str | None = None
    unit: str | None = None
    log: bool | None = None


@record
class Spectrum:
    """The bins that the entries of a vector stand for."""

    edges: Floats
    observable: str | None = None
    per_width: bool = False


@record
class Plots:
    """Patterns are already expanded. None leaves a choice to the figure."""

    experiment: str | None = None
    status: str | None = None
    lumi: float | str | None = None  # a number is in fb⁻¹
    energy: float | str | None = None  # a number is in TeV
    lower: Literal["pull", "ratio", "difference"] = "pull"
    log: bool | frozenset[str] | None = None  # or the channels that have a logarithmic axis
    prefit: bool | None = None
    systematics: bool | frozenset[str] = False  # or the entries of the nuisances that are drawn
    forest: tuple[str, ...] | None = None
    spectra: Mapping[str, Spectrum] = field(default_factory=dict)
    axes: Mapping[str, Wording] = field(default_factory=dict)
    definitions: Mapping[str, Wording] = field(default_factory=dict)
    inferences: Mapping[str, Wording] = field(default_factory=dict)
    is_generated: bool = False  # other data have taken the place of the observed ones, and figures must say so

    def is_log(self, channel: str | None = None) -> bool | None:
        """Of a channel's vertical axis, or of one that belongs to no channel."""
        if isinstance(self.log, frozenset):
            return None if channel is None else channel in self.log
        return self.log


NO_PLOTS = Plots()
