"""The memory guard and `-m ops`, against a real container's limit."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support.engine import PYTHON_MOUNTS
from support.workspace import Workspace

from recqual.core.config.modes import Mode
from recqual.serving.arms.model import TENSORFLOW_BYTES
from recqual.serving.memory_guard import lack_of_memory

MIB = 1 << 20


def test_cached_files_leave_room_in_a_container_and_shared_memory_does_not(
    engine, image, root, host_with
):
    name = engine.name("small")
    running = engine.run(name, image, [f"{root}:/w"], mem_limit=200 * MIB, shm_size=200 * MIB)
    host, mode = host_with(f"[containers.{name}]\n"), Mode(name="m", label="m", container=name)
    subject = SimpleNamespace(host=host, engine=lambda _: SimpleNamespace(instances=lambda: [mode]))
    arm = SimpleNamespace(subject=subject, mode=mode, memory_bytes=lambda: 60 * MIB)

    def write(path):
        assert running.exec_run(f"dd if=/dev/zero of={path} bs=1M count=100").exit_code == 0

    write("/w/cached")
    assert lack_of_memory([arm] * 2) is None
    assert name in lack_of_memory([arm] * 3)
    write("/dev/shm/held")
    assert name in lack_of_memory([arm] * 2)


@pytest.mark.slow
def test_two_modes_ops_are_timed_when_the_tables_fill_half_of_the_memory(engine, image, tmp_path):
    """The container has no swap, so a second copy of the tables would get a process killed."""
    rows, workspace, name = 8_000_000, Workspace(tmp_path / "w", small=False), engine.name("half")
    limit = 2 * (2 * rows * 12 * 4) + TENSORFLOW_BYTES
    mounts = [f"{workspace.root}:/workspace", *PYTHON_MOUNTS]
    engine.run(name, image, mounts, mem_limit=limit, memswap_limit=limit)
    sizes = [f"t.buckets={rows}", f"w.buckets={rows}", "*_widths=8,8,8", "steps=1", "*.rows=2000"]
    boxed = f'base = "baseline"\ncontainer = "{name}"'
    workspace.configure(
        f"set = {json.dumps(sizes)}\n[modes.a]\n{boxed}\n[modes.b]\n{boxed}\n"
        f'[containers.{name}]\npython = "{sys.executable}"\n'
    )
    lookup = "network/SparseSegmentMean"
    options = "--mode=a,b", "--repeat=1", "--qps=5", "--traces=2", f"--save-op={lookup}"
    run = workspace.finish(workspace.start("pytest", "-m", "ops", *options, env=engine.env))
    assert run.exit_code == 0, run.output
    timed = [row for row in run.report["ops"] if row["input_shapes"][:1] == [[rows, 12]]]
    assert [(row["mode"], row["time_us"] > 0) for row in timed] == 2 * [("a", True)] + 2 * [
        ("b", True)
    ]
    assert {each["schedule"] for each in run.report["op_comparisons"]} == {"windows"}
    saved = run.folder / run.report["op_profiles"][0]["saved"][lookup]
    assert np.load(saved / "inputs.npz")["input_0"].shape == (rows, 12)
