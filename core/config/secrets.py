"""What counts as a secret, and the mark that stands for one in records and reports.

A mark is a keyed digest. It shows that a secret changed, but without the key, which is in no
run's folder, it confirms no guess.
"""

import contextlib
import hmac
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError

TOKEN_VARIABLE = "ATOMGIT_TOKEN"
_SECRET_KEY = re.compile(r"(.*[_-])?(token|password|secret|api[_-]?key)", re.IGNORECASE)
_LOGIN_IN_URL = re.compile(r"https?://[^/]*@|.*[?&](access_|private_)?token=")
_SHORTEST_TOKEN = 10  # AtomGit's own client takes none shorter

MARK = re.compile(r"withheld-([0-9a-f]{4})-[0-9a-f]{8}")  # which key, and then the digest
_WORD = (
    r"(?i:(token|secret|passw(or)?d|passphrase|credential|authorization|bearer|cookie"
    r"|amz.signature"
    r"|(api|access|private|secret)key|(db|pg|sql|ssh|smtp|user|admin|root)(pass|pwd?)"
    r"|(?<![a-z])(key|auth|pass|pwd?|pat|sig|creds?))s?(?![a-z]))"
)
# These only look like secrets, as NAME=VALUE: switches, counts, names, and where a secret is kept.
_HARMLESS = re.compile(
    r"(?i:[^=]*=(true|false|none|)|-*(use|no|enable|disable|skip|require)[_-][^=]*=(\d|on|off|yes|no)"
    r"|[^=]*(tokens|(?<![a-z])(max|min|num|count|len|size|dim|ttl|timeout|pad|token.id)s?(?![a-z]))[^=]*=[\d.]+"
    r"|[^=]*(signature|def|input|output|feature|sort|cache|shard|public)[_-]keys?=.*"
    r"|[^=]*[_-](file|path|dir|url|name|user|type|mode|method|column|feature|re)s?=.*)"
    r"|keys?=.*|[^=]*=((~|\.\.?|/[a-z]+)/\S*)|(?![^=]*(?i:pass))[^=]*=[\w./-]+\.(pem|key|crt|p12|json|txt)"
)
_NAME = rf"(?<![\w-])(?P<name>(?=[\w-]{{0,60}}?{_WORD})[\w-]+)"
_VALUE = r"""(?P<q>['"\\]+)?(?P<value>(?(q)(?!\s)[^'"\\\n]+|((?![;&,][\w-]+=)[^\s'"])+))"""
_IN_TEXT = (
    r"(?P<value>-----BEGIN [A-Z ]*PRIVATE KEY(?s:.*?)(-----END [A-Z ]+-----|\Z))",
    r"(?<!\w)(?P<value>(hf_|gh[pousr]_|sk-([a-z]+\d*-)*)[^\W_]{16}[\w-]*|AKIA[A-Z\d]{16}"
    r"|(github_pat_|glpat-|xox.-|sk-(proj|ant)-)[\w-]{16,}|eyJ[\w-]{8,}\.[\w.-]+)",
    r"""(://[^\s/:]*:(?!\d+[/,'"])|(https?|rediss?)://(?![^\s/]*:))(?P<value>[^\s/@][^\s@]*(@[^\s/@]*)*)@""",
    # A login with no scheme before it.
    r"(?<![\w/:@.-])[\w.-]+:(?P<value>[^\s/@:'\"]+)@(?=(tcp|unix)\(|[\w.-]+:\d+\b)",
    rf"(?<=//env:){_NAME}=(?P<value>.+?)(?=(?<!:)//|'| -|$)",  # in --tx
    rf"""(?<='){_NAME}=(?P<value>('"'"'|[^'\n])+)'""",  # a word that shlex quoted
    rf"(?P<name>[?&]key)={_VALUE}",
    rf"{_NAME}={_VALUE}",
    rf"(?<!\.)(?=-){_NAME}( +|',(?= ') )(?!'?-){_VALUE}",
    rf"""{_NAME}\\?['"]: ?(?=\\?['"]){_VALUE}""",
    rf"(?i:\b(authorization|cookie|(x-[\w-]*|api-)(key|token)): ?(\w+ (?=[^\s-]))?){_VALUE}",
)
_CUE = re.compile(rf"{_WORD}|^(amz|hf|gh[pousr]|sk|glpat|xox.)$|^(akia|eyj)".encode())
_LETTERS = bytes(each if bytes([each]).isalpha() else 32 for each in range(256)).lower()
_TABLES = ("env", "vary", "winner", "settings")  # their keys are variables and flags
_COMMANDS = ("flags", "added_flags", "server", "client", "command")
_IDENTITIES = ("host", "model", "case", "mode", "id", "checks", "path", "workspace")
_SHORTEST_SOUGHT, _SHORTEST_INHERITED = 5, 8  # a shorter value would be found by chance


def names_a_secret(text: str) -> bool:
    return bool(re.search(_WORD, text))


def _is_secret(name: str, value: str) -> bool:
    return names_a_secret(name) and not _HARMLESS.fullmatch(f"{name}={value}")


class Secrets:
    """It withholds what stands under a secret's name, and the values that it knows anywhere."""

    def __init__(self, named_in: Any = None, inherited: Mapping[str, str] | None = None) -> None:
        """It learns the values in `named_in`, which is plain data, and is falsy without any."""
        self._found: set[str] = set()
        self._sought: list[tuple[re.Pattern[str], str, bool]] = []
        self.withhold_in(named_in)
        self._named = set(self._found)
        for name, value in (inherited or {}).items():
            if not os.path.exists(value):
                self.withhold_in(value, name, "env")
        values = self._named | {each for each in self._found if len(each) >= _SHORTEST_INHERITED}
        self._sought = list(_patterns(values))

    @classmethod
    def of(cls, configuration: Any, *arguments: str) -> "Secrets":
        """It knows those of a `Configuration`, of more arguments, and of inherited variables."""
        return cls([configuration.settings.model_dump(mode="json"), list(arguments)], os.environ)

    def __bool__(self) -> bool:
        return bool(self._named)

    def occur_in(self, json_line: str) -> bool:
        text = re.sub(r"\\[nrt]", " ", json_line)
        return any(each.search(json_line) or each.search(text) for each, _, _ in self._sought)

    def withhold(self, text: str, may_be_a_name: bool = False) -> str:
        for pattern, value, is_a_word in self._sought:
            if not (is_a_word and may_be_a_name) and pattern.search(text):
                text = pattern.sub(self._mark(value), text)
        for each in _IN_TEXT if has_cue(text.encode(errors="replace")) else ():
            text = re.sub(each, self._in_match, text)
        return text

    def withhold_in(self, data: Any, key: str = "", parent: str = "") -> Any:
        """Return a copy of plain data. `key` and `parent` say where it stands."""
        if isinstance(data, dict):
            own = {"value": (key, parent)}  # a setting's value stands under the setting's name
            if "instead_of" in data:  # a tuning's switch
                own = dict.fromkeys(("value", "instead_of"), (str(data.get("key")), "vary"))
            return {k: self.withhold_in(v, *own.get(k, (str(k), key))) for k, v in data.items()}
        is_variable = parent in _TABLES or key.startswith("$")
        if isinstance(data, list):
            words = zip(["", *data], data, strict=False)
            return [self._in_word(str(before), word, key, parent) for before, word in words]
        if is_variable and isinstance(data, str | int | float) and _is_secret(key, str(data)):
            return self._mark(str(data))
        if not isinstance(data, str) or (key in _IDENTITIES and not is_variable):
            return data
        # A password such as "passed" or "baseline" must not change a verdict or a mode's name.
        return self.withhold(data, parent != "env" and bool(re.fullmatch(r"\S+( \w+)?", data)))

    def _in_word(self, before: str, word: Any, key: str, parent: str) -> Any:
        if not isinstance(word, str) or parent == "vary":
            return self.withhold_in(word, key, parent)
        if re.fullmatch(r"-[\w.-]+", before) and word[:1] != "-" and _is_secret(before, word):
            return self._mark(word)
        name, _, value = word.partition("=")
        if re.fullmatch(r"-[\w.-]+|\w+", name) and before != "-c" and _is_secret(name, value):
            return f"{name}={self._mark(value)}"
        return self.withhold(word) if key in _COMMANDS else self.withhold_in(word, key)

    def _in_match(self, found: re.Match[str]) -> str:
        name, value = found.groupdict().get("name"), found["value"]
        if name and not _is_secret(name, value):
            value = self.withhold(value)
        else:
            value = self._mark(value.replace("""'"'"'""", "'"))
        start, end = (place - found.start() for place in found.span("value"))
        return found[0][:start] + value + found[0][end:]

    def _mark(self, value: str) -> str:
        if MARK.match(value) or value.startswith("(withheld"):
            return value
        self._found.add(value)
        digest = hmac.digest(_key(), value.encode(errors="backslashreplace"), "sha256").hex()
        return f"withheld-{hmac.digest(_key(), b'', 'sha256').hex()[:4]}-{digest[:8]}"


def has_cue(text: bytes) -> bool:
    """Say quickly whether a text, or a line of JSON, may hold a secret's name or shape."""
    words = text.replace(b'"key": ', b"").replace(b"\\n", b" ").translate(_LETTERS).split()
    return any(map(_is_cue, words)) or bool(re.search(rb":[^\s\"]+@", text))


@lru_cache(1 << 16)
def _is_cue(word: bytes) -> bool:
    return bool(_CUE.search(word))


def _patterns(values: Iterable[str]) -> Iterator[tuple[re.Pattern[str], str, bool]]:
    """Yield each way in which a text may repeat a value, and whether that is an ordinary word."""
    forms: dict[str, str] = {}
    for value in sorted(values):
        escaped = quote(value, "", errors="replace"), unquote(value), json.dumps(value)[1:-1]
        parts = *value.splitlines(), re.sub(r"(?i)^(bearer|basic|token) ", "", value)
        forms |= {form: forms.get(form, value) for form in (*escaped, *parts)} | {value: value}
    for form in sorted((f for f in forms if len(f) >= _SHORTEST_SOUGHT), key=len, reverse=True):
        # Each level of quoting adds quotes and backslashes.
        pattern = r"""['"\\]+""".join(map(re.escape, re.split(r"""['"\\]+""", form)))
        if is_a_word := bool(re.fullmatch(r"[A-Za-z_]{,11}|\d{,7}|.{,5}", form)):
            pattern = rf"(?<![\w/.-]){pattern}(?![\w/-]|\.\w)"
        yield re.compile(pattern), forms[form], is_a_word
    for form, value in forms.items():
        if re.fullmatch(r"[\w+/=.-]{20,}", form):  # a quoted line may be cut short within it
            yield re.compile(rf"{re.escape(form[:12])}[\w+/=.-]*"), value, True


@cache
def _key() -> bytes:
    """It is made when first needed: for this user, or else for this workspace or process."""
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    beside_scratch = Workspace.around(Path.cwd()).tmp.with_name("marks.key")
    for path in Path(home, "recqual/marks.key"), beside_scratch:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as new:
                new.write(os.urandom(32))
                os.link(new.name, path)  # which fails if there is one
        with contextlib.suppress(OSError):
            if key := path.read_bytes():
                return key
    return os.urandom(32)


def differ_by_key(before: object, after: object) -> bool:
    """Say whether they are alike but for marks of two keys, which may stand for equal secrets."""
    old, new = str(before), str(after)
    return MARK.sub("", old) == MARK.sub("", new) and MARK.findall(old) != MARK.findall(new)


def refuse_tokens(values: Mapping[str, Any], place: str) -> None:
    """Before anything else looks at the values, since other messages quote them."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    for keys, text in _texts(values, ()):
        # Another program's variable is that program's business.
        is_named = keys[-1] == TOKEN_VARIABLE or (
            "env" not in keys and _SECRET_KEY.fullmatch(keys[-1])
        )
        is_known = len(token) >= _SHORTEST_TOKEN and token in text
        if is_named or is_known or ("store" in keys and _LOGIN_IN_URL.match(text)):
            raise InputError(
                f"{place}: {'.'.join(keys)} holds a token, which others may have seen by now. "
                f"Remove it and rotate it. Then set {TOKEN_VARIABLE}, or run `atomgit login`."
            )
        if MARK.search(text):
            raise InputError(
                f"{place}: {'.'.join(keys)} needs a secret that the run's record withheld. "
                f"Give it again, with the real value in place of each `withheld-…`: {text}"
            )


def _texts(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _texts(inner, (*keys, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner, keys)
    elif isinstance(value, str):
        yield keys, value
