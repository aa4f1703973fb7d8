"""Replaces the marked sections of a Markdown file, and no byte outside them."""

import codecs
import contextlib
import os
import re
import stat
from collections.abc import Mapping
from pathlib import Path

from markdown_it import MarkdownIt

from recqual.core.errors import InputError
from recqual.core.files import replacing

_MARKER = re.compile(r"<!-- recqual:(begin|end) ([\w.-]+) -->[ \t]*")
_LIKE_A_MARKER = re.compile(r"[\s<!-]*recqual\s*:\s*(begin|end)\b|\s*<!-+\s*recqual:\w", re.I)


def write_sections(path: Path, sections: Mapping[str, str]) -> dict[str, str]:
    """Put each text between the markers of its name. Says "added", "replaced" or "unchanged"."""
    target = Path(os.path.realpath(path))  # a symlink stays one
    before = target.stat() if os.path.lexists(target) else None
    if before and not stat.S_ISREG(before.st_mode):
        raise InputError(f"{path} is not a file. Name the team's Markdown file.")
    if before and not (before.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise InputError(f"{path} is read-only. Make it writable, or name another file.")
    old = target.read_bytes() if before else b""
    if b"\0" in old:
        raise InputError(f"{path} is binary or UTF-16, so it was not changed. Save it as UTF-8.")
    body = old.removeprefix(codecs.BOM_UTF8)
    done = {}
    for name, text in sections.items():
        body, done[name] = _with_section(path, body, name, text)
    new = codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8) + body
    if new != old:
        with replacing(target) as file:
            if before:
                with contextlib.suppress(PermissionError):  # only root may give a file away
                    os.fchown(file.fileno(), -1, before.st_gid)
                    os.fchown(file.fileno(), before.st_uid, -1)
                os.fchmod(file.fileno(), stat.S_IMODE(before.st_mode))
            file.write(new)
    return done


def _with_section(path: Path, body: bytes, name: str, text: str) -> tuple[bytes, str]:
    lines = body.splitlines(keepends=True)
    place = _sections(path, lines).get(name)
    ending = re.search(rb"\r\n|\r|\n", lines[place[0]] if place else body)
    newline = ending[0] if ending else b"\n"

    def encoded(words: str) -> bytes:
        return words.encode(errors="backslashreplace").replace(b"\n", newline)

    inside = f"\n{text}\n\n"
    if place:
        new = b"".join([*lines[: place[0] + 1], encoded(inside), *lines[place[1] :]])
        return new, "unchanged" if new == body else "replaced"
    gap = "" if not body else "\n" if body.endswith((b"\n", b"\r")) else "\n\n"
    section = f"{gap}<!-- recqual:begin {name} -->\n{inside}<!-- recqual:end {name} -->\n"
    if (opened := _code_lines([*lines, b"what follows"]).get(len(lines))) is not None:
        raise _refusal(path, opened, "this code block is never closed", "Close it")
    return body + encoded(section), "added"


def _sections(path: Path, lines: list[bytes]) -> dict[str, tuple[int, int]]:
    """The lines of each section's two markers, counted from 0."""
    found: dict[str, tuple[int, int]] = {}
    opened: tuple[str, int] | None = None
    quoted = _code_lines(lines)
    for number, line in enumerate(map(_text, lines)):
        if number in quoted or not _LIKE_A_MARKER.match(line):
            continue
        if not (marker := _MARKER.fullmatch(line)):
            remedy = "Write `<!-- recqual:begin NAME -->` or `<!-- recqual:end NAME -->`"
            raise _refusal(path, number, "this marker is damaged", f"{remedy} alone on the line")
        side, name = marker.groups()
        if opened and (side, name) != ("end", opened[0]):
            what = f"the section {opened[0]} from line {opened[1] + 1} has not ended here"
            raise _refusal(path, number, what, f"Put `<!-- recqual:end {opened[0]} -->` after it")
        if opened:
            found[name], opened = (opened[1], number), None
        elif side == "end":
            raise _refusal(path, number, f"the section {name} ends but has not begun", "Fix that")
        elif name in found:
            what = f"the section {name} appears here and on line {found[name][0] + 1}"
            raise _refusal(path, number, what, "Keep one")
        else:
            opened = (name, number)
    if opened:
        remedy = f"Put `<!-- recqual:end {opened[0]} -->` after it"
        raise _refusal(path, opened[1], f"the section {opened[0]} never ends", remedy)
    return found


def _code_lines(lines: list[bytes]) -> dict[int, int]:
    """Each line of a fenced block, with the line that opens it. A marker there is a quotation."""
    tokens = MarkdownIt().disable("inline").parse("".join(f"{_text(line)}\n" for line in lines))
    blocks = (token.map for token in tokens if token.type == "fence" and token.map)
    return {number: first for first, end in blocks for number in range(first, end)}


def _text(line: bytes) -> str:
    return line.rstrip(b"\r\n").decode(errors="replace")


def _refusal(path: Path, number: int, what: str, remedy: str) -> InputError:
    return InputError(f"{path}:{number + 1}: {what}, so nothing was written. {remedy}.")
