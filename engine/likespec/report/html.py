"""The templates of pages and of fragments for notebooks."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Protocol

from likespec.report.sections import filled_columns
from likespec.report.terminal import printable

if TYPE_CHECKING:
    import jinja2


class Picture(Protocol):
    caption: str

    def data_url(self) -> str: ...


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("likespec.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["filled"] = filled_columns
    return environment


def rendered(template: str, **values: object) -> str:
    return printable(_templates().get_template(template).render(values))


def figures_html(plots: Iterable[Picture], notes: Sequence[str] = ()) -> str:
    return rendered("fragment.html", title=None, answers=[], blind=[], plots=list(plots), notes=notes)
