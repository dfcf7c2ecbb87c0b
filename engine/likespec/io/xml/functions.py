"""A <Function>, which takes the place of the <NormFactor> of its name."""

import re

from likespec.io.expressions import mentions, translate
from likespec.io.xml.elements import Element
from likespec.io.xml.variables import Variable, Variables
from likespec.problems import suggest

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_DEPENDENT = re.compile(rf"(\w+)(?:\[({_NUMBER}(?:,{_NUMBER}){{0,2}})\])?(?:,|$)")


def read_function(function: Element, variables: Variables, functions: dict[str, str]) -> None:
    listed, dependents = "".join(function.get("Dependents").split()), []
    while listed:
        if not (match := _DEPENDENT.match(listed)) or not (match[2] or match[1] in variables | functions):
            raise function.mistake(f"'Dependents' must declare its variables as name[value,low,high]: '{listed[:60]}'")
        if match[2] and match[1] not in variables | functions:
            *given, upper = map(float, match[2].split(","))
            lower = given[-1] if given else upper
            value = given[0] if len(given) == 2 else (lower + upper) / 2
            if not lower <= value <= upper:
                raise function.mistake(f"the value of '{match[1]}' is not in its range")
            variables[match[1]] = Variable(match[1], match[1], value, lower, upper, fixed=lower == upper)
        dependents.append(match[1])
        listed = listed[match.end() :]
    text = translate(function.get("Expression"), dependents, from_root=True, numbered=dependents)
    for name in mentions(text):
        if name not in dependents:
            raise function.mistake(f"'{name}' is not among the 'Dependents'", suggest(name, dependents))
    if function.name not in variables:
        functions.setdefault(function.name, text)
