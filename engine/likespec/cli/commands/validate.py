"""Check a spec and its data without fitting anything."""

import argparse

from likespec.analysis import load
from likespec.cli.options import add_spec, set_values


def configure(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)


def execute(options: argparse.Namespace) -> int:
    load(options.spec, values=set_values(options)).validate()
    print(f"{options.spec}: valid")
    return 0
