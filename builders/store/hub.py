"""A repository on a Hugging Face-style hub, such as AtomGit, as a store."""

import contextlib
import ipaddress
import json
import logging
import os
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TypeVar

import httpx2
import huggingface_hub as hub
from huggingface_hub import constants, file_download
from huggingface_hub.utils.tqdm import disable_progress_bars
from pydantic import SecretStr

from recqual.analysis.quoting import shortened
from recqual.builders.store.base import Checksum, Outgoing, StoreError
from recqual.core.config.secrets import TOKEN_VARIABLE
from recqual.core.errors import InputError
from recqual.hosts.host import progress

Answer = TypeVar("Answer")

_PAUSES_S = (0.5, 1.0, 2.0)
_LONGEST_PAUSE_S = 120
_TIMEOUT = httpx2.Timeout(120, connect=10)


class HubStore:
    """It reads one revision throughout, so that an upload meanwhile cannot mix two."""

    def __init__(self, endpoint: str, repository: str) -> None:
        self.name = f"{endpoint}/{repository}"
        self._url, self._repository = httpx2.URL(endpoint), repository
        self._token, self._token_source = find_token()
        self._api = hub.HfApi(
            endpoint, token=self._token.get_secret_value() if self._token else False
        )
        # Xet goes round our client. Telemetry and a cached login belong to another hub.
        constants.HF_HUB_DISABLE_XET = constants.HF_HUB_DISABLE_TELEMETRY = True
        constants.HF_HUB_DISABLE_IMPLICIT_TOKEN = True
        logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)  # it quotes signed URLs
        disable_progress_bars()
        hub.set_client_factory(self._client)

    def sizes(self, folder: str = "") -> dict[str, int]:
        below = f"{folder}/" if folder else ""
        return {path: file.size for path, file in self._files.items() if path.startswith(below)}

    def unfinished(self, folder: str) -> list[str]:
        return []  # a commit is all or nothing

    def checksum(self, path: str) -> Checksum:
        file = self._files[path]
        if file.lfs:
            return Checksum("sha256", file.lfs.sha256)
        return Checksum("git-sha256" if len(file.blob_id) == 64 else "git-sha1", file.blob_id)

    def read(self, path: str, skip: int, into: BinaryIO) -> None:
        url = hub.hf_hub_url(
            self._repository, path, revision=self._revision, endpoint=self._api.endpoint
        )
        start, size = into.tell() - skip, self._files[path].size

        def read_the_rest() -> None:
            headers = {"Accept-Encoding": "identity"}  # or a range would not be one of the file
            if self._token:
                headers["Authorization"] = f"Bearer {self._token.get_secret_value()}"
            done = into.tell() - start
            file_download.http_get(url, into, resume_size=done, headers=headers, expected_size=size)

        self._retried(f"read {path}", read_the_rest)

    def write(self, files: Sequence[Outgoing], remove: Sequence[str], title: str) -> None:
        def commit() -> None:
            with contextlib.ExitStack() as opened:
                changes: list[hub.CommitOperation] = [
                    hub.CommitOperationAdd(each.path, opened.enter_context(each.open()))
                    for each in files
                ]
                changes += map(hub.CommitOperationDelete, remove)
                # The library's threads would send every file they have begun, even after Ctrl-C.
                # This way the interruption closes the files under them, and that ends them.
                sender = ThreadPoolExecutor(1)
                opened.callback(sender.shutdown, wait=False)
                send, named = self._api.create_commit, self._repository
                sender.submit(send, named, changes, commit_message=title, revision=branch).result()

        if self._token is None:
            raise StoreError(f"an upload to {self.name} needs a token. {self._token_remedy}")
        branch = self._default_branch()
        self._retried("upload", commit)
        del self._files, self._revision

    def _default_branch(self) -> str | None:
        """The one that reading sees. A hub does not name it, and the library would take `main`."""

        def branches() -> list[hub.GitRefInfo]:
            try:
                return self._api.list_repo_refs(self._repository).branches
            except hub.errors.HfHubHTTPError as error:
                if error.response.status_code == 404:  # not every hub lists them
                    return []
                raise

        revision, listed = self._revision, self._retried("list its branches", branches)
        names = [each.name for each in listed if each.target_commit == revision]
        return min(names, key=lambda name: (name != "main", name != "master"), default=None)

    @cached_property
    def _revision(self) -> str | None:
        return self._retried("look", lambda: self._api.model_info(self._repository).sha)

    @cached_property
    def _files(self) -> dict[str, hub.RepoFile]:
        revision = self._revision

        def list_all() -> dict[str, hub.RepoFile]:
            tree = self._api.list_repo_tree(self._repository, recursive=True, revision=revision)
            return {each.path: each for each in tree if isinstance(each, hub.RepoFile)}

        return self._retried("list its files", list_all)

    def _client(self) -> httpx2.Client:
        def keep_the_token_home(request: httpx2.Request) -> None:
            # A hub names other hosts: in redirects, next pages and upload addresses.
            if _origin(request.url) != _origin(self._url) or not self._is_private:
                request.headers.pop("Authorization", None)
            # The library turns timeouts off for some calls, and a silent hub would hang them.
            if None in request.extensions["timeout"].values():
                request.extensions["timeout"] = _TIMEOUT.as_dict()

        hooks = {"request": [keep_the_token_home]}
        return httpx2.Client(event_hooks=hooks, follow_redirects=True, timeout=_TIMEOUT)

    @property
    def _is_private(self) -> bool:
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(self._url.host).is_loopback:
                return True
        return self._url.scheme == "https" or self._url.host == "localhost"

    @property
    def _token_remedy(self) -> str:
        if self._token is None:
            return f"Set {TOKEN_VARIABLE}, or run `atomgit login` from an environment of its own."
        if not self._is_private:
            return "The token is not sent over plain http. Use https."
        return f"Check the token in {self._token_source}, and its rights."

    def _retried(self, doing: str, call: Callable[[], Answer]) -> Answer:
        pauses = list(_PAUSES_S)
        while True:
            try:
                return call()
            except Exception as error:  # a strange reply can surface as nearly any error
                cause = _http_cause(error)
                if cause is None and isinstance(error, OSError) and error.errno:
                    raise  # our own disk's
                why, pause_s = self._explain(cause or error), _pause_for(cause, pauses)
            if pause_s is None:
                raise StoreError(f"{self.name}: could not {doing}: {why}")
            progress.info("  trying again in %g s: %s", pause_s, why.partition(". ")[0])
            time.sleep(pause_s)

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, httpx2.TransportError):
            text = f"it is unreachable ({error}). Check --store and the network."
        elif (response := getattr(error, "response", None)) is not None:
            status = response.status_code
            remedy = {
                **dict.fromkeys([401, 403], self._token_remedy),
                404: f"Check that {self._repository} exists, and that you may see it.",
            }.get(status, "Try again later.")
            said = response.headers.get("X-Error-Message")
            text = f"HTTP {status} ({said or response.reason_phrase}). {remedy}"
        else:
            text = f"its reply is not valid ({type(error).__name__}: {error}). Is it a hub?"
        text = text.replace(self._token.get_secret_value(), "***") if self._token else text
        return shortened(re.sub(r"[\x00-\x1f\x7f]+", " ", text), 600)


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _http_cause(error: BaseException | None) -> httpx2.HTTPError | None:
    while error is not None and not isinstance(error, httpx2.HTTPError):
        error = error.__cause__
    return error


def _pause_for(cause: httpx2.HTTPError | None, pauses: list[float]) -> float | None:
    """How long to wait before another try. None if that would be no use."""
    if cause is None or not pauses:
        return None
    if (response := getattr(cause, "response", None)) is None:
        return pauses.pop(0)
    if response.status_code not in (408, 429) and response.status_code < 500:
        return None
    asked = response.headers.get("Retry-After", "")
    pause_s = max(pauses.pop(0), float(asked) if asked.isdecimal() else 0)
    return pause_s if pause_s <= _LONGEST_PAUSE_S else None


def find_token() -> tuple[SecretStr | None, str]:
    """The token, and its source in words. The login state is only read."""
    token, source = os.environ.get(TOKEN_VARIABLE, "").strip(), TOKEN_VARIABLE
    if not token:
        login = Path.home() / ".atomgit" / "config.json"
        token, source = _logged_in(login), str(login)
    # An HTTP library would quote such a header in its error.
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise InputError(f"{source}: the token has an invalid character. Copy it again.")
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
