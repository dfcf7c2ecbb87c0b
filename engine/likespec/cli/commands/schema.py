"""Print the JSON Schema of specs or of results."""

import argparse
import json

from likespec.spec.source.inference_schemas import results_schema
from likespec.spec.source.schema import bundled_schema


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", nargs="?", choices=("spec", "results"), default="spec", help="which one (spec)")


def execute(options: argparse.Namespace) -> int:
    schema = bundled_schema() if options.subject == "spec" else results_schema()
    print(json.dumps(schema, indent=1))
    return 0
