"""Blocks as HTML that needs no JavaScript and no network."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from recqual.reports import units
from recqual.reports.document import Content, flat

_HERE = Path(__file__).parent


def render(content: Content) -> str:
    return str(_template().draw(content))


def page(title: str, content: Content) -> str:
    """A file of its own."""
    return str(_template().whole(title, style(), content))


def style() -> str:
    return "".join((_HERE / name).read_text("utf-8") for name in ("page.css", "charts.css"))


@cache
def _template() -> Any:
    environment = Environment(
        loader=FileSystemLoader(_HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(flat=flat, units=units)
    return environment.get_template("page.jinja").module
