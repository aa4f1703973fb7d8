"""The image, mounts, CPUs and quota of a mode's container, against a real engine."""

import contextlib
import os

import pytest
from support.engine import Engine

CPU = min(os.sched_getaffinity(0))


@pytest.fixture(scope="module")
def engine():
    with contextlib.closing(Engine()) as engine:
        yield engine


@pytest.fixture(scope="module")
def image(engine):
    return engine.image("preflight")


@pytest.fixture
def boxed(look, engine, image, monkeypatch):
    """A mode whose server is in a container, and whose contract runs elsewhere."""
    monkeypatch.setenv("DOCKER_HOST", engine.address)

    def make(container="", mode="", server="sh", image=image, name=None, **options):
        name = name or engine.name("box")
        toml = f'validate_container = "other"\n[modes.m]\ncontainer = "{name}"\n{mode}\n'
        toml += f'server = ["{server}"]\n[containers.{name}]\n{container}\n'
        return look(toml + (f'image = "{image}"' if image else ""), **options).mode("m")

    return make


def test_what_counts_is_the_containers_own(boxed, image):
    found = boxed(f'cpus = "{CPU}"\nquota_cores = 0.5', server="env")
    assert found["image"].startswith(f"ready: {image}")
    assert found["mounts"].startswith("ready: sees the workspace as /workspace, the run folder")
    assert found["CPUs"].startswith(f"ready: {CPU}, not pinned")
    assert found["quota"].startswith("warning: 1 thread in a pool, on a quota of 0.5 cores")


def test_a_program_or_cpu_that_only_the_host_has_blocks(boxed):
    found = boxed(f'cpus = "{CPU}"', f'cpus = "{CPU + 1}"', server="bash")
    assert found["server"].startswith("blocked: Cannot run bash in container box-")
    assert found["CPUs"].startswith(f"blocked: Of {CPU + 1}")


def test_a_missing_image_blocks_unless_it_is_optional(boxed):
    (required,) = boxed(image="absent:v1").values()
    assert required.startswith("blocked")
    assert "no image absent:v1. Load or pull it" in required
    (optional,) = boxed("optional = true", image="absent:v1").values()
    assert optional.startswith("skipped")
    assert "no image absent:v1" in optional


def test_a_running_container_with_no_declared_image_warns(boxed, engine, image, root):
    engine.run(name := engine.name("running"), image, [f"{root}:/work"])
    found = boxed(image=None, name=name)
    assert found["image"].startswith("warning")
    assert "was not checked" in found["image"]


def test_what_the_container_cannot_see_or_write_blocks(boxed, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    for found, words in [
        (boxed('mounts = ["../outside:/workspace"]'), "work space. It mounts"),
        (boxed(run_dir=outside), f"cannot see {outside}"),
        (boxed(saved_model=str(outside)), f"cannot see {outside}"),
        (boxed('mounts = [".:/workspace:ro"]'), "cannot write to"),
        (boxed('mounts = [".:/w", "../outside:/o:ro"]', run_dir=outside), "the run folder, /o"),
    ]:
        assert found["mounts"].startswith("blocked")
        assert words in found["mounts"]


def test_a_validation_container_without_python_blocks(look, engine, image, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", engine.address)
    found = look(f'validate_container = "v"\n[containers.v]\nimage = "{image}"').at("validation")
    assert found["interpreter"].startswith("blocked: container v cannot run python3 or python.")
    assert "`containers.v.python`" in found["interpreter"]
