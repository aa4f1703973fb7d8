"""Each item of a mode or an interpreter blocks, or warns, for its own reason."""

import os
import shutil

import pytest

from recqual.core.config.configuration import configure
from recqual.core.config.modes import Mode
from recqual.hosts.preflight.machine import judge_quota
from recqual.hosts.preflight.subjects import configured_modes

CPUS = sorted(os.sched_getaffinity(0))
# A server binary whose contract runs elsewhere needs no Python, so no TensorFlow is started.
BINARY = 'validate_container = "elsewhere"\n[modes.m]\nserver = ["sh"]\n'
LOST = BINARY.replace('"sh"', '"bin/predictor_server"')


def states(items):
    return {item: text.partition(":")[0] for item, text in items.items()}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("raise ImportError('protobuf is too new')", "failed: ImportError: protobuf is too new."),
        (
            "import os, resource\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
            "os.kill(os.getpid(), 4)",
            "was killed by SIGILL",
        ),
    ],
)
def test_a_tensorflow_that_is_installed_and_does_not_start_blocks(look, root, source, cause):
    (root / "tensorflow.py").write_text(source)
    found = look(f'[modes.m]\nenv = {{ PYTHONPATH = "{root}" }}').mode("m")["interpreter"]
    assert found.startswith("blocked")
    assert cause in found
    assert "`modes.m.python`" in found


@pytest.mark.parametrize("role", ["build", "legacy"])
def test_a_missing_interpreter_blocks(look, role):
    found = look(f'{role}_python = "/no/python"').at(role)["interpreter"]
    assert found.startswith("blocked: Cannot run /no/python.")
    assert f"`{role}_python`" in found


def test_a_server_binary_still_needs_a_python_for_the_contract(look):
    found = look('[modes.m]\nserver = ["sh"]\npython = "/no/python"').mode("m")
    assert states(found)["server"] == "ready"
    assert found["interpreter"].startswith("blocked")
    assert "validate_container" in found["interpreter"]


def test_missing_binaries_block(look, root):
    found = look(LOST, client="no_brpc_client --x").mode("m")
    assert found["server"].startswith(f"blocked: Cannot run {root}/bin/predictor_server.")
    assert found["client"].startswith("blocked: Cannot run no_brpc_client. Correct `client`")


def test_a_binary_that_can_be_built_is_said_and_not_built(look, root):
    looked = look(LOST + '[binaries]\ncommand = ["touch", "built"]')
    assert looked.mode("m")["server"].startswith("warning")
    assert "will build it first, with `touch built`" in looked.mode("m")["server"]
    assert states(looked.at("binaries")) == {"command": "ready"}
    assert not (root / "built").exists()


def test_a_build_command_that_cannot_start_blocks_only_if_it_is_needed(look):
    build = '[binaries]\ncommand = ["no_bazel", "build"]'
    assert look(LOST + build).at("binaries")["command"].startswith("blocked: Cannot run no_bazel.")
    assert states(look(BINARY + build).at("binaries")) == {"command": "warning"}
    found = look(f'{LOST}{build}\nfolder = "absent"').at("binaries")["command"]
    assert found.startswith("blocked")
    assert "absent is not a folder" in found


def test_cpus_and_memory_nodes_that_the_machine_lacks_block(look):
    found = look(f'{BINARY}cpus = "{CPUS[0]},9000-9001"\nmemory_nodes = "900"').mode("m")
    assert "blocked: Of" in found["CPUs"]
    assert "CPUs 9000-9001 cannot be used. Choose `modes.m.cpus` from" in found["CPUs"]
    assert found["memory nodes"].startswith("blocked: Node 900 cannot be used.")


def test_memory_that_cannot_be_bound_warns(look, root, monkeypatch):
    (root / "sh").symlink_to(shutil.which("sh"))
    monkeypatch.setenv("PATH", str(root))
    found = look(f'{BINARY}memory_nodes = "0"').mode("m")["memory nodes"]
    assert found.startswith("warning: Memory will not be bound")
    assert "Install numactl" in found


def test_a_client_on_the_servers_cpus_warns(look):
    found = look(f'{BINARY}cpus = "{CPUS[0]}"', client_cpus=str(CPUS[0])).mode("m")
    assert found["client CPUs"].startswith("warning: The server and the load client share")


def test_instances_that_do_not_fit_block(look):
    found = look(BINARY, instances=len(CPUS) + 1).mode("m")["instances"]
    assert found.startswith("blocked")
    assert f"needs a CPU for each of {len(CPUS) + 1} instances" in found


def test_threads_are_judged_against_one_instances_share(look):
    if len(CPUS) < 2:
        pytest.skip("two instances need two CPUs")
    found = look(f'{BINARY}cpus = "{CPUS[0]},{CPUS[1]}"\nthreads = "2x1"', instances=2).mode("m")
    assert found["instances"].startswith("ready: 2, on CPUs")
    assert found["quota"].startswith("warning: 2 threads in a pool, on")


@pytest.mark.parametrize(
    ("threads", "cpus", "cfs", "state", "words"),
    [
        ("16x16", 16, None, "ready", "16 threads in a pool, on 16 CPUs"),
        ("1x-1", 80, 4, "ready", "1 thread in a pool, on a quota of 4 cores"),
        ("1x17", 16, 32, "warning", "on 16 CPUs: under load they will wait"),
        ("16x1", 80, 8, "warning", "on a quota of 8 cores: under load they will be throttled"),
        (None, 80, 8, "warning", "80 threads in a pool"),
    ],
)
def test_more_threads_than_quota_warn(threads, cpus, cfs, state, words):
    item = judge_quota(Mode(name="m", label="m", threads=threads), cpus, cfs)
    assert item.state == state
    assert words in item.found


@pytest.mark.parametrize(
    ("toml", "option", "wanted"),
    [
        ("", None, ["baseline"]),
        ("[modes.a]\n[modes.b]", None, ["a", "b"]),
        ('mode = "dnn,a"\n[modes.a]\n[modes.b]', None, ["dnn", "a", "b"]),
        ("[modes.a]\n[modes.b]", "b", ["b"]),
    ],
)
def test_which_modes_are_looked_at(root, toml, option, wanted):
    (root / "recqual.toml").write_text(f"format = 1\n{toml}")
    assert configured_modes(configure(root, {"mode": option})) == wanted
