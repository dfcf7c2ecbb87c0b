"""Listings and the likelihood as a submission to HEPData, in version 1.1 of its format."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import yaml

from likespec.export.hs3.document import to_hs3
from likespec.export.pyhf.workspace import to_pyhf
from likespec.problems import InputError
from likespec.report.labels import Label
from likespec.report.listings import Bin, Column, Listing
from likespec.report.tables import Cell, Estimate, Span
from likespec.report.terminal import printable
from likespec.spec.types import Spec

SUBMISSION = "submission.yaml"
_LONGEST_NAME, _MOST_BYTES = 64, 10 * 2**20  # HEPData's limits on a table's name and on its file
_MISSING = "-"
_DIGITS, _ERROR_DIGITS = 15, 5  # a number without an error, as on a contour or in a covariance, may need all it has
_MODELS = {
    "likelihood-pyhf.json": (to_pyhf, "HistFactory", "The likelihood as a pyhf workspace"),
    "likelihood-hs3.json": (to_hs3, "HS3", "The likelihood in the HEP Statistics Serialization Standard"),
}


def likelihood_files(spec: Spec, notes: list[str]) -> dict[str, str]:
    """In each format that holds it exactly."""
    fitted = replace(
        spec, channels={name: channel for name, channel in spec.channels.items() if not channel.validation}
    )
    files, refusal = {}, ""
    for name, (export, _, _) in _MODELS.items():
        try:
            files[name] = export(fitted).text()
        except InputError as error:
            refusal = error.problems[0].message
    notes += [f"the likelihood is left out: {refusal}"] * (not files)
    return files


def submission_files(listings: Mapping[str, Listing], models: Mapping[str, str], spec: Spec) -> dict[str, str]:
    """The tables, the `models`, and last the file that lists them."""
    energy, lumi = spec.plots.energy, spec.plots.lumi
    in_gev = [_rounded(1000 * energy)] if isinstance(energy, float | int) else []
    qualifiers: list[dict[str, Any]] = [{"name": "SQRT(S)", "value": value, "units": "GeV"} for value in in_gev]
    qualifiers += [{"name": "LUMINOSITY", "value": lumi, "units": "fb$^{-1}$"}] * isinstance(lumi, float | int)
    data = ", with generated data" * spec.plots.is_generated
    resources = [{"location": n, "type": _MODELS[n][1], "description": _MODELS[n][2] + data} for n in models]
    comment = _text(" ".join(filter(None, [spec.title and spec.title.rstrip(".") + ".", spec.description])))
    documents: list[dict[str, Any]] = [{"comment": comment, "additional_resources": resources}]
    files, names = {}, set[str]()
    for stem, listing in listings.items():
        table = _dumped([_table(listing, qualifiers)])
        description = " ".join(map(_text, filter(None, [listing.description, listing.stamp])))
        if len(table.encode()) > _MOST_BYTES:
            resources.append({"location": f"{stem}.yaml", "description": description})
        else:
            name = stem if len(stem) <= _LONGEST_NAME and stem not in names else f"{len(documents)}: {stem}"
            names.add(name := name[:_LONGEST_NAME])
            keywords = [{"name": "cmenergies", "values": in_gev}] * bool(in_gev)
            documents.append(
                {"name": name, "description": description, "keywords": keywords, "data_file": f"{stem}.yaml"}
            )
        files[f"{stem}.yaml"] = table
    return {**files, **models, SUBMISSION: _dumped(documents)}


def _dumped(documents: Sequence[Any]) -> str:
    """The detour through JSON leaves no shared objects, for which YAML would write aliases."""
    plain = json.loads(json.dumps(documents))
    return yaml.dump_all(plain, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _table(listing: Listing, qualifiers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    axes, columns = listing.axes, [c for c in listing.columns if any(cell not in (None, "") for cell in c.cells)]
    if listing.entries:  # a row for each pair
        names = axes[0].cells
        axes = [Column("row", [name for name in names for _ in names]), Column("column", [*names] * len(names))]
        columns = [Column(listing.entries, [c.cells[row] for row in range(len(names)) for c in listing.columns])]
    return {
        "independent_variables": [{"header": _header(c), "values": list(map(_place, c.cells))} for c in axes],
        "dependent_variables": [
            {"header": _header(column), "qualifiers": qualifiers, "values": list(map(_entry, column.cells))}
            for whole in columns
            for column in _with_open_ends(whole)
        ],
    }


def _with_open_ends(column: Column) -> Iterator[Column]:
    """An error cannot be infinite, so such an interval has a column for each end."""
    spans = [cell if isinstance(cell, Span) else Span(math.nan, 0, 0) for cell in column.cells]
    if all(span.lower is not None and span.upper is not None for span in spans):
        yield column
        return
    yield column._replace(cells=[cell.value if isinstance(cell, Span) else cell for cell in column.cells])
    for end, words in (("lower", "-inf"), ("upper", "inf")):
        ends = [
            (words if (at := getattr(c, end)) is None else at) if isinstance(c, Span) else None for c in column.cells
        ]
        yield Column(f"{column.heading}, {end} end", ends, column.unit)


def _header(column: Column) -> dict[str, str]:
    return {"name": _text(column.heading), **({"units": _text(column.unit)} if column.unit else {})}


def _text(text: str) -> str:
    """HEPData's pages typeset what stands between dollar signs."""
    line = printable(" ".join(text.split()))
    return line if isinstance(text, Label) else line.replace("$", r"\$")


def _rounded(number: float, digits: int = _DIGITS) -> float:
    return float(f"{number:.{min(digits, 17)}g}")


def _place(cell: Cell | Bin) -> dict[str, Any]:
    if isinstance(cell, Bin):
        return {"low": _rounded(cell.low), "high": _rounded(cell.high)}
    if isinstance(cell, str):  # HEPData refuses a name like 1-2, which it takes for a bin
        return {"value": _text(cell).replace("-", "–") if re.fullmatch(r"[-+.\deE\s]+", cell) else _text(cell)}
    return {"value": _rounded(cell) if isinstance(cell, float) else _entry(cell)["value"]}


def _entry(cell: Cell | Bin) -> dict[str, Any]:
    match cell:
        case Estimate(value=value, error=error) if error and math.isfinite(value + error):
            return {"value": _to_error(value, error), "errors": [{"symerror": _rounded(error, _ERROR_DIGITS)}]}
        case Span(value, float() as lower, float() as upper) if lower < upper and math.isfinite(value):
            sides = {"plus": _rounded(upper - value, _ERROR_DIGITS), "minus": _rounded(lower - value, _ERROR_DIGITS)}
            return {"value": _to_error(value, upper - lower), "errors": [{"asymerror": sides}]}
        case Estimate(value=value) | Span(value=value):
            return _entry(float(value))
        case int():
            return {"value": int(cell)}
        case float() if math.isfinite(cell):
            return {"value": _rounded(cell)}
        case str() if cell:
            return {"value": _as_number(cell)}
    return {"value": _MISSING}


def _to_error(value: float, error: float) -> float:
    return _rounded(value, _ERROR_DIGITS + math.ceil(math.log10(max(abs(value) / error, 1))))


def _as_number(text: str) -> float | str:
    """The terminal's tables hold some numbers as text."""
    try:
        return number if math.isfinite(number := float(text)) and "_" not in text else _text(text)
    except ValueError:
        return _text(text)
