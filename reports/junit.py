"""junit.xml, in the shape that pytest gives it."""

import re
import xml.etree.ElementTree as ET
from dataclasses import replace

from recqual.analysis.quoting import shortened
from recqual.core.results import attempts
from recqual.core.results.outcomes import Outcome, hosts, outcomes
from recqual.core.results.record import Record
from recqual.core.results.verdict import Verdict
from recqual.reports.wording import explain

_COMPLETENESS = "recqual::the_run_is_complete"
_LONGEST_MESSAGE = 500
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def junit(record: Record, verdict: Verdict) -> str:
    checks = outcomes(record)
    machines = ", ".join(hosts(record))
    if verdict.name == "incomplete":
        # Passes and skips alone would look green in a CI server.
        whole_run = Outcome(0, _COMPLETENESS, _COMPLETENESS, machines)
        checks.append(replace(whole_run, verdict="error", reason=verdict.reason))
    root = ET.Element("testsuites", name="pytest tests")
    suite = ET.SubElement(root, "testsuite", name="recqual")
    _properties(suite, verdict=verdict.name, reason=verdict.reason, run_id=record.started.run_id)
    suite.extend([_case(check) for check in checks])
    for count, tag in ("errors", "error"), ("failures", "failure"), ("skipped", "skipped"):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    seconds = attempts.duration_s(record) or sum(check.duration_s for check in checks)
    suite.attrib |= {"tests": str(len(checks)), "time": f"{seconds:.3f}"}
    suite.attrib |= {"timestamp": record.started.time, "hostname": machines}
    ET.indent(root)
    text = printable(ET.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'


def printable(text: str) -> str:
    """XML has no way to write most control characters."""
    return _NOT_IN_XML.sub(lambda found: f"#x{ord(found[0]):02X}", text)


def _case(check: Outcome) -> ET.Element:
    path, _, rest = check.name.partition("::")
    test, bracket, parameters = rest.partition("[")
    module = path.replace("/", ".").removesuffix(".py")
    *classes, name = [module, *filter(None, test.split("::"))]
    names = {"classname": ".".join(classes), "name": name + bracket + parameters}
    case = ET.Element("testcase", names, time=f"{check.duration_s:.3f}")
    labels = ("verdict", "host", "model", "case", "mode")
    _properties(case, **{label: getattr(check, label) for label in labels})
    why = explain(check)
    if check.verdict == "failed":
        ET.SubElement(case, "failure", message=_shortened(why)).text = why
    elif check.verdict == "error":
        ET.SubElement(case, "error", message=_shortened(f'failed on setup with "{why}"')).text = why
    elif check.verdict != "passed":  # JUnit has nothing else that is neither a pass nor a failure
        why = check.reason if check.verdict == "skipped" else f"{check.verdict}: {why}"
        ET.SubElement(case, "skipped", type="pytest.skip", message=why).text = f"{path}:0: {why}"
    if check.log.strip():
        ET.SubElement(case, "system-out").text = f"{' Captured Out ':-^80}\n{check.log}\n"
    return case


def _properties(parent: ET.Element, **values: str | None) -> None:
    properties = ET.SubElement(parent, "properties")
    for name, value in values.items():
        if value is not None:
            ET.SubElement(properties, "property", name=name, value=value)


def _shortened(message: str) -> str:
    """Whole lines while they fit, since CI servers show a message in a list."""
    if len(message) <= _LONGEST_MESSAGE:
        return message
    start = message[:_LONGEST_MESSAGE].rpartition("\n")[0] or shortened(message, _LONGEST_MESSAGE)
    left = message.count("\n") - start.count("\n")
    rest = f"+{left} more line{'s' * (left > 1)}" if left else "truncated"
    return f"{start}\n[{rest}; full report in element text]"
