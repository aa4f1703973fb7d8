"""The `recqual` command."""

import logging
import os
import sys
from typing import Annotated

import typer

import recqual
from recqual.core.errors import CutShort, InputError, ProcessError
from recqual.core.verdict import ExitCode
from recqual.hosts import signals
from recqual.hosts.host import progress
from recqual.tools import (
    build,
    check_data,
    compare,
    data,
    init,
    inspect,
    new,
    notes,
    qualify,
    report,
    store,
    timeline,
    twin,
)

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    qualify.qualify,
    init.init,
    new.new,
    twin.twin,
    build.build,
    data.data,
    check_data.check_data,
    inspect.inspect,
    timeline.timeline,
    compare.compare,
    report.report,
    notes.notes,
    store.store,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version")] = False
) -> None:
    """Qualify a machine and a TensorFlow build for serving recommendation models."""
    if version or context.invoked_subcommand is None:
        print(f"recqual {recqual.__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> int:
    arguments = sys.argv[1:]
    if arguments[:1] == ["qualify"]:  # all that follows is pytest's, `--help` and `--` included
        return qualify.run_suite(arguments[1:])
    progress.addHandler(logging.StreamHandler())
    try:
        with signals.interruptible():
            app(arguments, prog_name="recqual")
    except SystemExit as stop:
        # typer's codes for wrong usage and for an interruption are not ours.
        return {2: ExitCode.USAGE, 130: ExitCode.INTERRUPTED}.get(stop.code, stop.code)  # type: ignore[arg-type, return-value]
    except InputError as error:
        return _fail(str(error), ExitCode.USAGE)
    except (ProcessError, CutShort) as error:
        return _fail(str(error), ExitCode.FAILED)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}", ExitCode.FAILED)
    return 0


def _fail(message: str, code: ExitCode) -> int:
    print(f"ERROR: {message}", file=sys.stderr)
    return code
