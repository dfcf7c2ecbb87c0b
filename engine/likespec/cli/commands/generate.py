"""Write pseudo-data or Asimov data at the spec's values, for `likespec run --data`."""

import argparse
import csv
import secrets
import shlex
import shutil
from pathlib import Path

import numpy as np

from likespec.cli.options import add_point, add_spec, loaded
from likespec.export.data_tables import Columns, data_tables
from likespec.model.likelihood import Likelihood
from likespec.model.term import Dataset
from likespec.outputs import check_folder, writing
from likespec.problems import Place, mistake
from likespec.report.terminal import printable
from likespec.stats.study import asimov_data
from likespec.stats.toys.engine import seed_or_default

_MOST_LISTED = 50  # files


def configure(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    add_point(parser)
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("generated"), metavar="FOLDER", help="a new folder (generated)"
    )
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--seed", type=int, metavar="N", help="the seed of the pseudo-data (1)")
    kind.add_argument("--asimov", action="store_true", help="write the expected data, without fluctuations")


def execute(options: argparse.Namespace) -> int:
    folder, seed = options.output, seed_or_default(options.seed)
    if seed < 0:
        raise mistake(Place("--seed"), "a seed cannot be negative")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise mistake(Place(str(folder)), "this exists and will not be overwritten", "name a new folder with --output")
    check_folder(folder)
    check_folder(folder.resolve().parent)  # where the draft is made
    analysis = loaded(options, options.spec)
    likelihood = analysis.whole_likelihood()
    tables = data_tables(analysis.spec, likelihood, _data(likelihood, None if options.asimov else seed))
    if not tables:
        raise mistake(Place(str(options.spec)), "there is nothing to generate: the spec has no channels")
    with writing(folder):
        _write(folder, tables)
    lines = ["Asimov data:" if options.asimov else f"Pseudo-data with seed {seed}:"]
    lines += [f"  {folder / name}: {', '.join(columns)}" for name, columns in tables.items()]
    if len(tables) > _MOST_LISTED:
        lines[4:-1] = [f"  … {len(tables) - 4:,} more files"]
    command = shlex.join(["likespec", "run", str(options.spec), "--data", str(folder)])
    print(printable("\n".join([*lines, f"To analyse them: {command}"])))
    return 0


def _data(likelihood: Likelihood, seed: int | None) -> Dataset:
    truth = likelihood.parameters.start
    expected = asimov_data(likelihood, truth)  # fails where the model is not defined
    return expected if seed is None else likelihood.sample(truth, 1, np.random.default_rng(seed))


def _write(folder: Path, tables: dict[str, Columns]) -> None:
    """The folder appears only once it is complete."""
    target = folder.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        draft.mkdir(parents=True)
        for name, columns in tables.items():
            with (draft / name).open("x", newline="", encoding="utf-8") as stream:
                rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
                writer = csv.writer(stream, lineterminator="\n")
                writer.writerow(columns)
                writer.writerows(rows)
        draft.replace(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
