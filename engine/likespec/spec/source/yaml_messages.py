"""What to tell someone whose text is not YAML, or not the YAML that they meant."""

import re

import yaml

from likespec.problems import Place, Problem
from likespec.spec.source.limits import MAX_NESTING

TOO_DEEP = f"the spec is nested too deeply: the limit is {MAX_NESTING} levels"
QUOTE_IT = "put the whole value in quotes"
NO_BREAK_SPACE = "this is a no-break space, which YAML does not take for a space"
RETYPE_IT = "it comes from copying: type an ordinary one"
_ODD_SPACE = re.compile(r"^ *(?:[\w-]+:)?\u00a0", re.MULTILINE)
_INDENT_IT = "check that this line is indented like the others at its level"


def lone_key_problem(key: str, place: Place, before: str, place_before: Place) -> Problem:
    """A key without a value inside {...} is usually the rest of the value `before` it, which a comma has cut."""
    if before.count("(") > before.count(")") or (before and " " in key):
        return Problem(place_before, f"inside {{...}} a comma ends a value, so this is only '{before}'", QUOTE_IT)
    if ":" in key:
        return Problem(place, f"'{key}' is read as one word", "put a space after the colon")
    if before[-1:].isdigit() and key[:1].isdigit():
        hint = "write numbers with a decimal point and no other separator, and lists in [...]"
        return Problem(place, f"inside {{...}} a comma ends a value, so '{key}' is left over", hint)
    return Problem(place, f"'{key}' has no value", f"write '{key}: VALUE', or quote a value that has a comma in it")


def _glued_key(lines: list[str]) -> tuple[int, int] | None:
    """The line and column of the colon, if the last line with content is like 'key:value'."""
    number = next((i for i in reversed(range(len(lines))) if lines[i].strip()[:1] not in ("", "#")), None)
    glued = None if number is None else re.match(r"\s*\w+:(?=\S)", lines[number])
    return (number + 1, glued.end()) if glued and number is not None else None


def syntax_problem(error: yaml.YAMLError, text: str, file: str) -> Problem:
    if isinstance(error, yaml.reader.ReaderError):
        before = text.encode()[: error.position].decode(errors="ignore")
        place = Place.at_offset(file, text, len(before))
        return Problem(place, "this control character is not allowed in a spec", "delete it")
    assert isinstance(error, yaml.MarkedYAMLError) and error.problem_mark is not None
    mark, context, problem = error.problem_mark, error.context or "", error.problem or ""
    opening = error.context_mark or mark
    lines = text.split("\n", mark.line + 1)
    line = lines[mark.line] if mark.line < len(lines) else ""
    character = line[mark.column : mark.column + 1]
    hint: str | None
    if odd := _ODD_SPACE.search(text, 0, sum(len(row) + 1 for row in lines[: mark.line + 1])):
        return Problem(Place.at_offset(file, text, odd.end() - 1), NO_BREAK_SPACE, RETYPE_IT)
    if line.startswith("```"):
        message, hint = "this line is a Markdown fence, not YAML", "delete it"
    elif "nesting" in problem:  # the scanner looks ahead, so it can meet its own limit before the reader meets ours
        message, hint = TOO_DEEP, None
    elif character == "\t" or "tab character" in problem:
        message, hint = "YAML does not allow a tab here", "indent with spaces"
    elif "cannot start any token" in problem:
        message, hint = f"in YAML a value cannot begin with {character}", QUOTE_IT
    elif "alias" in context:
        mark, message, hint = opening, "in YAML a value cannot begin with *", QUOTE_IT
    elif "flow" in context and character in ("[", "{") and line[: mark.column][-1:].strip():
        message, hint = f"inside {{...}} or [...] an unquoted value cannot contain {character}", QUOTE_IT
    elif "flow mapping" in context or "flow sequence" in context:
        left, right = "{}" if "mapping" in context else "[]"
        message = f"this {left} is not closed, or a comma is missing inside it"
        mark, hint = opening, f"a comma or {right} was expected by line {mark.line + 1}"
    elif "quoted scalar" in context and "escape" in problem:
        message, hint = "inside double quotes a backslash begins an escape", "use single quotes"
    elif "quoted scalar" in context:
        mark, message, hint = opening, "this quote is not closed", None
    elif "mapping values are not allowed" in problem and (glued := _glued_key(lines[: mark.line])):
        return Problem(Place(file, *glued, None, text), "this colon has no space after it", "write 'key: value'")
    elif "mapping values are not allowed" in problem:
        message, hint = "this colon cannot begin a value here", f"{_INDENT_IT}, and quote text that contains ': '"
    elif "simple key" in context:
        mark = opening
        message, hint = "this line is not of the form 'key: value'", "put a colon and a space after a key"
    elif "block" in context and line[: mark.column].strip():
        message, hint = "the value has ended before this", QUOTE_IT
    elif "block" in context:
        message, hint = "this line does not fit under the lines above", _INDENT_IT
    else:
        message, hint = f"this is not valid YAML: {problem}", None
    return Problem(Place(file, mark.line + 1, mark.column + 1, None, text), message, hint)
