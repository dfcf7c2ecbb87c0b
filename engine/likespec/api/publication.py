"""The results of a run as files for a paper and for HEPData."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from likespec.export.hepdata import likelihood_files, submission_files
from likespec.inference.run import Run
from likespec.inference.swept import SweptResult
from likespec.outputs import check_output, write_text
from likespec.problems import InferenceError, Place, listed, mistake
from likespec.report.figure_files import FileNames, make_folder
from likespec.report.gallery import Gallery
from likespec.report.listings import Listing
from likespec.report.origin import Origin
from likespec.report.tabular import latex_files
from likespec.workers.threads import one_blas_thread


class Saved(NamedTuple):
    files: list[Path]
    notes: list[str]  # what was left out, and why


def save_tables(run: Run, folder: Path, keep: Iterable[Path]) -> Saved:
    listings, notes = _listings(run, folder)
    return Saved(_written(latex_files(listings), folder, [*run.spec.inputs, *keep]), notes)


def save_hepdata(run: Run, folder: Path, keep: Iterable[Path]) -> Saved:
    listings, notes = _listings(run, folder)
    if any(isinstance(result, SweptResult) for result in run.values()):
        models = {}
        notes.append("the likelihood is left out, since a sweep has one at each point; --at picks one")
    else:
        models = likelihood_files(run.spec, notes)
    files = _written(submission_files(listings, models, run.spec), folder, [*run.spec.inputs, *keep])
    if others := sorted(path.name for path in set(folder.iterdir()) - set(files)):
        notes.append(f"'{folder}' also holds {listed(others)}, and HEPData refuses files that no table names")
    return Saved(files, notes)


def _listings(run: Run, folder: Path) -> tuple[dict[str, Listing], list[str]]:
    """By the stems of their files."""
    listings, notes, names = {}, [], FileNames(taken=("tables", "submission"))
    for name, result in run.items():
        if result.reason if isinstance(result, SweptResult) else result.status != "ok":
            notes.append(f"'{name}' is left out{' where it' if isinstance(result, SweptResult) else ', as it'} failed")
        gallery = Gallery(result.origin or Origin(run.spec, run.spec.inferences[name].options, None))
        try:
            with np.errstate(all="ignore"), one_blas_thread():
                for listing in result.listings(gallery):
                    listings[names.free(f"{name} {listing.name}")] = listing._replace(stamp=gallery.stamp)
        except InferenceError as error:
            notes.append(f"a table of '{name}' is left out: {error}")
    if not listings:
        raise mistake(Place(str(folder)), "no inference has a result, so there are no tables to write")
    return listings, notes


def _written(texts: Mapping[str, str], folder: Path, keep: list[Path]) -> list[Path]:
    make_folder(folder)
    paths = [folder / name for name in texts]
    for path in paths:
        check_output(path, keep)
    for path, text in zip(paths, texts.values(), strict=True):
        write_text(path, text, keep)
    return paths
