"""Dispatch to a command, and turn whatever stops it into a message and an exit status."""

import argparse
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from likespec.cli import commands
from likespec.cli.startup import importing_quickly
from likespec.cli.streams import abandon_output, prepare_streams
from likespec.problems import InferenceError, InputError

FAILED, INVALID_INPUT, INTERRUPTED, CLOSED_PIPE = 1, 2, 130, 141


def build_parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="likespec", description="Answer the questions in a likelihood spec.")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    named = [name for name in names if name in arguments[:1]]
    if not named:
        from importlib import metadata

        parser.add_argument("--version", action="version", version=f"likespec {metadata.version('likespec')}")
    for name in named or names:  # importing only the one that is asked for keeps the start quick
        command = import_module(f"{commands.__name__}.{name}")
        subparser = choices.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(execute=command.execute)
        command.configure(subparser)
    return parser


def _complain(message: str) -> None:
    from likespec.report.terminal import printable

    print(printable(message), file=sys.stderr)


def _execute(arguments: Sequence[str]) -> int:
    try:
        with importing_quickly():
            options = build_parser(arguments).parse_args(arguments)
        return options.execute(options)
    finally:
        sys.stdout.flush()


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    prepare_streams()
    try:
        return _execute(arguments)
    except InputError as error:
        _complain(str(error))
        return INVALID_INPUT
    except InferenceError as error:
        _complain(f"likespec: {error}")
    except MemoryError:
        _complain("likespec: there is not enough memory for this analysis")
    except KeyboardInterrupt:
        print("likespec: interrupted", file=sys.stderr)  # perhaps in the middle of an import, so no other follows
        return INTERRUPTED
    except OSError as error:
        abandon_output()
        if isinstance(error, BrokenPipeError):
            return CLOSED_PIPE
        _complain(f"likespec: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    return FAILED
