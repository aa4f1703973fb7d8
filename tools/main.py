"""The `recqual` command. Only the subcommand that was asked for is imported."""

import importlib
import logging
import os
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

import recqual
from recqual.analysis.arguments import dropped_values
from recqual.core.errors import CutShort, InputError, ProcessError
from recqual.hosts import signals

# Each is a function in the module of its name.
_COMMANDS = (
    "qualify", "init", "new", "twin", "build", "data", "check-data", "fit",
    "inspect", "timeline", "compare", "history", "report", "notes", "store", "clean",
)  # fmt: skip
# These need no settings and no record, whose models take longer to import than the work takes.
_READERS = ("inspect", "timeline")


def make_app(commands: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(_root)
    for name in (command.replace("-", "_") for command in commands):
        app.command()(getattr(importlib.import_module(f"recqual.tools.{name}"), name))
    return app


def _root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version")] = False
) -> None:
    """Qualify a machine and a TensorFlow build for serving recommendation models."""
    if version or context.invoked_subcommand is None:
        print(f"recqual {recqual.__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> int:
    arguments = sys.argv[1:]
    asked = arguments[0] if arguments else ""
    if asked == "qualify":  # all that follows is pytest's, `--help` and `--` included
        from recqual.tools.qualify import run_suite

        return run_suite(arguments[1:])
    if asked not in _READERS:
        from recqual.hosts.host import progress

        progress.addHandler(logging.StreamHandler())
    app = make_app([asked] if asked in _COMMANDS else _COMMANDS)
    _warn_of_dropped_values(app, arguments)
    try:
        with signals.interruptible():
            app(arguments, prog_name="recqual")
    except (SystemExit, InputError, ProcessError, CutShort, OSError) as error:
        return 0 if isinstance(error, SystemExit) and not error.code else _explain(error)
    except UnicodeEncodeError as error:
        if error.encoding == "utf-8":
            raise
        cause = f"this locale's encoding, {error.encoding}, lacks {error.object[error.start]!a}"
        return _explain(InputError(f"{cause}. Set PYTHONUTF8=1, or use a UTF-8 locale."))
    return 0


def _warn_of_dropped_values(app: typer.Typer, arguments: list[str]) -> None:
    commands = getattr(typer.main.get_command(app), "commands", {}).values()
    options = (each for command in commands for each in command.params)
    single = {o.opts[0] for o in options if not (o.multiple or getattr(o, "is_flag", True))}
    for remark in dropped_values(arguments, single):
        print(f"WARNING: {remark}", file=sys.stderr)


def _explain(error: BaseException) -> int:
    from recqual.core.results.verdict import ExitCode

    if isinstance(error, SystemExit):
        # typer's codes for wrong usage and for an interruption are not ours.
        return {2: ExitCode.USAGE, 130: ExitCode.INTERRUPTED}.get(error.code, error.code)  # type: ignore[arg-type, return-value]
    message = str(error)
    if isinstance(error, OSError):
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        message = f"{place}{error.strerror or error}"
    print(f"ERROR: {message}", file=sys.stderr)
    return ExitCode.USAGE if isinstance(error, InputError) else ExitCode.FAILED
