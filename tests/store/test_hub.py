"""The real huggingface_hub client against a hub on loopback: its faults, and the token."""

import io
import json
import signal
import socket
import threading

import pytest
from support.hub import MODELS, Hub
from support.stores import TOKEN, contents, lay_out, model

from recqual.builders.store.base import Outgoing
from recqual.builders.store.hub import HubStore

DATA = "m/1/variables/variables.data-00000-of-00001"


def upload(command, hub, here):
    source = lay_out(here / "out", model("1", size=9000) | {"1/assets/a.txt": bytes(2000)})
    return command("upload-model", hub.url, "--source", source, "--force")


def test_large_files_go_through_lfs_and_the_manifest_comes_last(command, hub, here):
    done = upload(command, hub, here)
    assert (done.code, done.last_line) == (0, f"{hub.url}/{MODELS}/m")
    (commit,) = hub.commits
    assert commit[-1] == "m/model.manifest.json"
    # One file whole, and one in three chunks.
    assert sum(method == "PUT" for _, method, _, _ in hub.requests) == 1 + 3


def test_an_upload_goes_to_the_default_branch(command, hub, here):
    hub.branch = "master"
    assert (upload(command, hub, here).code, len(hub.commits)) == (0, 1)


def test_a_hub_that_lists_no_branches_takes_an_upload(command, hub, here):
    hub.faults.append(("/refs", 404))
    assert (upload(command, hub, here).code, hub.faults) == (0, [])


def test_a_file_that_the_hub_ignored_is_an_error(command, hub, here):
    hub.ignored.add("m/saved_model/1/variables/variables.index")
    assert "variables.index did not arrive as it was sent" in upload(command, hub, here).output


@pytest.mark.parametrize(
    "fault", [("GET /api/models/[^/]+/[^/]+$", 429), ("/tree/", 429), ("/resolve/", 503)]
)
def test_a_busy_hub_is_asked_again(command, hub, here, fault):
    hub.files[MODELS].update(model("m/1"))
    hub.faults.append(fault)
    assert command("download-model", hub.url).code == 0
    assert (contents(here / "models"), hub.faults) == (model("m/1"), [])


def test_an_upload_is_tried_again(command, hub, here):
    hub.faults.append(("/commit/", 429))
    assert upload(command, hub, here).code == 0
    assert (len(hub.commits), hub.faults) == (1, [])


def test_ctrl_c_ends_an_upload_without_waiting_for_its_files(hub):
    closing, sent_whole = threading.Event(), []
    both_begun = threading.Barrier(
        2, lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    )

    class Slow(io.BytesIO):
        def read(self, *size):
            if any("/batch" in path for _, _, path, _ in hub.requests) and not sent_whole:
                both_begun.wait(20)
                if not closing.wait(20):
                    sent_whole.append(self)
            return super().read(*size)

        def close(self):
            super().close()
            closing.set()

    files = [Outgoing(name, 2000, lambda name=name: Slow(name.encode() * 2000)) for name in "ab"]
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            HubStore(hub.url, MODELS).write(files, [], "title")
    finally:
        signal.signal(signal.SIGINT, before)
    assert (sent_whole, hub.commits) == ([], [])


def test_a_cut_connection_goes_on_where_it_was(command, hub, here):
    files = model("m/1", size=12 << 20)
    hub.files[MODELS].update(files)
    hub.faults.append(("GET /objects/", 11 << 20))
    assert command("download-model", hub.url).code == 0
    assert contents(here / "models") == files
    assert hub.requests[-1][3]["Range"] is None  # the small file after it
    assert any(headers["Range"] == f"bytes={10 << 20}-" for *_, headers in hub.requests)


def test_nothing_appears_until_all_is_there_and_nothing_is_fetched_twice(command, hub, here):
    hub.files[MODELS].update(model("m/1"))
    hub.faults += [("variables.index", 500)] * 3
    done = command("download-model", hub.url)
    assert (done.code, (here / "models/m").exists()) == (1, False)
    assert "HTTP 500" in done.output

    for wanted in (["m/1/variables/variables.index"], []):
        hub.requests.clear()
        assert command("download-model", hub.url).code == 0
        assert hub.fetched() == wanted
    hub.requests.clear()
    (here / "models" / DATA).write_bytes(bytes(9000))
    command("download-model", hub.url)
    assert (hub.fetched(), contents(here / "models")) == ([DATA], model("m/1"))


def test_an_unreachable_hub_is_an_error_though_old_files_are_there(command, here):
    lay_out(here / "models", model("m/1"))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        done = command("download-model", f"http://127.0.0.1:{unheard.getsockname()[1]}")
    assert done.code == 1
    assert "it is unreachable" in done.last_line


def test_an_unknown_repository_is_named(command, hub, here):
    (here / "recqual.toml").write_text('store_models = "team/typo"')
    assert (
        "HTTP 404 (Not Found). Check that team/typo exists"
        in command("download-model", hub.url).output
    )


def test_no_name_in_a_listing_leads_out_of_the_target(command, hub, tmp_path):
    hub.files[MODELS].update(model("m/1") | {"m/1/assets/../../../../out": b"x"})
    assert "which is not a safe name" in command("download-model", hub.url).output
    assert list(tmp_path.rglob("out")) == []


def test_the_token_goes_to_the_endpoint_alone(command, hub, here):
    upload(command, hub, here)
    command("download-model", hub.url)
    sent = {(url, headers["Authorization"]) for url, _, _, headers in hub.requests}
    assert sent == {(hub.url, f"Bearer {TOKEN}"), (hub.storage_url, None)}


def test_a_wrong_token_is_not_shown_even_if_the_hub_quotes_it(command):
    with Hub("another-token") as hub:
        done = command("download-model", hub.url)
    assert "HTTP 401 (No access with Bearer ***). Check the token in ATOMGIT_TOKEN" in done.output
    assert (done.code, len(hub.requests)) == (1, 1)


def test_the_login_state_is_used_and_only_read(command, hub, tmp_path, monkeypatch):
    hub.files[MODELS].update(model("m/1"))
    monkeypatch.delenv("ATOMGIT_TOKEN")
    monkeypatch.setenv("HF_TOKEN", "for-another-hub")
    assert "(No access with None). Set ATOMGIT_TOKEN" in command("download-model", hub.url).output

    home = lay_out(
        tmp_path / "home", {".atomgit/config.json": json.dumps({"token": TOKEN}).encode()}
    )
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
    assert command("download-model", hub.url).code == 0
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before


@pytest.mark.parametrize(
    "toml",
    [
        'token = "written-secret"',
        '[store]\naccess_token = "written-secret"',
        'store = "https://me:written-secret@hub.example"',
        '[modes.a]\nenv = { ATOMGIT_TOKEN = "written-secret" }',
        f'[modes.a]\nflags = ["--key={TOKEN}"]',
    ],
)
def test_a_token_in_the_settings_is_refused(command, here, toml):
    (here / "recqual.toml").write_text(toml)
    done = command("download-model", here)
    assert done.code == 4
    assert "rotate it" in done.output
    assert "written-secret" not in done.output
    assert TOKEN not in done.output
