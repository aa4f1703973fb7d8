"""A timeline of one request, from a server that is restarted for it and warmed up first."""

import json
from pathlib import Path

from recqual.analysis.records import count_values
from recqual.analysis.timeline import read_timeline
from recqual.analysis.tsv import Records
from recqual.core.entries import OpTime, TimelineTaken
from recqual.core.errors import ProcessError
from recqual.core.files import write_text
from recqual.core.modes import Mode
from recqual.core.workspace import shown
from recqual.hosts.host import Host, progress
from recqual.serving.server import serve

WARMUP_REQUESTS = 20


def take_timeline(
    host: Host, model: str, case: str, saved_model: Path, records: Records, mode: Mode
) -> TimelineTaken:
    batch = host.settings.timeline_batch
    progress.info("%s: tracing a request of %d records (%s)", model, batch, mode.name)
    folder = host.new_folder(model, case, mode.name, "timeline")
    flags = [
        "--enable_tf_timeline=true",
        f"--tf_timeline_dir={folder}",
        f"--tf_timeline_every_n={WARMUP_REQUESTS}",
        "--tf_timeline_max_dumps=1",
        "--tf_timeline_dump_warmup=false",
    ]
    with serve(host, model, saved_model, mode, folder, flags) as server:
        for request in range(WARMUP_REQUESTS + 1):
            traced = records.batch(request * batch % len(records), batch)
            server.predict(traced)
    runmeta = next(folder.glob("*.runmeta.pb"), None)
    if runmeta is None:
        raise ProcessError(f"the server wrote no trace\n  log: {shown(folder / 'server.log')}")
    timeline = read_timeline(runmeta)
    chrome_trace = folder / "timeline.json"
    write_text(chrome_trace, json.dumps(timeline.chrome_trace()))
    taken = TimelineTaken(
        host=host.name,
        model=model,
        case=case,
        mode=mode.name,
        batch=batch,
        counts=count_values(traced[0]),
        warmup_requests=WARMUP_REQUESTS,
        wall_us=timeline.wall_us,
        ops=[OpTime(op=t.op, count=t.count, total_us=t.total_us) for t in timeline.time_by_op()],
        runmeta=host.evidence(runmeta),
        chrome_trace=host.evidence(chrome_trace),
    )
    host.record(taken)
    return taken
