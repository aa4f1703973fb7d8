"""A variant in place of the original, and mistakes in naming variants."""

import pytest
from support.workspace import Workspace

from recqual.core.config.selection import select
from recqual.core.config.settings import configure
from recqual.core.config.variants import variant_names
from recqual.core.errors import InputError
from recqual.core.results.comparability import unlike_inputs
from recqual.core.results.entries import ModelUsed
from recqual.core.results.record import Record
from recqual.fixtures.remote.parcel import Parcel


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, shared_builds):
    return Workspace(tmp_path_factory.mktemp("in place"), shared_builds)


@pytest.fixture(scope="module")
def run(workspace):
    checks = "test_ops or test_tables or test_signature or test_timeline"
    return workspace.pytest("--variant=int8", "--traces=2", "-k", checks)


def test_the_variant_is_served_and_checked_against_its_own_scores(run):
    assert run.exit_code == 0, run.output
    assert run.checks("passed").keys() == run.checks().keys()
    (vetted,) = run.report["vetted"]
    assert vetted["reference"].startswith("TensorFlow on one thread")
    (model,) = run.report["models"]
    assert {row["bytes"] for row in model["storage"] if row["is_table"]} == {2000 * 12, 2000 * 5}
    assert model["training"] is None
    served = run.folder / "inputs/wd_dcn/saved_model/1/variables/variables.data-00000-of-00001"
    assert served.stat().st_size == model["variable_file_bytes"]


def test_the_first_screen_says_that_it_is_a_variant(run):
    assert "Model wd_dcn: variant int8" in run.output
    assert "not the original" in run.notes
    assert ">variant int8</strong>" in (run.folder / "report.html").read_text()


def test_a_variant_is_other_work_than_its_original(run):
    record = Record.read(run.folder)
    (used,) = record.all(ModelUsed)
    original = used.model_copy(update={"variant": None})
    before = Record(run.folder, [original if each is used else each for each in record.entries])
    place = (used.host, "wd_dcn", "usual")
    assert list(unlike_inputs(record, place, record, place)) == []
    (unlike,) = unlike_inputs(before, place, record, place)
    assert unlike.startswith("Model wd_dcn: the original against the variant int8")


def test_an_exported_variant_keeps_its_familys_contract(workspace, run):
    built = workspace.recqual("build", "--model=wd_dcn", "--variant=int8", "--out=out")
    assert built.exit_code == 0, built.output
    again = workspace.pytest("--model=wd_dcn", "--saved-model=out", "-k", "test_ops or test_tables")
    assert again.exit_code == 0, again.output
    assert "Model wd_dcn: variant int8, supplied" in again.output


def test_a_variant_cannot_be_its_own_original(workspace):
    refused = workspace.pytest("-m", "compression", "--variant=int8")
    assert refused.exit_code == 4
    assert "Use --variants int8" in refused.output


@pytest.mark.parametrize(
    ("own", "options", "words"),
    [
        (
            "mine",
            {"variants": "fp16,int"},
            "--variants: unknown variant `int`. Did you mean `int8`",
        ),
        ("mine", {"variant": "mien"}, "--variant: unknown variant `mien`. Did you mean `mine`"),
        ("int8", {}, 'own_variants.int8: that name is taken. Choose another, such as "my_int8"'),
        ("mine", {"variant": "mine", "model": "all"}, "mine is a variant of one model"),
    ],
)
def test_a_wrong_name_is_refused_up_front(tmp_path, own, options, words):
    workspace = Workspace(tmp_path, small=False)
    workspace.write("own/saved_model.pb", "")
    workspace.configure(f'[own_variants]\n{own} = "own"\n')
    with pytest.raises(InputError, match=words):
        select(configure(tmp_path, options), contract_alone=False)
    assert variant_names(configure(tmp_path, {}).settings)[:3] == ["fp16", "int8", "pruned"]


def test_an_own_variant_travels_to_a_host(tmp_path):
    home, there = Workspace(tmp_path / "home", small=False), tmp_path / "there"
    home.write("own/1/saved_model.pb", "the variant")
    home.configure('[own_variants]\nmine = "own"\n')
    parcel = Parcel({"recqual.toml": home.root / "recqual.toml"}, {}, [])
    parcel = parcel.for_host(configure(home.root, {}), "arm")
    for place, file in parcel.files.items():
        (there / place).parent.mkdir(parents=True, exist_ok=True)
        (there / place).write_bytes(file.read_bytes())
    arrived = configure(there, parcel.options, as_host="arm").settings.own_variants["mine"]
    assert arrived.is_relative_to(there)
    assert (arrived / "1/saved_model.pb").read_text() == "the variant"
