"""The memory guard, against a real container's limit."""

from types import SimpleNamespace

from recqual.core.config.modes import Mode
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
