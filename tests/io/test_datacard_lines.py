"""A card's lines keep only some of their words, and still answer as if they had been split."""

import re

from hypothesis import given
from hypothesis import strategies as st

from likespec.io.combine.lines import lines_of
from likespec.problems import Place

PIECES = ["-", "-", "-", " ", " ", " ", "\t", "\xa0", "\u2003", "\x1c", "\x01", "1.1", "a", "µ", "𝜃", "#", "\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=80).map("".join))
def test_words_and_their_columns(source):
    texts = {number: whole.partition("#")[0] for number, whole in enumerate(source.split("\n"), 1)}
    texts = {number: text for number, text in texts.items() if text.strip() and not text.lstrip().startswith("--")}
    lines = list(lines_of(Place("card.txt", source=source)))
    assert [line.number for line in lines] == list(texts)
    for line, text in zip(lines, texts.values(), strict=True):
        assert [line.word(index) for index in range(line.size)] == line.words == text.split()
        assert line.entries == {index: word for index, word in enumerate(text.split()) if word != "-"}
        offsets = [word.start() for word in re.finditer(r"\S+", text)] + [len(text.rstrip())] * 2
        assert [line.spot(index) for index in range(line.size + 2)] == [(line.number, at + 1) for at in offsets]
