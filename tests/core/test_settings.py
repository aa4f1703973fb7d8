import pytest

from recqual.core.config.configuration import configure
from recqual.core.config.selection import select
from recqual.core.errors import InputError


def configured(folder, toml="", **options):
    (folder / "recqual.toml").write_text(toml)
    return configure(folder, options)


def test_an_option_wins_over_the_file_and_each_value_has_its_source(tmp_path):
    toml = "duration = 30\nqps = [5, 6]\ntimeout-ms = 70"
    described = configured(tmp_path, toml, qps="100, 350").described()
    assert (described["qps"].value, described["qps"].source) == ([100, 350], "option")
    assert described["timeout_ms"].value == 70
    assert described["duration"].source.endswith("recqual.toml")
    assert described["warmup"].source == "default"


def test_a_path_is_relative_to_where_it_was_written(tmp_path):
    below = tmp_path / "below"
    below.mkdir()
    (tmp_path / "recqual.toml").write_text('run_dir = "out"\n[modes.a]\npython = "env/python"')
    settings = configure(below, {"lock_dir": "locks"}).settings
    assert (settings.run_dir, settings.lock_dir) == (tmp_path / "out", below / "locks")
    assert settings.modes["a"].python == str(tmp_path / "env/python")


@pytest.mark.parametrize(
    ("toml", "options", "message"),
    [
        ("duratoin = 3", {}, "recqual.toml: duratoin: unknown key. Did you mean `duration`"),
        ("[modes.a]\nenviron = {}", {}, "recqual.toml: modes.a.environ: unknown key"),
        ("timeout_ms = 1\ntimeout-ms = 2", {}, "a key appears twice"),
        ("", {"duration": "0"}, "--duration: must be greater than 0"),
        ("", {"qps": "nan"}, "--qps: must be a finite number"),
        ("", {"qps": ","}, "--qps: is empty"),
        ("", {"batch": "9-2"}, "--batch: must be a size such as 40"),
        ("", {"endpoint": "localhost:80"}, "--endpoint: must look like brpc://HOST:PORT"),
        ("", {"tsv": "gone.tsv"}, "--tsv: .*gone.tsv does not exist"),
        ("", {"tsv": "."}, "--tsv: .* is not a file"),
        ("", {"model": "wd_dnc"}, "unknown model `wd_dnc`. Did you mean `wd_dcn`. Known: .*wd_dcn"),
        ("", {"case": "ful"}, "wd_dcn has no case `ful`. Did you mean `full`"),
        ("", {"mode": "fast"}, "--mode: unknown mode `fast`.*Known: baseline"),
        ("", {"mode": "baseline", "endpoint": "brpc://127.0.0.1:9"}, "--mode cannot change"),
        ("duration = true", {}, "duration: must be S, not true or false"),
        ("", {"qps": "0.01"}, "--qps: 0.01 QPS sends no whole request in 10 s"),
        ("", {"threads": "16"}, "--threads: must be intra x inter"),
        ("", {"gate": "better"}, "--gate compares modes"),
        ("", {"client_cpus": "9999"}, "--client-cpus: 9999 is not among the usable CPUs"),
        ('[modes.a]\ncpus = "3-1"', {}, "modes.a.cpus: must be a list of CPUs"),
        ('[modes.a]\nbase = "dmm"', {"mode": "a"}, "modes.a.base: no built-in mode `dmm`"),
        ('[modes.a]\nserver = ["/gone"]', {"mode": "a"}, "modes.a.server: cannot run /gone"),
        ('[modes.a]\nevidence.log = "("', {}, "modes.a.evidence.log: is not a regular expression"),
        ('[modes.a]\npython = "/gone/python"', {"mode": "a"}, "modes.a.python: cannot run"),
    ],
)
def test_a_bad_setting_names_its_place(tmp_path, toml, options, message):
    with pytest.raises(InputError, match=message):
        select(configured(tmp_path, toml, **options), contract_alone=False)


def test_a_mode_adds_to_a_built_in_one_and_is_tried_at_each_thread_setting(tmp_path):
    toml = '[modes.dnn]\nenv = { A = 1 }\n[modes.mine]\nbase = "dnn"\nthreads = "4x4"'
    selected = select(configured(tmp_path, toml, mode="dnn,mine", threads="1x2,2x-1"), False)
    labels = ["dnn@1x2", "dnn@2x-1", "mine@1x2", "mine@2x-1"]
    assert [mode.label for mode in selected.modes] == labels
    assert all(mode.evidence.ops == ["_Mkl*"] for mode in selected.modes)
    assert selected.modes[0].environment == {
        "TF_ENABLE_ONEDNN_OPTS": "1",
        "TF_ENABLE_KDNN_OPTS": "0",
        "A": "1",
        "TF_NUM_INTRAOP_THREADS": "1",
        "TF_NUM_INTEROP_THREADS": "2",
    }


def test_among_several_families_set_and_case_apply_to_those_that_have_them(tmp_path):
    for name, case in (("one", "short"), ("two", "long")):
        (tmp_path / "modelzoo" / name).mkdir(parents=True)
        declaration = f'features.{name}.type = "float"\ncases.{case} = {{}}'
        (tmp_path / "modelzoo" / name / "model.toml").write_text(declaration)

    def selected(**options):
        return select(configured(tmp_path, model="one,two", **options), False).families

    assert [family.overrides for family in selected(set="one.role=x")] == [("one.role=x",), ()]
    assert [family.name for family in selected(case="long")] == ["two"]
    with pytest.raises(InputError, match="no selected family declares"):
        selected(set="three.role=x")
    with pytest.raises(InputError, match="no family has the case `lung`"):
        selected(case="lung")
