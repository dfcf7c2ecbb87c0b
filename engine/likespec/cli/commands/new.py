"""Write a commented spec to start from."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from likespec.outputs import write_text
from likespec.problems import Place, mistake
from likespec.review.starter import KINDS, starter


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS, metavar="KIND", help=f"the kind of channel: {', '.join(KINDS)}")
    parser.add_argument("file", nargs="?", metavar="FILE", help="a new file (KIND.yaml); - is standard output")


def execute(options: argparse.Namespace) -> int:
    name = options.file or f"{options.kind}.yaml"
    if name == "-":
        sys.stdout.write(starter(options.kind))
        return 0
    if os.path.lexists(name):
        raise mistake(Place(name), "this exists and will not be overwritten", "name a new file")
    write_text(Path(name), starter(options.kind))
    print(f"Wrote {name}. To run it: likespec run {shlex.quote(name)}")
    return 0
