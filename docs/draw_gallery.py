"""Draws the pictures of gallery.md from specs/. The page says which: each image is named SPEC.FIGURE.png."""

import itertools
import re
from pathlib import Path

import likespec

DOCS = Path(__file__).parent
DOTS_PER_INCH = 70


def pictures_on_page() -> list[tuple[str, str]]:
    return sorted(re.findall(r"\(images/(\w+)\.([\w-]+)\.png\)", (DOCS / "gallery.md").read_text("utf-8")))


def draw(folder: Path) -> None:
    for spec, pictures in itertools.groupby(pictures_on_page(), key=lambda picture: picture[0]):
        figures = likespec.load(DOCS.parent / "specs" / f"{spec}.yaml").run().plot()
        for _, name in pictures:
            figures[name].savefig(folder / f"{spec}.{name}.png", dpi=DOTS_PER_INCH)


if __name__ == "__main__":
    draw(DOCS / "images")
