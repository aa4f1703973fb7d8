"""How a family's folder is found and read, and how `--set` changes its `model.toml`."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import recqual
from recqual.core.config.declaration import FORMAT, Declaration
from recqual.core.config.family_code import load_benchmark
from recqual.core.config.toml_files import read_toml, validate
from recqual.core.config.workspace import Workspace, shown
from recqual.core.errors import InputError, suggestion
from recqual.core.family import Family

PACKAGED_ZOO = (Path(recqual.__file__).parent / "modelzoo").resolve()
DEFAULT_MODEL = "wd_dcn"
CASE_FORMAT = 1


def family_folders(workspace: Workspace) -> dict[str, Path]:
    """Every enrolled family by name. The workspace's own hides a packaged one of that name."""
    found = {}
    for zoo in (PACKAGED_ZOO, workspace.modelzoo):
        found.update({path.parent.name: path.parent for path in zoo.glob("*/model.toml")})
    return dict(sorted(found.items()))


def find_family(workspace: Workspace, name: str) -> Path:
    folders = family_folders(workspace)
    if name not in folders:
        raise InputError(f"unknown model `{name}`. {suggestion(name, folders)}")
    return folders[name]


def load_family(
    folder: Path, overrides: Sequence[str] = (), workspace: Workspace | None = None
) -> Family:
    """With a workspace, it also has the cases that were fitted there."""
    path = folder / "model.toml"
    fitted = workspace.fitted_cases(folder.name) if workspace else {}
    set_by: dict[str, str] = {}

    def place(key: str) -> str:
        for changed, assignment in set_by.items():
            if f"{key}.".startswith(f"{changed}."):
                return f"--set {assignment}"
        where = f"{shown(path)} with --set" if set_by else shown(path)
        return f"{where}: {key}" if key else where

    declaration = validate(Declaration, read_toml(path, FORMAT), place)
    is_packaged = folder.resolve().is_relative_to(PACKAGED_ZOO)
    unstated = {
        name: case.rows
        for name, case in declaration.cases.items()
        if is_packaged or "rows" not in case.model_fields_set
    }
    if overrides or fitted:
        values = declaration.model_dump()
        for assignment in overrides:
            changed = apply_override(values, assignment, folder.name)
            set_by.update(dict.fromkeys(changed, assignment))
        _check_network_types(declaration.network, values["network"], set_by)
        declaration = validate(Declaration, values, place)
        for name, file in fitted.items():
            declaration = _with_case(declaration, name, file)
    family = Family(folder.name, folder, declaration, tuple(overrides))
    family.extendable_cases = frozenset(
        name
        for name, case in declaration.cases.items()
        if case.rows == unstated.get(name) and f"cases.{name}.rows" not in set_by
    )
    family.benchmark = load_benchmark(family)  # a broken one is refused before anything is built
    return family


def _with_case(declaration: Declaration, name: str, file: Path) -> Declaration:
    if name in declaration.cases:
        raise InputError(f"{shown(file)}: model.toml has a case `{name}` too. Rename this file.")
    values = declaration.model_dump()
    values["cases"][name] = read_toml(file, CASE_FORMAT)

    def place(key: str) -> str:
        return ": ".join(filter(None, [shown(file), key.removeprefix(f"cases.{name}.")]))

    return validate(Declaration, values, place)


def _check_network_types(declared: Mapping[str, Any], now: Any, set_by: Mapping[str, str]) -> None:
    """[network] has no schema, so a new value must look like the one that it replaces."""
    for key, old in declared.items():
        assignment = set_by.get(f"network.{key}")
        if assignment and not _is_alike(old, now[key]):
            raise InputError(f"--set {assignment}: must be a value like the declared {old!r}.")


def _is_alike(old: Any, new: Any) -> bool:
    if isinstance(old, list):
        return isinstance(new, list) and all(_is_alike(old[0], each) for each in new if old)
    return type(new) is type(old) or (type(old), type(new)) == (float, int)


Key = tuple[str, ...]


class UnknownKey(InputError):
    def __init__(self, assignment: str, message: str) -> None:
        super().__init__(f"--set {assignment}: {message}")
        self.assignment = assignment


def apply_override(values: dict[str, Any], assignment: str, model: str) -> list[str]:
    """Change `values` in place, and return the dotted keys that were set.

    KEY is a dotted path, or its end if only one path ends so. With `*` it sets all that match.
    """
    typed, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals or not typed:
        raise InputError(f"--set {assignment}: write KEY=VALUE, such as --set training.steps=50.")
    keys = _resolve(values, typed, assignment, model)
    for *parents, last in keys:
        table = values
        for parent in parents:
            table = table[parent]
        table[last] = _parse(text, table.get(last))
    return [".".join(key) for key in keys]


def _resolve(values: Mapping[str, Any], typed: str, assignment: str, model: str) -> list[Key]:
    wanted = tuple(typed.split("."))
    known = dict(_walk(values))
    if wanted in known:
        return [wanted]
    matches = [key for key, value in known.items() if value is not None and _ends(key, wanted)]
    if len(matches) > 1 and "*" not in typed:
        raise InputError(
            f"--set {assignment}: `{typed}` could be any of {', '.join(map('.'.join, matches))}. "
            f"Name one, or set them all with '*.{typed}'."
        )
    if matches:
        return matches
    # A key that the file leaves out, in a table that is open to more: a fill or an op count.
    tables = [key for key in known if key[-1] in ("fill", "ops") and _ends(key, wanted[:-1])]
    if len(wanted) > 1 and (len(tables) == 1 or (tables and "*" in typed)):
        return [(*table, wanted[-1]) for table in tables]
    endings = {".".join(key[-len(wanted) :]): ".".join(key) for key in known}
    nearest = [endings[each] for each in difflib.get_close_matches(typed, endings)]
    remedy = f"Did you mean {' or '.join(nearest)}?" if nearest else "Name a key of its model.toml."
    raise UnknownKey(assignment, f"{model} declares no `{typed}`. {remedy}")


def _ends(key: Key, wanted: Key) -> bool:
    return 0 < len(wanted) <= len(key) and all(map(fnmatchcase, key[-len(wanted) :], wanted))


def _walk(table: Mapping[str, Any], above: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        yield (*above, name), value
        if isinstance(value, dict):
            yield from _walk(value, (*above, name))


def _parse(text: str, old: Any) -> Any:
    """A TOML value; a list needs no brackets and a string no quotes."""
    if not text.startswith(("[", "{", '"')) and ("," in text or isinstance(old, list)):
        text = text if isinstance(old, str) else f"[{text}]"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
