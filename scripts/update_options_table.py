"""Rewrite the table of options in docs/settings.md from their one definition."""

import json
import re
import tomllib
from pathlib import Path

from recqual.core.config.settings import OPTIONS, flag, meaning_and_default, options_by_job
from recqual.core.files import write_text

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
# In TOML, for each option whose default does not show a value.
EXAMPLES = tomllib.loads("""
model = ["wd_dcn", "dlrm"]
case = ["full"]
set = ["*.rows=1000"]
saved_model = "exports/ranker"
tsv = "real.tsv"
requests = "traffic.csv"
benchmark_data = "pictures"
validation_data = "labelled"
reference = "exports/real"
reference_outputs = ["ctr"]
build_python = "/opt/tf/bin/python"
build_container = "build"
validate_container = "infer"
legacy_python = "tf115/bin/python"
legacy_container = "tf115"
threads = ["1x16", "16x16"]
client_cpus = "76-79"
client = ["./brpc_client"]
endpoint = "grpc://127.0.0.1:8500"
served_name = "ranker"
served_version = 3
qps = [100, 200]
max_inflight = 64
prewarm = 5
repeat = 5
save_op = ["deep/MatMul"]
labelled = "labels.tsv"
variants = ["fp16"]
variant = "int8"
slo_p99_ms = 20
cpu_target = 75.0
confirm_duration = 60
gate = "better"
baseline_run = "accepted"
store = "/data/store"
resume = "reports/runs/old"
run_timeout = 3600
run_dir = "out"
host_name = "ci"
""")
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "list"}


def _type(name: str) -> str:
    field = OPTIONS[name]
    if field.title in ("FILE", "DIR", "GRAPH"):
        return "path"
    if name == "instances":
        return "integer or string"
    if field.title in ("S", "X"):
        return "number"
    return _TYPES[type(EXAMPLES.get(name, field.default))]


def updated(page: str) -> str:
    rows = ""
    for job, names in options_by_job().items():
        rows += f"| **{job}** | | | |\n"
        for name in names:
            usage = f"{flag(name)} {OPTIONS[name].title or ''}".strip().replace("|", "\\|")
            meaning, default = meaning_and_default(name)
            if name in EXAMPLES:
                meaning += f": `{json.dumps(EXAMPLES[name])}`"
            rows += f"| `{usage}` | {_type(name)} | {meaning} | {default} |\n"
    table = r"(\| Option \| Type \| .*\n.*\n)(?:.+\n)*"
    return re.sub(table, lambda found: found[1] + rows, page)


if __name__ == "__main__":
    write_text(PAGE, updated(PAGE.read_text()))
