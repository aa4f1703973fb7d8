"""Where the store's token comes from."""

import json
import os
from pathlib import Path

from pydantic import SecretStr

from recqual.core.config.secrets import TOKEN_VARIABLE
from recqual.core.errors import InputError


def find_token() -> tuple[SecretStr | None, str]:
    """The token, and its source in words. The login state is only read."""
    token, source = os.environ.get(TOKEN_VARIABLE, "").strip(), TOKEN_VARIABLE
    if not token:
        login = Path.home() / ".atomgit" / "config.json"
        token, source = _logged_in(login), str(login)
    # An HTTP library would quote such a header in its error.
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise InputError(f"{source}: the token has a character that no token has. Copy it again.")
    return SecretStr(token) if token else None, source


def _logged_in(login: Path) -> str:
    try:
        return str(json.loads(login.read_bytes()).get("token") or "").strip()
    except FileNotFoundError:
        return ""
    except (OSError, ValueError, AttributeError):
        raise InputError(
            f"{login} cannot be read. Run `atomgit login` again, or set {TOKEN_VARIABLE}."
        ) from None
