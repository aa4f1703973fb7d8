"""A mode is a way to run a model: an interpreter, its environment and the server's flags."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from recqual.core.toml_files import Strict


def _text(value: Any) -> Any:
    return str(value) if type(value) is int else value


class ModeDeclaration(Strict):
    """One `[modes.NAME]` table of recqual.toml."""

    python: str | None = None
    env: dict[str, Annotated[str, BeforeValidator(_text)]] = {}
    flags: list[str] = []


class Mode(ModeDeclaration):
    name: str
    # HOST:PORT of a server that already runs.
    address: str | None = None


BASELINE = "baseline"
BUILT_IN = {BASELINE: ModeDeclaration(env={"TF_ENABLE_ONEDNN_OPTS": "0"})}
