"""Facts about this machine, its variables, interpreters and workspace. Never a secret."""

import hashlib
import json
import os
import platform
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from recqual.core.config.secrets import Secrets, names_a_secret
from recqual.core.config.values import cpu_list
from recqual.core.results.entries import Interpreter, Machine
from recqual.hosts.cgroups import cfs_quotas, kernel_text, quota_cores
from recqual.hosts.host import Host

# An Arm kernel gives numbers where x86 gives a name.
_ARM_CORES = {
    ("0x48", "0xd01"): "HiSilicon TaiShan v110 (Kunpeng 920)",
    ("0x48", "0xd02"): "HiSilicon HIP09 (Kunpeng, part 0xd02)",
    ("0x48", "0xd03"): "HiSilicon HIP10 (Kunpeng, part 0xd03)",
    ("0x48", "0xd06"): "HiSilicon HIP12 (Kunpeng, part 0xd06)",
    ("0x41", "0xd0c"): "Arm Neoverse N1",
    ("0x41", "0xd40"): "Arm Neoverse V1",
    ("0x41", "0xd49"): "Arm Neoverse N2",
    ("0x41", "0xd4f"): "Arm Neoverse V2",
}


def describe_machine(host: str, root: Path = Path("/")) -> Machine:
    proc, system = root / "proc", root / "sys/devices/system"
    governors = filter(None, _texts(system, "cpu/cpu[0-9]*/cpufreq/scaling_governor"))
    return Machine(
        host=host,
        system=f"{platform.system()} {platform.release()}",
        architecture=platform.machine(),
        cpu_model=cpu_model(kernel_text(proc / "cpuinfo")),
        cpus=os.cpu_count() or 1,
        quota_cores=quota_cores(proc=proc),
        memory_bytes=memory_bytes("MemTotal", proc) or 0,
        numa_nodes=_texts(system, "node/node[0-9]*/cpulist"),
        governor=", ".join(dict.fromkeys(governors)) or None,
        cpuset=cpu_list(os.sched_getaffinity(0)),
        cfs_quota_cores=min(cfs_quotas(os.getpid(), proc).values(), default=None),
        load_average=load_average(proc),
        environment=steering_variables(),
    )


def cpu_model(cpuinfo: str) -> str | None:
    fields: dict[str, str] = dict(re.findall(r"^(.+?)[ \t]*: (.+)$", cpuinfo, re.MULTILINE))
    name = fields.get("model name")
    # Some Arm kernels give every core the name "ARMv8 Processor".
    if "CPU part" in fields and (name is None or name.startswith("ARMv")):
        core = fields.get("CPU implementer", "?"), fields["CPU part"]
        maker = "HiSilicon" if core[0] == "0x48" else f"Arm implementer {core[0]}"
        return _ARM_CORES.get(core, f"{maker}, part {core[1]}")
    return name


def load_average(proc: Path = Path("/proc")) -> float | None:
    found = re.match(r"\d+\.\d+", kernel_text(proc / "loadavg"))
    return float(found[0]) if found else None


def memory_bytes(field: str, proc: Path = Path("/proc")) -> int | None:
    found = re.search(rf"{field}:\s*(\d+) kB", kernel_text(proc / "meminfo"))
    return int(found[1]) * 1024 if found else None


def _texts(system: Path, pattern: str) -> list[str]:
    paths = sorted(system.glob(pattern), key=lambda p: (len(str(p)), p))
    return [kernel_text(path).strip() for path in paths]


WITHHELD = "(withheld: it looks like a secret)"

_STEERS = re.compile(
    r"(TF|TF2|XLA|ITEX|TFLITE|OMP|GOMP|KMP|LIBOMP|TBB|MKL|MKLDNN|ONEDNN|DNNL|ZENDNN|OPENBLAS|BLIS"
    r"|GOTO|EIGEN|ACL|ARM_COMPUTE|ARMPL|ANNC|KDNN|KML|KP|ENABLE_(ANNC|KDNN|KP)|NPY|GRPC|FLAGS"
    r"|MALLOC|TCMALLOC|JEMALLOC|JE_MALLOC|MIMALLOC|HUGETLB|LD|GLIBC)(_.*)?"
    r"|CUDA_VISIBLE_DEVICES|PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION|PYTHON(MALLOC|OPTIMIZE|DEVMODE)"
)
# The linker's and Terraform's, and two that scikit-learn sets when a test imports it.
_STEERS_NOTHING = re.compile(r"LD|TF_(VAR|CLI|CLOUD)_.*|KMP_(DUPLICATE_LIB_OK|INIT_AT_FORK)")


def steering_variables(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    secrets = Secrets(inherited=environment)
    return {
        _printable(name): _printable(value) if secrets.withhold(value) == value else WITHHELD
        for name, value in sorted(environment.items())
        if _STEERS.fullmatch(name) and not (_STEERS_NOTHING.fullmatch(name) or names_a_secret(name))
    }


def _printable(text: str) -> str:
    return os.fsencode(text).decode(errors="backslashreplace")


def git_state(folder: Path) -> tuple[str | None, bool | None]:
    """The commit, and whether any file differs from it. None outside a git repository."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--", "."]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return None, None
    lines = done.stdout.decode(errors="replace").splitlines()
    commit = lines[0].removeprefix("# branch.oid ")
    return None if commit == "(initial)" else commit, any(line[0] != "#" for line in lines)


def describe_interpreter(
    host: Host,
    python: str | None,
    env: Mapping[str, str],
    container: str | None = None,
    runtime: str = "TensorFlow",
) -> Interpreter:
    """What it has installed, found without importing its runtime."""
    name = host.python(python, container)
    answer = host.run_job(
        "identify",
        {"runtime": runtime},
        purpose=f"the search for {runtime} in {name}" + (f" ({container})" if container else ""),
        folder=host.new_folder("receipts", "python"),
        python=python,
        env=env,
        container=container,
    )
    return Interpreter(
        host=host.name,
        python=name,
        runtime=runtime,
        python_version=answer["python_version"],
        packages=answer["packages"],
        tensorflow_build=hashlib.sha256(json.dumps(answer["tensorflow"]).encode()).hexdigest()[:12],
        container=container,
        image_id=host.container(container).image_id if container else None,
    )
