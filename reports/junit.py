"""junit.xml, from pytest's own writer."""

import xml.etree.ElementTree as ET
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from _pytest.junitxml import LogXML, bin_xml_escape

from recqual.core.results import attempts
from recqual.core.results.outcomes import Outcome, hosts, outcomes
from recqual.core.results.record import Record
from recqual.core.results.verdict import Verdict
from recqual.reports.replay import private_config, replay

_COMPLETENESS = "recqual::the_run_is_complete"


def junit(record: Record, verdict: Verdict) -> str:
    checks = outcomes(record)
    machines = ", ".join(hosts(record))
    if verdict.name == "incomplete":
        # Passes and skips alone would look green in a CI server.
        whole_run = Outcome(0, _COMPLETENESS, _COMPLETENESS, machines)
        checks.append(replace(whole_run, verdict="error", reason=verdict.reason))

    with TemporaryDirectory(dir=record.folder, prefix=".junit.") as scratch:
        writer = LogXML("", None, suite_name="recqual", logging="system-out", family="xunit2")
        # Set here, since the constructor would expand a $ in the folder's name.
        writer.logfile = str(Path(scratch, "junit.xml"))
        writer.add_global_property("verdict", verdict.name)
        writer.add_global_property("reason", verdict.reason)
        writer.add_global_property("run_id", record.started.run_id)
        config = private_config(record.folder)
        config.pluginmanager.register(writer)
        replay(config, checks)
        root = ET.parse(writer.logfile).getroot()

    # The writer put down the time and place of the replay.
    seconds = attempts.duration_s(record) or sum(check.duration_s for check in checks)
    root[0].set("time", f"{seconds:.3f}")
    root[0].set("timestamp", bin_xml_escape(record.started.time))
    root[0].set("hostname", bin_xml_escape(machines))
    _drop_idle_output(root)
    ET.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ET.tostring(root, encoding="unicode")}\n'


def _drop_idle_output(root: ET.Element) -> None:
    """The writer gives every check a log, be it only a heading, and a skipped one two."""
    for case in root.iter("testcase"):
        for position, log in enumerate(case.findall("system-out")):
            if position or not (log.text or "").partition("\n")[2].strip():
                case.remove(log)
