"""Users' text in figures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from likespec.report.tables import About
from likespec.report.terminal import printable
from likespec.spec.mathtext import pieces_of
from likespec.spec.plot_records import NO_PLOTS, Wording
from likespec.spec.types import Channel, Component, Named, Spec

CLS = r"$\mathrm{CL_s}$"
_LONGEST = 80  # characters; figures widen or shrink their type for so many, and no more would be legible


class Label(str):
    """As a spec has it, with mathtext between dollar signs. Any other string is plain text."""


def written(named: Named) -> str:
    return Label(named.label) if named.label else named.name


def joined(*texts: str) -> str:
    """Labels keep their formulas, and plain text stays plain."""
    if not any(isinstance(text, Label) for text in texts):
        return "".join(texts)
    return Label("".join(text if isinstance(text, Label) else _escaped(text) for text in texts))


def merged(namesakes: Sequence[Component]) -> Component:
    """One that stands for those of a name in several channels. If their labels differ, none of them fits all."""
    labels = {part.label for part in namesakes if part.label}
    return replace(namesakes[0], label=labels.pop() if len(labels) == 1 else None)


def literal(text: str, most: int = _LONGEST) -> str:
    """Users' text on one line, without its middle if it is long, and never read as mathematics."""
    return _escaped(_shortened(" ".join(printable(text).split()), most))


def _shortened(text: str, most: int) -> str:
    return f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}" if len(text) > most else text


def _escaped(text: str) -> str:
    return text.replace("$", r"\$")


def typeset(label: str, most: int = _LONGEST) -> str:
    """A label for matplotlib. Only the text around its formulas may be shortened."""
    pieces = pieces_of(label)
    pieces[::2] = [_escaped(_shortened(printable(text), most)) for text in pieces[::2]]
    return "$".join(pieces)


def in_words(named: Named) -> str:
    """For a caption, which cannot show a formula."""
    text, *formulas = pieces_of(named.label or "")
    return named.name if formulas or not text else text


def channel_title(channel: Channel, longest: int = _LONGEST) -> str:
    remarks = ["validation"] * channel.validation + ["blind" if channel.blind else "partly blind"] * channel.hides_data
    return label_of(channel, longest) + f" ({', '.join(remarks)})" * bool(remarks)


def label_of(named: Named, most: int = _LONGEST) -> str:
    return typeset(named.label, most) if named.label else literal(named.name, most)


def with_unit(label: str, unit: str | None) -> str:
    return f"{label} [{literal(unit)}]" if unit else label


def axis_label(named: Named) -> str:
    return with_unit(label_of(named), named.unit)


class Labels:
    """The spec's words for parameters, definitions, observables, columns and the variables of a sweep."""

    def __init__(self, spec: Spec | None) -> None:
        self.plots = spec.plots if spec else NO_PLOTS
        self._sources: list[Mapping[str, Named | Wording]] = [self.plots.axes, self.plots.definitions]
        self._sources += [spec.parameters, spec.observables] if spec else []

    def _stated(self, name: str, key: str) -> str | None:
        return next(filter(None, (getattr(source.get(name), key, None) for source in self._sources)), None)

    def short(self, name: str, most: int = _LONGEST) -> str:
        if label := self._stated(name, "label"):
            return typeset(label, most)
        vector, bracket, index = name.rpartition("[")
        if label := self._stated(vector, "label"):
            return typeset(label, most) + literal(bracket + index)
        return literal(name, most)

    def written(self, name: str) -> str:
        vector, bracket, index = name.rpartition("[")
        label = self._stated(name, "label") or ((whole := self._stated(vector, "label")) and whole + bracket + index)
        return Label(label) if label else name

    def titled(self, name: str) -> str:
        """With its unit."""
        return joined(self.written(name), f" [{unit}]" if (unit := self.unit(name)) else "")

    def worded(self, text: str) -> str:
        """Only words that are about a parameter change, so that a row called "mean" is not taken for one."""
        if not isinstance(text, About):
            return text
        before, name, after = text.parts
        return joined(before, self.titled(name), after)

    def unit(self, name: str) -> str | None:
        return self._stated(name, "unit") or self._stated(name.rpartition("[")[0], "unit")

    def axis(self, name: str) -> str:
        return with_unit(self.short(name), self.unit(name))

    def is_log(self, name: str, by_default: bool) -> bool:
        stated = self.plots.axes.get(name)
        return by_default if stated is None or stated.log is None else stated.log
