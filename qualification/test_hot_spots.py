"""What to optimise next: the nodes that take longest, and the native functions."""

import pytest

from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive
from recqual.core.results.entries import OpsProfiled
from recqual.qualification.measurable import failing_for, judges, require_measurable
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.ops.flame import flame_of
from recqual.serving.ops.timing import time_ops, why_too_little


@pytest.mark.ops
@judges("saved_op")
def test_the_longest_nodes_are_timed_alone(
    subject: ModelUnderTest, mode: Mode, served_modes: list[Mode]
) -> None:
    """Run alone on real inputs, the slowest nodes match the model and the first mode."""
    if why := subject.engine(mode).why_no_worker:
        raise Inconclusive(f"its nodes cannot be timed: {why}")
    require_measurable(subject, mode)
    time_ops(subject, served_modes)
    with failing_for(mode):
        subject.has_ended("ops", mode)
    if why := why_too_little(subject.recorded(OpsProfiled, mode)[0]):
        raise Inconclusive(why)


@pytest.mark.flame
def test_the_server_is_sampled(
    subject: ModelUnderTest, mode: Mode, served_modes: list[Mode]
) -> None:
    """Under load no request fails, and perf gives the server's stacks."""
    if not subject.engine(mode).is_started:
        raise Inconclusive("perf needs a server that recqual starts, not an endpoint")
    require_measurable(subject, mode)
    with failing_for(mode):
        flame_of(subject, mode, served_modes)
