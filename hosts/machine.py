"""Facts about this machine."""

import os
import platform
import re
from pathlib import Path

import psutil

from recqual.core.config.values import cpu_list
from recqual.core.results.entries import Machine
from recqual.hosts.cgroups import cfs_quotas, quota_cores
from recqual.hosts.steering import steering_variables

# An Arm kernel gives numbers where x86 gives a name.
_ARM_CORES = {
    ("0x48", "0xd01"): "HiSilicon TaiShan v110 (Kunpeng 920)",
    ("0x41", "0xd0c"): "Arm Neoverse N1",
    ("0x41", "0xd40"): "Arm Neoverse V1",
    ("0x41", "0xd49"): "Arm Neoverse N2",
    ("0x41", "0xd4f"): "Arm Neoverse V2",
}


def describe_machine(host: str) -> Machine:
    return Machine(
        host=host,
        system=f"{platform.system()} {platform.release()}",
        architecture=platform.machine(),
        cpu_model=cpu_model(Path("/proc/cpuinfo").read_text()),
        cpus=os.cpu_count() or 1,
        quota_cores=quota_cores(),
        memory_bytes=psutil.virtual_memory().total,
        numa_nodes=_texts("node/node[0-9]*/cpulist"),
        governor=", ".join(dict.fromkeys(_texts("cpu/cpu[0-9]*/cpufreq/scaling_governor"))) or None,
        cpuset=cpu_list(os.sched_getaffinity(0)),
        cfs_quota_cores=min(cfs_quotas(os.getpid()).values(), default=None),
        load_average=os.getloadavg()[0],
        environment=steering_variables(),
    )


def cpu_model(cpuinfo: str) -> str | None:
    fields: dict[str, str] = dict(re.findall(r"^(.+?)[ \t]*: (.+)$", cpuinfo, re.MULTILINE))
    if "CPU part" in fields and "model name" not in fields:
        core = fields.get("CPU implementer", "?"), fields["CPU part"]
        return _ARM_CORES.get(core, f"Arm implementer {core[0]}, part {core[1]}")
    return fields.get("model name")


def _texts(pattern: str) -> list[str]:
    paths = sorted(Path("/sys/devices/system").glob(pattern), key=lambda p: (len(str(p)), p))
    return [path.read_text().strip() for path in paths if os.access(path, os.R_OK)]
