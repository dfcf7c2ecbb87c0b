"""Many channels at a glance: how well each is described, and how much it says of the parameter of interest."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator
from scipy.special import chdtri, ndtr

from likespec.arrays import Floats
from likespec.model.pictures import Points, Stack
from likespec.report.figures.canvas import BLUE, GREY, RED, Entry, Plot, legend
from likespec.report.figures.distributions import Normal, normal_plot
from likespec.report.figures.stacks import count_pulls
from likespec.report.labels import literal

_CHOSEN = 6  # channels for each reason
_PULL_EDGES = np.linspace(-5, 5, 41)


class Survey:
    """Takes one picture of each channel, whose band is that of the parameter of interest alone."""

    def __init__(self, pictures: Sequence[Stack | Points], poi: str | None) -> None:
        self.names, self._poi = [picture.channel.name for picture in pictures], poi
        self._is_asimov = np.array([picture.is_asimov for picture in pictures])
        self._pulls = [pulls[np.isfinite(pulls)] for pulls in map(_pulls, pictures)]
        self.bins = np.array([len(pulls) for pulls in self._pulls])
        self.deviances = np.array([pulls @ pulls for pulls in self._pulls])
        information = np.array([moves[np.isfinite(moves)].sum() for moves in map(_squared_moves, pictures)])
        self.shares = information / (information.sum() or 1)

    def chosen(self, among: Collection[str]) -> dict[str, str]:
        """The channels that deserve a figure, each with its reasons."""
        # χ²/n has a normal cube root (Wilson and Hilferty, PNAS 17 (1931) 684), which unlike a tail never underflows.
        spread = np.sqrt(2 / (9 * self.bins))
        excess = (np.cbrt(self.deviances / self.bins) - 1) / spread + spread
        found: dict[str, list[str]] = {}
        for weights, is_eligible, words in (
            (excess, (self.bins > 0) & ~self._is_asimov, "worst described, with a deviance of {0:.1f} in {1} bins"),
            (self.shares, self.shares > 0, "most sensitive, with {2:.2g}% of the information"),
        ):
            ranked = [at for at in np.argsort(-weights, kind="stable") if is_eligible[at] and self.names[at] in among]
            for at in ranked[:_CHOSEN]:
                reason = words.format(self.deviances[at], self.bins[at], 100 * self.shares[at])
                found.setdefault(self.names[at], []).append(f"among the {reason}")
        return {name: ", and ".join(reasons) for name, reasons in found.items()}

    def summary_figure(self, chosen: Mapping[str, str], stage: str) -> Plot:
        count, has_shares = len(self.names), bool(self.shares.any())
        caption = (
            f"All {count:,} channels, in the spec's order. The deviance is the sum of a channel's squared pulls, and "
            "the band is where χ² puts 95% of them; the fit's nuisances take up a part of it."
        )
        caption += f" Below is each one's share of the Fisher information on '{self._poi}', with all else fixed." * (
            has_shares
        )
        caption += " Open markers are Asimov data." * bool(self._is_asimov.any())
        plot = Plot(caption, (6.4, 5.6))
        panels = plot.subplots(1 + has_shares, sharex=True, squeeze=False)[:, 0]
        x, is_chosen = np.arange(count), np.isin(self.names, list(chosen))
        low, high = (chdtri(self.bins, tail) / self.bins for tail in ndtr([1.96, -1.96]))
        band = panels[0].fill_between(x, low, high, step="mid", color=BLUE, alpha=0.2, linewidth=0)
        entries: list[Entry] = [(band, "95% of χ²")]
        for axes, y in zip(panels, (self.deviances / self.bins, 100 * self.shares), strict=False):
            for which, colour, size in ((~is_chosen, GREY, 3), (is_chosen, RED, 5)):
                for markers, face in ((which & self._is_asimov, "white"), (which & ~self._is_asimov, colour)):
                    (handle,) = axes.plot(x[markers], y[markers], "o", color=colour, mfc=face, markersize=size)
            named = np.sort(sorted(x[is_chosen & np.isfinite(y)], key=y.__getitem__)[-_CHOSEN:])
            gaps = np.diff([0, *named, count])  # each name leans toward the wider one
            for at, side in zip(named, np.where(gaps[:-1] > gaps[1:], "right", "left"), strict=True):
                name = literal(self.names[at], 16)
                axes.annotate(name, (at, y[at]), (0, 4), textcoords="offset points", ha=side, fontsize=9)
            axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
        legend(panels[0], [*entries, (handle, "Shown in detail")], ncols=2, loc="upper right", borderpad=0.2)
        panels[0].set_title(f"{count:,} channels", loc="left", fontweight="bold")
        panels[0].set_title(stage, loc="right")
        panels[0].set_ylabel("Deviance / bins", loc="center")
        if has_shares:
            panels[1].set_ylabel(f"Information on {literal(self._poi or '', 12)} [%]", loc="center")
        panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
        panels[-1].set_xlabel("Channel number")
        plot.align_ylabels()
        return plot

    def pulls_figure(self) -> Plot | None:
        observed = [pulls for pulls, is_asimov in zip(self._pulls, self._is_asimov, strict=True) if not is_asimov]
        if not len(pulls := np.concatenate([np.empty(0), *observed])):
            return None
        counts, _ = np.histogram(pulls.clip(_PULL_EDGES[0], _PULL_EDGES[-1]), _PULL_EDGES)
        caption = f"The pulls of all {len(pulls):,} observed bins, against a standard normal. "
        caption += f"They reach from {pulls.min():.1f} to {pulls.max():.1f}; the outer bins hold any beyond the axis."
        return normal_plot(caption, _PULL_EDGES, counts, Normal(len(pulls), 0, 1), "Pull", "Bins")


def _pulls(picture: Stack | Points) -> Floats:
    if isinstance(picture, Stack):
        return count_pulls(picture.counts, picture.prediction.parts.sum(axis=0), picture.variances)
    return np.empty(0) if picture.y_errors is None else picture.residuals


def _squared_moves(picture: Stack | Points) -> Floats:
    """The model's band in each fitted bin, in units of the data's error there."""
    if isinstance(picture, Stack):
        variances = picture.prediction.parts.sum(axis=0) if picture.variances is None else picture.variances
        return np.where(np.isnan(picture.counts) | (variances <= 0), 0, picture.prediction.error**2 / variances)
    if picture.y_errors is None:
        return np.empty(0)
    return (np.interp(picture.x, picture.model.x, picture.model.error) / picture.y_errors.mean(axis=0)) ** 2
