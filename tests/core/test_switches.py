"""Two modes differ only in what the user made them differ in."""

import pytest
import tomli_w

from recqual.core.config.configuration import configure
from recqual.core.config.selection import at_each_threads, select
from recqual.core.errors import InputError

ONEDNN, KDNN = "TF_ENABLE_ONEDNN_OPTS", "TF_ENABLE_KDNN_OPTS"


def configured(folder, toml, **options):
    (folder / "recqual.toml").write_text(toml)
    return configure(folder, options)


def mode_m(folder, table, baseline="", **options):
    toml = f"[modes.baseline]\n{baseline}\n[modes.m]\n{table}"
    return at_each_threads(configured(folder, toml, **options), "m")[0]


@pytest.mark.parametrize(
    ("baseline", "table", "switches"),
    [
        ("", "env.MINE = 1", "00"),
        ("", f"env.{ONEDNN} = 1", "10"),
        ("", 'flags = ["--enable_kdnn"]', "01"),
        ("", 'server = ["s", "--enable-kdnn=yes"]', "01"),
        ("", f'flags = ["--enable_kdnn"]\nenv.{KDNN} = 0', "00"),
        ("", f"vary.{ONEDNN} = [1, 0]", "00"),
        ("", 'base = "dnn"', "10"),
        ("", 'base = "kdnn"', "01"),
        ("", 'base = "xla"', "00"),
        (f"env.{ONEDNN} = 1", "", "10"),
        (f"env.{ONEDNN} = 1", 'base = "baseline"', "10"),
        (f"env.{ONEDNN} = 1", f"env.{ONEDNN} = 0", "00"),
        ('base = "dnn"', 'base = "xla"', "10"),
        ('flags = ["--enable_kdnn=true"]', "", "01"),
        ('flags = ["--enable_kdnn=true"]', 'flags = ["--noenable_kdnn"]', "00"),
    ],
)
def test_a_mode_takes_the_baselines_switches_unless_it_sets_them(
    tmp_path, baseline, table, switches
):
    env = mode_m(tmp_path, table, baseline).env
    assert env[ONEDNN] + env[KDNN] == switches


def test_nothing_else_of_the_baselines_table_is_taken(tmp_path):
    mode = mode_m(tmp_path, "", 'env.OWN = 1\nthreads = "2x2"\nflags = ["--annc"]')
    assert (mode.environment, mode.flags) == ({ONEDNN: "0", KDNN: "0"}, [])


@pytest.mark.parametrize(
    ("baseline", "table", "forbidden"),
    [
        ("", f"env.{ONEDNN} = 1", []),
        ("", 'base = "baseline"', ["_Mkl*", "_XlaRun"]),
        ('base = "dnn"', 'base = "baseline"', ["_XlaRun"]),
        ('base = "dnn"', f'base = "baseline"\nenv.{ONEDNN} = 0', ["_Mkl*", "_XlaRun"]),
    ],
)
def test_a_switch_brings_no_evidence_that_would_fail_the_mode(tmp_path, baseline, table, forbidden):
    evidence = mode_m(tmp_path, table, baseline).evidence
    assert (evidence.ops, evidence.no_ops) == ([], forbidden)


def test_the_control_and_a_host_have_the_same_switches(tmp_path):
    toml = f"[modes.m]\n[hosts.far.modes.baseline]\nenv.{ONEDNN} = 1"
    first, control = select(configured(tmp_path, toml, mode="m", control=True), False).served_modes
    assert first.set_up == control.set_up
    assert control.env == {ONEDNN: "0", KDNN: "0"}
    assert at_each_threads(configure(tmp_path, {}, as_host="far"), "m")[0].env[ONEDNN] == "1"


@pytest.mark.parametrize("baseline", ["", 'base = "kdnn"'])
@pytest.mark.parametrize("value", [False, True])
@pytest.mark.parametrize("key", [ONEDNN, KDNN, "--enable_kdnn"])
def test_a_table_with_tuned_values_is_the_mode_that_was_tried(tmp_path, baseline, key, value):
    declared = mode_m(tmp_path, f'vary."{key}" = [false, true]', baseline)
    tried = declared.model_copy(update=declared.with_switches({key: value}))
    table = configure(tmp_path, {}).settings.modes["m"].with_switches({key: value})
    pasted = f"[modes.baseline]\n{baseline}\n" + tomli_w.dumps({"modes": {"m": table}})
    assert at_each_threads(configured(tmp_path, pasted), "m")[0].set_up == tried.set_up
    assert tried.env[ONEDNN if key == ONEDNN else KDNN] == str(int(value))


INTRA, INTER = "intra_op_parallelism_threads: 4", "inter_op_parallelism_threads: 4"
NAMED = 'session_config = "c.pbtxt"\n'


@pytest.mark.parametrize(
    ("config", "table", "options"),
    [
        (INTRA, NAMED + 'threads = "1x4"', {}),
        (INTER, NAMED + 'threads = "4x1"', {}),
        ("inter_op_parallelism_threads: -1", NAMED + 'threads = "4x1"', {}),
        ("session_inter_op_thread_pool { num_threads: 4 }", NAMED + 'threads = "4x1"', {}),
        (f"\ufeffof_a_patched_build {{ a: 1 }}\n{INTRA}", NAMED + 'threads = "1x1"', {}),
        (
            f"graph_options {{ rewrite_options {{ remapping: KDNN_ON }} }}\n{INTRA}",
            NAMED + 'threads = "1x1"',
            {},
        ),
        (INTRA, NAMED, {"threads": "4x1,2x1"}),
        (INTRA, NAMED + 'vary.threads = ["4x1", "2x1"]', {}),
        (INTRA, NAMED + "env.TF_NUM_INTRAOP_THREADS = 2", {}),
        (INTER, NAMED + "vary.TF_NUM_INTEROP_THREADS = [4, 2]", {}),
        (INTRA, 'threads = "1x1"\nflags = ["--session_config_pbtxt=c.pbtxt"]', {}),
        (INTRA, 'threads = "1x1"\nserver = ["s", "-session_config_pbtxt", "c.pbtxt"]', {}),
        (INTRA, 'threads = "1x1"\nvary."--session_config_pbtxt" = ["other", "c.pbtxt"]', {}),
        (INTRA, 'threads = "1x1"\nenv.RECQUAL_SESSION_CONFIG = "c.pbtxt"', {}),
    ],
)
def test_a_session_config_that_overrules_threads_is_refused(
    tmp_path, monkeypatch, config, table, options
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.pbtxt").write_text(config)
    with pytest.raises(InputError, match=r"recqual.toml: modes.m: c.pbtxt sets \w+ to (4|-1)"):
        mode_m(tmp_path, table, **options)


@pytest.mark.parametrize(
    ("config", "table"),
    [
        (f"{INTRA}\n{INTER}", ""),
        (f"{INTRA}\n{INTER}", 'threads = "4x4"'),
        (INTRA, 'vary.threads = ["4x1", "4x2"]'),
        (INTRA, "env.TF_NUM_INTEROP_THREADS = 2"),
        (f"# {INTER}\nintra_op_parallelism_threads: 0", 'threads = "1x1"'),
        ("use_per_session_threads: true\nsession_inter_op_thread_pool {}", 'threads = "1x1"'),
        ("no config {", 'threads = "1x1"'),
    ],
)
def test_a_session_config_that_agrees_with_threads_is_taken(tmp_path, config, table):
    (tmp_path / "c.pbtxt").write_text(config)
    assert mode_m(tmp_path, NAMED + table).session_config == tmp_path / "c.pbtxt"


def test_a_varied_variable_that_threads_would_overrule_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"modes.m.vary: .*TF_NUM_INTRAOP_THREADS"):
        mode_m(tmp_path, 'threads = "1x1"\nvary.TF_NUM_INTRAOP_THREADS = [1, 2]')


@pytest.mark.parametrize("threads", ['threads = "1x1"', 'vary.threads = ["2x1", "1x1"]'])
def test_threads_do_not_overrule_a_modes_own_variable(tmp_path, threads):
    with pytest.raises(InputError, match=r"modes.m.env: .*TF_NUM_INTRAOP_THREADS=2"):
        mode_m(tmp_path, f"{threads}\nenv.TF_NUM_INTRAOP_THREADS = 2")
    assert mode_m(tmp_path, f"{threads}\nenv.TF_NUM_INTEROP_THREADS = 1")
