"""A transfer loses none of a user's files, and leaves out none of a model's."""

import errno
import gzip
import os

import pytest
from support.stores import contents, lay_out, model

TSV = b"id\tmodel_input\n1\tg=1\n"


def test_files_beside_a_model_stay_and_every_replaced_copy_is_kept(command, here):
    own = {"m/notes.txt": b"mine", "m/m.tsv": TSV}
    lay_out(here / "models", model("m", 0) | own)
    for seed in (1, 2, 2):
        done = command("download-model", lay_out(here / "store", model("m", seed)))
        assert contents(here / "models") == model("m", seed) | own
    assert "already there" in done.output
    assert contents(here / "models/.replaced") == model("m", 0) | model("m~2", 1)


def test_a_linked_target_is_replaced_and_what_it_points_to_stays(command, here):
    elsewhere = lay_out(here / "elsewhere", model("1", 5))
    (lay_out(here / "models/m", {}) / "1").symlink_to(elsewhere / "1")
    assert command("download-model", lay_out(here / "store", model("m/1"))).code == 0
    assert (contents(here / "models"), contents(elsewhere)) == (model("m/1"), model("1", 5))


@pytest.mark.parametrize("root", ["store", "store/modelzoo"])
def test_a_download_into_the_store_is_refused(command, here, root):
    store = lay_out(here / "store", model("modelzoo/m"))
    done = command("download-model", store, "--root", root)
    assert (done.code, contents(store)) == (4, model("modelzoo/m"))
    assert "is in the store itself" in done.output


def test_pruning_spares_the_source(command, here):
    store = lay_out(here / "store", model("m/saved_model/1"))
    done = command(
        "upload-model", store, "--root=store", "--force", "--prune", "--store-part-mb=0.004"
    )
    assert (done.code, contents(store)) == (4, model("m/saved_model/1"))


def test_a_file_in_place_of_a_folder_is_named_and_kept(command, here):
    store, blocked = lay_out(here / "store", model("m/1")), lay_out(here / "own", {"m": b"mine"})
    for done in (
        command("download-model", store, "--root=own"),
        command("upload-model", blocked, "--root=store", "--force"),
    ):
        assert "own/m is not a folder" in done.output
    assert contents(blocked) == {"m": b"mine"}


def test_a_full_store_is_named_and_keeps_what_it_had(command, here, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = lay_out(here / "store", model("m/saved_model/1", 5))
    lay_out(here / "models", model("m"))
    monkeypatch.setattr(os, "fsync", full)
    assert f"{store}: No space left" in command("upload-model", store, "--force").output
    assert (contents(store), list(store.rglob(".*"))) == (model("m/saved_model/1", 5), [])


def test_linked_variables_in_a_store_arrive(command, here):
    store = lay_out(here / "store", model("m/1"))
    (store / "m/1/variables").symlink_to((store / "m/1/variables").rename(here / "weights"))
    (store / "m/1/variables/loop").symlink_to(store / "m")
    assert command("download-model", store).code == 0
    assert contents(here / "models") == model("m/1")


def test_what_a_killed_upload_left_is_listed_and_pruned(command, here):
    of_model, of_tsv = (
        "m/saved_model/1/.saved_model.pb.0123abcd.partial",
        "m/.m.tsv.0123abcd.partial",
    )
    store = lay_out(here / "store", {of_model: b"x", of_tsv: b"x"})
    lay_out(here / "models", model("m"))
    assert of_model in command("upload-model", store, "--force").output
    assert (store / of_model).exists()
    command("upload-model", store, "--force", "--prune")
    assert list(store.rglob(".*")) == [store / of_tsv]


def test_a_tsv_that_is_now_compressed_leaves_the_plain_one_over(command, here):
    store = lay_out(here / "store", {"m/m.tsv.part-00001-of-00002": TSV, "m/other.tsv": TSV})
    lay_out(here / "dataset", {"m/records.tsv.gz": gzip.compress(TSV)})
    done = command("upload-dataset", store, "--prune")
    assert done.code == 0, done.output
    assert sorted(contents(store)) == ["m/dataset.manifest.json", "m/m.tsv.gz", "m/other.tsv"]
