"""What it takes to make the run again: its commands, hosts, packages, inputs and settings."""

from recqual.core.results import attempts, entries
from recqual.core.results.record import Record
from recqual.reports import units, wording
from recqual.reports.document import (
    BREAK,
    Blocks,
    Box,
    Code,
    Content,
    Facts,
    Fold,
    Heading,
    Items,
    Row,
    Section,
    Span,
    Table,
    Text,
    badge,
    code,
    file_link,
    joined,
    numbers,
    panel,
    quiet,
    small,
)
from recqual.reports.units import MISSING

_UNKNOWN = quiet("not recorded")


def commands(record: Record) -> Section:
    run, on = record.started, wording.on_host(record)
    typed: list[tuple[Content, str | None]] = [
        (["This run, in the workspace ", code(run.workspace)], run.command)
    ]
    resumed = attempts.run_attempts(record)[1:]
    typed += [(f"Resumed on {units.moment(each.time)}", each.command) for each in resumed]
    typed += [
        (f"To build {each.model}", each.build_command) for each in record.all(entries.ModelUsed)
    ]
    typed += [
        (f"To write the data of {d.model}, {d.case}", d.command)
        for d in record.all(entries.DataUsed)
    ]
    content: list[Content] = [[Text(a, "label"), Code(b, "command")] for a, b in typed if b]
    if started := [_process(each, on(each.host)) for each in record.all(entries.Command)]:
        content.append(_long_panel("Processes that the run started", len(started), "", started))
    return Section("commands", "Commands", content, link="Commands")


def _process(each: entries.Command, where: str) -> Blocks:
    ending = Span(f"exit code {each.exit_code}", "warn" * bool(each.exit_code))
    log = each.log and file_link(each.log, "log")
    facts = joined(" · ", [each.purpose + where, each.exit_code is not None and ending, log])
    yield Text(facts, "label"), Code(each.command, "command")


def _long_panel(name: str, count: int, about: str, content: Content) -> Fold:
    return panel(name, quiet(f"{count}{about}"), content, count <= 12, "long" * (count > 40))


def section(record: Record) -> Section:
    run, on = record.started, wording.on_host(record)
    state: dict[bool | None, Content] = {True: badge("mark", "uncommitted changes"), False: "clean"}
    facts: dict[str, Content] = {
        "Id": code(run.run_id),
        "recqual": run.recqual_version,
        "Workspace": code(run.workspace),
        "Revision": [code(run.revision) if run.revision else _UNKNOWN, " ", state.get(run.dirty)],
        "Took": wording.took(record) or _UNKNOWN,
    }
    boxes = [Box([Heading("Run"), Facts(facts.items())]), *map(_host, record.all(entries.Machine))]
    rows = [list(_attempt(*each)) for each in enumerate(attempts.run_attempts(record))]
    headers = ["Attempt", "Began", *numbers("Took", "Load at the end"), "Ending"]
    content: list[Content] = [Box(boxes, "pair"), Table(rows, "run-attempts", headers)]
    if found := [
        Box(_python(each, on(each.host)), "interpreter") for each in record.all(entries.Interpreter)
    ]:
        content += [Heading("Interpreters"), found]
    if inputs := record.all(entries.InputFile):
        rows = [list(_input(each, on(each.host))) for each in inputs]
        table = Table(rows, "inputs", ["Role", "Path", *numbers("Bytes", "Modified")])
        how = ", by size and time" + ", and hashed" * any(each.sha256 for each in inputs)
        content.append(_long_panel("Input files", len(inputs), how, table))
    return Section("provenance", "Provenance", content, link="Provenance")


def _host(machine: entries.Machine) -> Box:
    nodes, cfs, load = machine.numa_nodes, machine.cfs_quota_cores, machine.load_average
    facts: dict[str, Content] = {
        "CPU": [machine.cpu_model or _UNKNOWN, f", {units.counted(machine.cpus, 'CPU')}"],
        "NUMA": nodes and f"{units.counted(len(nodes), 'node')}: CPUs {' | '.join(nodes)}",
        "Governor": machine.governor,
        "Cpuset": machine.cpuset,
        "Quota": [f"{machine.quota_cores:g}-core", cfs is not None and f"; CFS allows {cfs:g}"],
        "Load before": load is not None and f"{load:.2f}, over one minute",
    }
    known = [(name, value or _UNKNOWN) for name, value in facts.items()]
    return Box([Heading(f"Host {machine.host}"), Facts(known)])


def _attempt(number: int, attempt: attempts.RunAttempt) -> Blocks:
    end = attempt.ended
    yield from (f"Resumption {number}" if number else "Start", units.moment(attempt.time))
    yield units.duration(end.duration_s) if end else MISSING
    yield f"{end.load_average:.2f}" if end and end.load_average is not None else MISSING
    yield attempt.outcome


def _python(each: entries.Interpreter, where: str) -> Blocks:
    inside = each.container and f" in container {each.container}"
    build = each.tensorflow_build and [", TensorFlow build ", code(each.tensorflow_build)]
    yield Text([code(each.python), inside, f"{where}: Python {each.python_version}", build])
    packages = sorted(map(" ".join, each.packages.items()), key=str.lower)
    yield Fold(Items(packages, "packages"), summary=units.counted(len(packages), "package"))


def _input(each: entries.InputFile, where: str) -> Blocks:
    yield each.role, each.model and f", {each.model}", where
    yield code(each.path), each.sha256 and small("SHA-256 ", code(each.sha256))
    yield from (units.whole(each.bytes), units.file_time(each.modified_ns))


def settings(record: Record) -> Section:
    on = wording.on_host(record)
    rows = [
        Row([name, code(units.literal(s.value)), s.source], "quiet" * (s.source == "default"))
        for name, s in record.started.settings.items()
    ]
    tables = [Table(rows, headers=("Setting", "Value", "Source"))]
    if modes := [[m.mode + on(m.host), m.server, *_mode(m)] for m in record.all(entries.ModeUsed)]:
        headers = ("Mode", "Server", "Python and TensorFlow", "Environment and flags")
        tables.append(Table(modes, headers=headers, title="Modes", named=True))
    return Section("settings", "Settings", tables, link="Settings")


def _mode(mode: entries.ModeUsed) -> Blocks:
    if used := mode.runtime:
        python = f"Python {used.python_version} ", quiet(code(used.python))
        yield python, BREAK, f"TensorFlow {used.tensorflow} ", quiet(code(used.tensorflow_path))
    else:
        yield "not visible to recqual"
    given = map(code, [*map("=".join, mode.env.items()), *mode.flags])
    yield joined(BREAK, [*given, mode.cpus and ["on CPUs ", code(mode.cpus)]]) or MISSING
