"""Print the JSON Schema of specs or of results."""

import argparse
import json
from importlib.resources import files

from likespec.spec.source.schema import bundled_schema


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", nargs="?", choices=("spec", "results"), default="spec", help="which one (spec)")


def execute(options: argparse.Namespace) -> int:
    if options.subject == "spec":
        schema = bundled_schema()
    else:
        schema = json.loads(files("likespec.schemas").joinpath("results.schema.json").read_bytes())
    print(json.dumps(schema, indent=1))
    return 0
