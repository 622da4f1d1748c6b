"""The `mmwxsod` command.

Each public module here is a subcommand: its docstring is the help, `add_arguments` declares the flags, and `run`
returns the exit status. They import the rest of the package inside `run`, so that `--help` is instant.
"""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from mmwxsod import __version__
from mmwxsod.errors import MMWXSODError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mmwxsod", description="Salient object detection in bad weather.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in (module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")):
        module = importlib.import_module(f"{__name__}.{name}")
        text = module.__doc__ or ""
        command = commands.add_parser(name.replace("_", "-"), help=text.partition("\n")[0], description=text)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        return args.run(args)
    except (MMWXSODError, OSError) as error:
        # An error from a data loader's worker arrives with that worker's traceback before it.
        print(f"mmwxsod: {str(error).rpartition('MMWXSODError: ')[2].strip()}", file=sys.stderr)
        return 1
    except ImportError as error:
        from mmwxsod.utils.stack import explain_import

        if (explained := explain_import(error)) is None:
            raise
        print(f"mmwxsod: {explained}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
