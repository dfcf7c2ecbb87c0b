"""Users' text in figures."""

from likespec.report.terminal import printable
from likespec.spec.types import Channel, Named, Spec

CLS = r"$\mathrm{CL_s}$"


def literal(text: str, most: int = 48) -> str:
    """Users' text on one line, without its middle if it is long, and never read as mathematics."""
    text = " ".join(printable(text).split())
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"
    return text.replace("$", r"\$")


def channel_title(channel: Channel, longest: int) -> str:
    remarks = ["validation"] * channel.validation + ["blind" if channel.blind else "partly blind"] * channel.hides_data
    return label_of(channel, longest) + f" ({', '.join(remarks)})" * bool(remarks)


def label_of(named: Named, most: int = 48) -> str:
    return literal(named.label or named.name, most)


def axis_label(named: Named) -> str:
    return label_of(named) + (f" [{literal(named.unit, 16)}]" if named.unit else "")


class Labels:
    """The spec's words for parameters."""

    def __init__(self, spec: Spec | None) -> None:
        self._parameters = spec.parameters if spec else {}

    def short(self, name: str) -> str:
        return label_of(self._parameters[name], 36) if name in self._parameters else literal(name, 36)

    def axis(self, name: str) -> str:
        return axis_label(self._parameters[name]) if name in self._parameters else literal(name)
