"""Feeds stored checks to a pytest reporter, as if they ran now."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import pytest
from _pytest.junitxml import bin_xml_escape

from recqual.core.results.outcomes import Outcome


def private_config(folder: Path) -> pytest.Config:
    """A config with no plugins. It is never parsed, so it reads no file and no variable."""
    invocation = pytest.Config.InvocationParams(args=(), plugins=None, dir=folder)
    return pytest.Config(pytest.PytestPluginManager(), invocation_params=invocation)


def replay(config: pytest.Config, checks: Iterable[Outcome]) -> None:
    # Reporters ask a session only for its config.
    session = SimpleNamespace(config=config)
    config.hook.pytest_sessionstart(session=session)
    for check in checks:
        for report in _reports(check):
            config.hook.pytest_runtest_logreport(report=report)
    config.hook.pytest_sessionfinish(session=session, exitstatus=0)


def _reports(check: Outcome) -> Iterator[pytest.TestReport]:
    labels = {name: getattr(check, name) for name in ("verdict", "host", "model", "case", "mode")}
    nodeid = bin_xml_escape(check.name)

    def report(
        when: Literal["setup", "call", "teardown"],
        outcome: Literal["passed", "failed", "skipped"],
        longrepr: str | tuple[str, int, str] | None = None,
    ) -> pytest.TestReport:
        return pytest.TestReport(
            nodeid=nodeid,
            location=(nodeid.partition("::")[0], None, nodeid),
            keywords={},
            outcome=outcome,
            longrepr=longrepr,
            when=when,
            sections=[("Captured stdout call", check.log)] if check.log else [],
            duration=0 if when == "teardown" else check.duration_s,
            user_properties=[(name, value) for name, value in labels.items() if value is not None],
            check=check,
        )

    if check.verdict == "passed":
        yield report("call", "passed")
    elif check.verdict in ("failed", "error"):
        # pytest tells an error from a failure by the phase in which it came.
        yield report("call" if check.verdict == "failed" else "setup", "failed", explain(check))
    else:
        # pytest has no other outcome that is neither a pass nor a failure.
        why = check.reason if check.verdict == "skipped" else f"{check.verdict}: {explain(check)}"
        yield report("call", "skipped", (nodeid.partition("::")[0], 0, why))
    yield report("teardown", "passed")


def explain(check: Outcome) -> str:
    """The reason, and how to see it again."""
    reason = check.reason.rstrip() or "No reason was given."
    if check.reproduce and check.reproduce not in reason:
        return f"{reason}\n  reproduce: {check.reproduce}"
    return reason
