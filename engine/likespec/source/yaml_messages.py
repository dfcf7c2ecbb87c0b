"""What to tell someone whose text is not YAML, or not the YAML that they meant."""

import yaml

from likespec.problems import Place, Problem
from likespec.source.limits import MAX_NESTING

TOO_DEEP = f"the spec is nested too deeply: the limit is {MAX_NESTING} levels"
QUOTE_IT = "put the whole value in quotes"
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


def syntax_problem(error: yaml.YAMLError, text: str, file: str) -> Problem:
    if isinstance(error, yaml.reader.ReaderError):
        before = text.encode()[: error.position].decode(errors="ignore")
        place = Place(file, before.count("\n") + 1, len(before) - before.rfind("\n"), None, text)
        return Problem(place, "this control character is not allowed in a spec", "delete it")
    assert isinstance(error, yaml.MarkedYAMLError) and error.problem_mark is not None
    mark, context, problem = error.problem_mark, error.context or "", error.problem or ""
    opening = error.context_mark or mark
    lines = text.split("\n", mark.line + 1)
    line = lines[mark.line] if mark.line < len(lines) else ""
    character = line[mark.column : mark.column + 1]
    hint: str | None
    if "nesting" in problem:  # the scanner looks ahead, so it can meet its own limit before the reader meets ours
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
    elif "mapping values are not allowed" in problem:
        message, hint = "this colon cannot begin a value here", f"{_INDENT_IT}, and quote text that contains ': '"
    elif "simple key" in context:
        mark, message, hint = (
            opening,
            "this line is not of the form 'key: value'",
            "put a colon and a space after a key",
        )
    elif "block" in context and line[: mark.column].strip():
        message, hint = "the value has ended before this", QUOTE_IT
    elif "block" in context:
        message, hint = "this line does not fit under the lines above", _INDENT_IT
    else:
        message, hint = f"this is not valid YAML: {problem}", None
    return Problem(Place(file, mark.line + 1, mark.column + 1, None, text), message, hint)
