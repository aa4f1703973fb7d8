"""The `recqual` command. Only the subcommand that was asked for is imported."""

import importlib
import logging
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

import recqual
from recqual.analysis.wording import dropped_values
from recqual.core.errors import CutShort, InputError, ProcessError
from recqual.hosts import signals

# Each is a function of its name, in this module of tools/. --help lists them in this order.
_COMMANDS = {
    "qualify": "main",
    **dict.fromkeys(["init", "new", "twin"], "starting"),
    "build": "build",
    **dict.fromkeys(["data", "check-data", "fit"], "data"),
    **dict.fromkeys(["inspect", "timeline"], "readers"),
    **dict.fromkeys(["compare", "history", "report", "notes"], "runs"),
    "store": "store",
    "clean": "clean",
}


def make_app(commands: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(_root)
    for name in commands:
        module = importlib.import_module(f"recqual.tools.{_COMMANDS[name]}")
        app.command()(getattr(module, name.replace("-", "_")))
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
        return _run_suite(arguments[1:])
    if _COMMANDS.get(asked) != "readers":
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


def qualify() -> None:
    """Run the packaged suite from any folder. It takes pytest's arguments."""


def _run_suite(arguments: list[str]) -> int:
    # pytest would cache its rewrite of each plugin beside it, in site-packages.
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # for xdist's workers
    import pytest

    from recqual.core.config.workspace import Workspace

    # The folder may belong to another project, whose pytest settings are not meant for us.
    root = Workspace.around(Path.cwd()).root
    apart = ["-c", os.devnull, f"--rootdir={root}", "--noconftest"]
    plugin = ["-p", "recqual.fixtures.anywhere", "--suite-only"]
    return int(pytest.main([*apart, *plugin, *arguments]))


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
