"""Uploads and downloads, alike on a hub and in a folder."""

import json
import shutil

import pytest
from support.hub import DATASETS, MODELS
from support.stores import contents, lay_out, model
from support.workspace import REPOSITORY

TSV = b"id\tmodel_input\n" + b"".join(b"%d\tg=%d\n" % (n, n) for n in range(400))
DATA = "m/saved_model/1/variables/variables.data-00000-of-00001"
MANIFEST = "m/model.manifest.json"


class OnHub:
    def __init__(self, hub):
        self.address, self._files = hub.url, hub.files
        hub.files[DATASETS] = hub.files[MODELS]

    def put(self, files):
        self._files[MODELS].update(files)

    def remove(self, path):
        del self._files[MODELS][path]

    def files(self):
        return dict(self._files[MODELS])


class InFolder:
    def __init__(self, folder):
        self.address = lay_out(folder, {})

    def put(self, files):
        lay_out(self.address, files)

    def remove(self, path):
        (self.address / path).unlink()

    def files(self):
        return contents(self.address)


@pytest.fixture(params=["hub", "folder"])
def store(request, tmp_path):
    is_hub = request.param == "hub"
    return OnHub(request.getfixturevalue("hub")) if is_hub else InFolder(tmp_path / "store")


@pytest.fixture
def publish(command, store, here):
    def upload(files, *arguments):
        shutil.rmtree(here / "out", ignore_errors=True)
        source = lay_out(here / "out", files)
        done = command("upload-model", store.address, "--source", source, "--force", *arguments)
        assert done.code == 0, done.output
        return done

    return upload


@pytest.mark.parametrize(
    ("stored", "local"),
    [("m/1", "m/1"), ("modelzoo/m/saved_model/1", "m/saved_model/1"), ("m", "m")],
)
def test_what_users_published_is_found_and_nothing_else_is_taken(
    command, store, here, stored, local
):
    store.put(model(stored) | model("m2/1", 1) | model("modelzoo/mm/1", 2) | {"m/m.tsv": TSV})
    done = command("download-model", store.address)
    assert (done.code, done.last_line) == (0, str(here / "models" / local))
    assert contents(here / "models") == model(local)


def test_a_flat_tsv_is_found_and_named(command, store, here):
    store.put({"mm.tsv": b"other"})
    assert "Known: mm." in command("download-dataset", store.address).output
    store.put({"m.tsv": TSV})
    assert command("download-dataset", store.address).code == 0
    assert contents(here / "dataset") == {"m/m.tsv": TSV}


def test_the_highest_version_is_taken(command, store, here):
    store.put(model("m/2", 2) | model("m/10", 10))
    command("download-model", store.address, "--root=own")
    assert contents(here / "own") == model("m/10", 10)


def test_a_missing_model_fails_and_names_those_that_are_there(command, store, here):
    store.put(model("dlrm/1") | model("modelzoo/wd_dcn/1") | {"only_data/a.tsv": TSV})
    done = command("download-model", store.address)
    assert done.code == 4
    assert done.output.endswith("has no model `m`. Known: dlrm, wd_dcn.\n")
    assert not (here / "models").exists()


@pytest.mark.parametrize(
    ("action", "names"),
    [
        ("download-model", ["m/m.tar.gz.part00", "m/m.tar.gz.part01"]),
        ("download-model", ["m/1/saved_model.pb", "m/1/variables/variables.data.part_aa"]),
        ("download-dataset", ["m/m.tsv.001", "m/m.tsv.002"]),
    ],
)
def test_an_old_split_archive_is_refused_by_name(command, store, action, names):
    store.put(dict.fromkeys(names, b"x"))
    done = command(action, store.address)
    assert done.code == 1
    assert "split archive" in done.output
    assert names[-1].removeprefix("m/") in done.output


def test_a_model_that_lacks_a_shard_is_refused(command, store):
    store.put(model("m/saved_model/1"))
    store.remove(DATA)
    assert "is incomplete: it lacks" in command("download-model", store.address).output


def test_parts_are_joined_again(command, store, publish, here):
    publish(model("7"), "--store-part-mb=0.004")
    assert [len(data) for path, data in sorted(store.files().items()) if DATA in path] == [
        4000,
        4000,
        1000,
    ]
    assert all(path.startswith("m/") for path in store.files())
    assert command("download-model", store.address).code == 0
    assert contents(here / "models") == model("m/saved_model/1")


def test_parts_of_a_larger_upload_are_listed_never_used_and_pruned_on_request(
    command, store, publish, here
):
    publish(model("1", size=9000), "--store-part-mb=0.004")
    store.put({"m/notes.txt": b"the user's own"})
    old_part = f"{DATA}.part-00003-of-00003"
    assert old_part in publish(model("1", 1, size=5000), "--store-part-mb=0.004").output
    assert old_part in store.files()
    assert old_part.removeprefix("m/") in command("download-model", store.address).output
    assert contents(here / "models") == model("m/saved_model/1", 1, size=5000)

    publish(model("1", 1, size=5000), "--store-part-mb=0.004", "--prune")
    assert [path for path in store.files() if "of-00003" in path] == []
    assert "m/notes.txt" in store.files()


def test_a_tsv_makes_the_round_trip_beside_its_model(command, store, publish, here):
    publish(model("1"))
    lay_out(here / "dataset", {"m/records.tsv": TSV})
    sent = command("upload-dataset", store.address, "--store-part-mb=0.002", "--prune")
    assert sent.code == 0, sent.output
    done = command("download-dataset", store.address, "--root=both")
    assert done.last_line == str(here / "both/m/m.tsv")
    command("download-model", store.address, "--root=both")
    assert contents(here / "both") == {"m/m.tsv": TSV} | model("m/saved_model/1")


def test_a_tsv_that_cannot_be_read_is_not_uploaded(command, store, here):
    lay_out(here / "dataset", {"m/m.tsv": b"id\tmodel_input\n"})
    assert "no records" in command("upload-dataset", store.address).output
    assert store.files() == {}


def test_a_new_version_replaces_the_old_one_whole_and_keeps_it_aside(command, store, publish, here):
    old = model("m/saved_model/1", 5) | {"m/saved_model/1/assets/stale.txt": b"x"}
    lay_out(here / "models", old)
    publish(model("1"))
    assert command("download-model", store.address).code == 0
    assert contents(here / "models") == model("m/saved_model/1")
    assert contents(here / "models/.replaced") == old


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda store: store.put({DATA: bytes(9000)}), "does not have its checksum"),
        (lambda store: store.put({DATA: b"short"}), "should have 9,000 bytes, and has 5"),
        (lambda store: store.remove(DATA), "should have 9,000 bytes, and is missing"),
        (lambda store: store.put({MANIFEST: b"[1"}), "is damaged: it is not a JSON object"),
        (lambda store: store.put({MANIFEST: b'{"format": 2}'}), "reads format 1, not 2"),
    ],
    ids=["changed", "cut", "gone", "no JSON", "newer"],
)
def test_a_damaged_upload_leaves_the_target_as_it_was(command, store, publish, here, damage, why):
    publish(model("1"))
    damage(store)
    lay_out(here / "models", model("m/saved_model/1", 5))
    done = command("download-model", store.address)
    assert done.code == 1
    assert why in done.output
    assert contents(here / "models") == model("m/saved_model/1", 5)


@pytest.mark.parametrize(
    "path", ["../../out.tsv", "{tmp}/out.tsv", "a/../../../out.tsv", "..\\out.tsv"]
)
def test_no_name_in_a_manifest_leads_out_of_the_target(command, store, tmp_path, path):
    part = {"path": "m.tsv", "bytes": 1, "sha256": "0" * 64}
    files = [part | {"path": path.format(tmp=tmp_path), "parts": [part]}]
    manifest = {"format": 1, "kind": "dataset", "name": "m", "files": files}
    store.put({"m/dataset.manifest.json": json.dumps(manifest).encode(), "m/m.tsv": b"x"})
    assert "points outside the folder" in command("download-dataset", store.address).output
    assert list(tmp_path.rglob("*out.tsv")) == []


def test_a_dry_run_writes_nothing(command, store, here):
    store.put(model("m/1"))
    done = command("download-model", store.address, "--dry-run")
    assert (done.code, done.last_line) == (0, str(here / "models/m/1"))
    assert "1/saved_model.pb (7 bytes)" in done.output
    assert list(here.iterdir()) == []

    source = lay_out(here / "out", model("1", 1))
    done = command("upload-model", store.address, "--source", source, "--dry-run", "--prune")
    assert DATA in done.output
    assert store.files() == model("m/1")


def test_an_upload_of_the_first_format_still_opens(command, store, here):
    store.put(contents(REPOSITORY / "tests/data/store-format-1"))
    assert command("download-dataset", store.address).code == 0
    assert contents(here / "dataset") == {"m/m.tsv": TSV}


def test_a_folder_that_is_not_there_is_no_empty_store(command, here):
    source = lay_out(here / "out", model("1"))
    done = command("upload-model", here / "unmounted", "--source", source, "--force")
    assert (done.code, (here / "unmounted").exists()) == (1, False)


def test_an_upload_follows_no_link_out_of_a_folder(command, here):
    (lay_out(here / "store", {}) / "m").symlink_to(lay_out(here / "elsewhere", {}))
    source = lay_out(here / "out", model("1"))
    done = command("upload-model", here / "store", "--source", source, "--force")
    assert "points outside the store" in done.output
    assert contents(here / "elsewhere") == {}
