"""`python -m benchmarks.faults [RUNS [NAME...]]`: whether planted faults are caught by default.

Each family's faults and controls are the modes of a real `pytest -m parity`, five times over. It
exits 1 if a fault passes or a control is blamed.
"""

import json
import shutil
import subprocess
import sys
import time
from collections import Counter

from benchmarks.bench import REPOSITORY, Bench, installed, program, require, run
from benchmarks.planted import PLANTED, mode_tables

_RUNS = 5


def parity(bench: Bench, family: str, names: list[str]) -> dict:
    folder = bench.folder / "runs" / f"{time.strftime('%m%d-%H%M%S')}-{family}"
    selected = ["-m", "parity", f"--model={family}", f"--mode={','.join(names)}"]
    command = list(map(str, installed("pytest", *selected, f"--run-dir={folder}")))
    done = subprocess.run(command, cwd=bench.folder, capture_output=True, text=True)
    require(
        done.returncode in (0, 1), f"pytest exited with {done.returncode}:\n{done.stdout[-2000:]}"
    )
    return json.loads((folder / "report.json").read_text())


def main(runs: int, names: list[str]) -> int:
    bench = Bench(REPOSITORY / "tmp/faults", runs)
    bench.prepare()
    shutil.rmtree(bench.folder / "planted", ignore_errors=True)
    with (bench.folder / "recqual.toml").open("a") as settings:
        settings.write(mode_tables("planted", names))
    families = {PLANTED[name].family: list[str]() for name in names}
    for family, own in families.items():
        own += [name for name in names if PLANTED[name].family == family]
        run(
            installed("recqual", "build", f"--model={family}", "--out=out", "--force"), bench.folder
        )
        run(program("plant", bench.model, bench.folder / "planted", *own))
    tally = Counter[str]()
    for _ in range(runs):
        for family, own in families.items():
            report = parity(bench, family, own)
            vetted = {each["mode"]: each for each in report["vetted"]}
            found = {each["mode"]: each for each in report["divergences"]}
            for name in own:
                scores = vetted[name]["scores"] if name in vetted else "not started"
                tally.update(outcomes(name, vetted.get(name), found.get(name)))
                why = found.get(name) or {"needs": "", "batch": "", "node": ""}
                print(f"{name}: {scores} {why['needs']} {why['batch']} {why['node']}", flush=True)
    print(", ".join(f"{count} {what}" for what, count in tally.items()))
    return int(tally["caught"] < tally["faults"] or tally["cleared"] < tally["controls"])


def outcomes(name: str, vetted: dict | None, found: dict | None) -> list[str]:
    if (needs := PLANTED[name].needs) is None:
        is_clear = vetted and vetted["scores"] == "match" and not vetted["beyond_rounding"]
        return ["controls", "cleared"] if is_clear else ["controls"]
    if not (vetted and found and (vetted["scores"] == "wrong" or vetted["has_outliers"])):
        return ["faults"]
    said = {
        "caught": True,
        "only as outliers": vetted["scores"] != "wrong",
        "with the right cause": found["needs"] == needs,
    }
    if found["node"]:
        said["at the planted node" if "planted" in found["node"] else "at another node"] = True
    return ["faults", *(what for what, holds in said.items() if holds)]


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else _RUNS, sys.argv[2:] or list(PLANTED)))
