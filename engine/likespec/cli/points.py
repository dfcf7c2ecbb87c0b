"""The option that picks one point of a sweep."""

import argparse

from likespec.problems import Place, mistake


def add_point(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--at", action="append", metavar="NAME=VALUE", help="take only this point of the sweep")


def chosen_point(options: argparse.Namespace) -> dict[str, str] | None:
    if options.at is None:
        return None
    point = {}
    for assignment in options.at:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise mistake(Place("--at"), f"'{assignment}' is not NAME=VALUE")
        point[name.strip()] = value.strip()
    return point
