"""What it takes to make the run again: its commands, hosts, packages, inputs and settings."""

from recqual.core.results import attempts, entries
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.units import MISSING

_UNKNOWN = doc.quiet("not recorded")


def commands(record: Record) -> doc.Blocks:
    run, on, data = record.started, naming.on_host(record), record.all(entries.DataUsed)
    typed: list[tuple[doc.Content, str | None]] = [
        (["This run, in the workspace ", doc.code(run.workspace)], run.command),
        *((f"Resumed on {units.moment(e.time)}", e.command) for e in record.all(entries.Resumed)),
        *((f"To build {e.model}", e.build_command) for e in record.all(entries.ModelUsed)),
        *((f"To write the data of {e.model}, {e.case}", e.command) for e in data),
    ]
    yield [(doc.Text(why, "label"), doc.Code(line, "command")) for why, line in typed if line]
    if started := [_process(each, on(each.host)) for each in record.all(entries.Command)]:
        yield _long_panel("Processes that the run started", len(started), "", started)


def _process(each: entries.Command, where: str) -> doc.Blocks:
    ending = doc.Span(f"exit code {each.exit_code}", "warn" if each.exit_code else "")
    log = each.log and doc.file_link(each.log, "log")
    facts = doc.joined(" · ", [each.purpose + where, each.exit_code is not None and ending, log])
    yield doc.Text(facts, "label"), doc.Code(each.command, "command")


def _long_panel(name: str, count: int, about: str, content: doc.Content) -> doc.Fold:
    style = "long" if count > 40 else ""
    return doc.panel(name, doc.quiet(f"{count}{about}"), content, count <= 12, style)


def section(record: Record) -> doc.Blocks:
    run, on = record.started, naming.on_host(record)
    state = doc.badge("mark", "uncommitted changes") if run.dirty else "clean"
    revision = doc.code(run.revision) if run.revision else _UNKNOWN
    facts: dict[str, doc.Content] = {
        "Id": doc.code(run.run_id),
        "recqual": run.recqual_version,
        "Workspace": doc.code(run.workspace),
        "Revision": [revision, " ", run.dirty is not None and state],
        "Took": wording.took(record) or _UNKNOWN,
    }
    own = doc.Box([doc.Heading("Run"), doc.Facts(facts.items())])
    yield doc.Box([own, *map(_host, record.all(entries.Machine))], "pair")
    rows = [list(_attempt(*each)) for each in enumerate(attempts.run_attempts(record))]
    headers = ["Attempt", "Began", *doc.numbers("Took", "Load at the end"), "Ending"]
    yield doc.Table(rows, "run-attempts", headers)
    yield (found := record.all(entries.Interpreter)) and doc.Heading("Interpreters")
    yield [doc.Box(_python(each, on(each.host)), "interpreter") for each in found]
    if inputs := record.all(entries.InputFile):
        rows = [list(_input(each, on(each.host))) for each in inputs]
        table = doc.Table(rows, "inputs", ["Role", "Path", *doc.numbers("Bytes", "Modified")])
        hashed = ", and hashed" if any(each.sha256 for each in inputs) else ""
        yield _long_panel("Input files", len(inputs), f", by size and time{hashed}", table)


def _host(machine: entries.Machine) -> doc.Box:
    nodes, cfs, load = machine.numa_nodes, machine.cfs_quota_cores, machine.load_average
    facts: dict[str, doc.Content] = {
        "CPU": [machine.cpu_model or _UNKNOWN, f", {units.counted(machine.cpus, 'CPU')}"],
        "NUMA": nodes and f"{units.counted(len(nodes), 'node')}: CPUs {' | '.join(nodes)}",
        "Governor": machine.governor,
        "Cpuset": machine.cpuset,
        "Quota": [f"{machine.quota_cores:g}-core", cfs is not None and f"; CFS allows {cfs:g}"],
        "Load before": load is not None and f"{load:.2f}, over one minute",
    }
    known = [(name, value or _UNKNOWN) for name, value in facts.items()]
    return doc.Box([doc.Heading(f"Host {machine.host}"), doc.Facts(known)])


def _attempt(number: int, attempt: attempts.RunAttempt) -> doc.Blocks:
    end = attempt.ended
    yield from (f"Resumption {number}" if number else "Start", units.moment(attempt.time))
    yield units.duration(end.duration_s) if end else MISSING
    yield f"{end.load_average:.2f}" if end and end.load_average is not None else MISSING
    yield attempt.outcome


def _python(each: entries.Interpreter, where: str) -> doc.Blocks:
    inside = each.container and f" in container {each.container}"
    build = each.tensorflow_build and [f", {each.runtime} build ", doc.code(each.tensorflow_build)]
    yield doc.Text([doc.code(each.python), inside, f"{where}: Python {each.python_version}", build])
    packages = sorted(map(" ".join, each.packages.items()), key=str.lower)
    yield doc.Fold(doc.Items(packages, "packages"), summary=units.counted(len(packages), "package"))


def _input(each: entries.InputFile, where: str) -> doc.Blocks:
    yield each.role, each.model and f", {each.model}", where
    yield doc.code(each.path), each.sha256 and doc.small("SHA-256 ", doc.code(each.sha256))
    yield from (units.whole(each.bytes), units.file_time(each.modified_ns))


def settings(record: Record) -> doc.Blocks:
    on, rows = naming.on_host(record), []
    for name, each in record.started.settings.items():
        style = "quiet" if each.source == "default" else ""
        rows.append(doc.Row([name, doc.code(units.literal(each.value)), each.source], style))
    yield doc.Table(rows, headers=("Setting", "Value", "Source"))
    if modes := [[m.mode + on(m.host), m.server, *_mode(m)] for m in record.all(entries.ModeUsed)]:
        headers = ("Mode", "Server", "Python and runtime", "Environment and flags")
        yield doc.Table(modes, headers=headers, title="Modes", named=True)


def _mode(mode: entries.ModeUsed) -> doc.Blocks:
    if used := mode.runtime:
        python = f"Python {used.python_version} ", doc.quiet(doc.code(used.python))
        yield (
            python,
            doc.BREAK,
            f"{used.title} ",
            used.tensorflow_path and doc.quiet(doc.code(used.tensorflow_path)),
        )
    else:
        yield "not visible to recqual"
    settings = (f"{key}={value}" for key, value in (mode.env | mode.onnx_options).items())
    given = map(doc.code, [*settings, *mode.flags])
    yield (
        doc.joined(doc.BREAK, [*given, mode.cpus and ["on CPUs ", doc.code(mode.cpus)]]) or MISSING
    )
