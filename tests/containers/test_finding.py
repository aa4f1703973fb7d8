"""Which container a name stands for, and what it sees."""

import os
import subprocess
import sys

import psutil
import pytest
from support.workspace import wait_until

from recqual.core.errors import InputError, Unavailable
from recqual.hosts.process import Launch


def test_the_sdk_is_not_imported_until_a_container_is_used():
    script = "import sys, recqual.hosts.host; sys.exit('docker' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_without_an_engine_it_is_a_skip_if_optional_and_else_an_error(host_with, tmp_path):
    toml = '[containers.a]\nimage = "x"\noptional = true\n[containers.b]\nimage = "x"'
    host = host_with(toml, address=f"unix://{tmp_path}/no.sock")
    with pytest.raises(Unavailable, match=r"no Docker engine answers at .*no\.sock.*DOCKER_HOST"):
        host.container("a")
    with pytest.raises(InputError, match="container b: no Docker engine answers"):
        host.container("b")
    assert "The optional container a is absent" in host.notes()
    assert "container b" not in host.notes()


@pytest.mark.parametrize("line", ['mounts = ["/only"]', 'mounts = ["/a:b"]', "quota_cores = 0.001"])
def test_a_wrong_declaration_is_refused_with_its_place(host_with, tmp_path, line):
    with pytest.raises(InputError, match=rf"recqual\.toml: containers\.a\.{line.split()[0]}"):
        host_with(f"[containers.a]\n{line}", address=f"unix://{tmp_path}/no.sock")


def test_what_is_missing_is_named_with_its_remedy(engine, image, host_with):
    name = engine.name("box")
    host = host_with(
        f'[containers.a]\nimage = "absent:v1"\noptional = true\n'
        f'[containers.b]\nimage = "{image}"\nmounts = ["gone:/workspace"]\n'
        f'[containers.{name}]\nimage = "{image}"\ncpus = "9000"\noptional = true'
    )
    with pytest.raises(Unavailable, match=r"no image absent:v1. Load or pull it"):
        host.container("a")
    with pytest.raises(InputError, match=r"containers\.b\.mounts: .*gone does not exist"):
        host.container("b")
    with pytest.raises(InputError, match=f"container {name} could not start: .*9000"):
        host.container(name)
    with pytest.raises(InputError, match=r"not running\. Start it, or set containers\.c\.image"):
        host.container("c")
    host.close()
    assert engine.temporary(name) == []


def test_a_running_container_is_reused_as_it_is_and_never_stopped(engine, image, host_with):
    name, cpu = engine.name("box"), min(os.sched_getaffinity(0))
    running = engine.run(name, image, cpuset_cpus=str(cpu), nano_cpus=500_000_000)
    host = host_with(f'[containers.{name}]\nimage = "{image}"\nquota_cores = 2')
    found = host.container(name)
    assert (found.id, found.quota_cores, host.usable_cpus(name)) == (running.id, 0.5, {cpu})
    assert (
        host.notes() == f"Container {name} runs with quota_cores 0.5, not the 2.0 of its settings."
    )

    undeclared = host_with()
    assert undeclared.container(name).id == running.id
    assert f"The image of container {name} ({image}) was not checked" in undeclared.notes()
    with pytest.raises(InputError, match="not running"):
        undeclared.container(running.id[:4])  # a name that happens to start its id
    host.close()
    undeclared.close()
    assert engine.commands(running) == ["sleep 3600"]


def test_a_running_container_of_another_image_is_left_alone(engine, image, host_with):
    name = engine.name("box")
    running = engine.run(name, engine.image("other"))
    host = host_with(f'[containers.{name}]\nimage = "{image}"')
    found = host.container(name)
    assert [each["Id"] for each in engine.temporary(name)] == [found.id] != [running.id]
    assert f"The running container {name} was left alone" in host.notes()
    assert host.inside(name, host.workspace.tmp) == "/workspace/tmp/recqual-scratch"
    host.close()
    assert engine.temporary(name) == []
    assert engine.commands(running) == ["sleep 3600"]


def test_only_a_container_that_serves_needs_the_hosts_network(engine, image, host_with):
    name = engine.name("box")
    engine.run(name, image, network_mode="none")
    assert host_with(f'build_container = "{name}"').container(name)
    with pytest.raises(InputError, match=r"not on the host's network.*--network host"):
        host_with(f'build_container = "{name}"\nmodes.m.container = "{name}"').container(name)


def test_paths_follow_the_real_mounts(engine, image, host_with, root, tmp_path):
    home, disk, outside = root.parent, tmp_path / "disk", tmp_path / "outside"
    for folder in (root / "covered", root / "scratch", root / "tmp", disk, outside):
        folder.mkdir()
        (folder / "文 件").write_text(folder.name)
    (root / "to disk").symlink_to(disk)
    (root / "to outside").symlink_to(outside)
    (tmp_path / "to home").symlink_to(home)
    name, inner = engine.name("box"), f"/workspace/{root.name}"
    volumes = [f"{tmp_path}/to home:/workspace", f"{disk}:{inner}/covered", f"{root}/tmp:/ro:ro"]
    engine.run(name, image, volumes, tmpfs={f"{inner}/scratch": ""})
    host = host_with()

    assert host.inside(name, root / "tmp") == f"{inner}/tmp"  # not the read-only way
    files = [host.inside(name, root / each / "文 件") for each in ("tmp", "to disk")]
    with host.launcher.start(Launch("cat", ["cat", *files], root / "log", container=name)) as cat:
        assert (cat.wait(60), cat.output()) == (0, "tmpdisk")
    for hidden in (root / "covered", root / "scratch", outside, tmp_path / "home2"):
        with pytest.raises(InputError, match=f"{name} cannot see {hidden}/文 件. It mounts"):
            host.inside(name, hidden / "文 件")
    with pytest.raises(InputError, match=f"to outside, which is {outside}"):
        host.inside(name, root / "to outside")

    (root / "tool").write_text("#!/bin/sh\n")
    assert host.find_program(name, str(root / "tool")) is None
    (root / "tool").chmod(0o755)
    assert host.find_program(name, str(root / "tool")) == f"{inner}/tool"
    with pytest.raises(InputError, match=rf"cannot run python3 or python.*{name}\.python"):
        host.worker(None, "probe", container=name)


def test_a_temporary_container_goes_even_if_its_keeper_is_killed(engine, image, host_with):
    name = engine.name("box")
    host = host_with(f'[containers.{name}]\nimage = "{image}"\nquota_cores = 0.5')
    before = set(psutil.Process().children())
    found = host.container(name)
    (keeper,) = set(psutil.Process().children()) - before
    keeper.kill()
    wait_until(lambda: not engine.temporary(name), 60)

    # The recorded line starts its like, under the name that the `docker exec` lines use.
    (line,) = (each.command for each in host.entries if each.kind == "command")
    subprocess.run(line, shell=True, check=True, capture_output=True)
    again = engine.client.containers.get(found.engine_name)
    again.remove(force=True)
    assert again.attrs["HostConfig"]["CpuQuota"] == 50_000
    assert again.attrs["Mounts"][0]["Source"] == str(host.workspace.root)


def test_a_read_only_workspace_is_refused(image, host_with, root):
    host = host_with(f'[containers.box]\nimage = "{image}"\nmounts = [".:/workspace:ro"]')
    with pytest.raises(InputError, match=r"cannot write to .*scratch as /workspace/tmp/"):
        host.launcher.start(Launch("the job", ["true"], root / "log", container="box"))
