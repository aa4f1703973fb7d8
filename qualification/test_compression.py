"""Each variant against the original, on the same records. One step measures them all."""

import contextlib
from pathlib import Path

import pytest

from recqual.core.config.modes import Mode
from recqual.core.config.variants import variant_names
from recqual.core.errors import EXPECTED_ERRORS, Inconclusive, ProcessError
from recqual.core.results.entries import VariantCompared
from recqual.fixtures.needs import held_out_of
from recqual.fixtures.run import RUN
from recqual.qualification.measurable import judges
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.profile.comparing import compare_variants

pytestmark = pytest.mark.compression


@pytest.fixture
def compared(
    subject: ModelUnderTest, mode: Mode, variant_name: str, pytestconfig: pytest.Config
) -> VariantCompared:
    if not subject.engine(mode).worker_can_stand_in:
        pytest.skip(
            f"variants are compared in a worker, and {mode.label} needs a server. "
            "Serve one with --variant"
        )
    prepared, held_out = pytestconfig.stash[RUN].preparation, held_out_of(pytestconfig, subject)
    prepared.variant(subject.family, variant_name)
    built: dict[str, Path] = {}
    for name in variant_names(subject.host.settings):
        with contextlib.suppress(*EXPECTED_ERRORS):  # its own checks say why
            built[name] = prepared.variant(subject.family, name).path
    return compare_variants(subject, mode, held_out, built, variant_name)


def test_the_variant_is_measured(compared: VariantCompared, mode: Mode) -> None:
    """A variant's outputs are finite and keep their shapes. The original's scores are right."""
    remark = f"{compared.variant} in {mode.label}: {compared.remark or compared.unchecked}"
    assert compared.fault in (None, "void"), remark
    if compared.fault or compared.unchecked:
        raise Inconclusive(remark)


@judges("variant_loss")
def test_the_loss_is_within_the_limits(compared: VariantCompared, subject: ModelUnderTest) -> None:
    """A variant's accuracy interval and largest score change are within [compression] limits."""
    if compared.fault:
        unmeasured = Inconclusive if compared.fault == "void" else ProcessError
        raise unmeasured(f"{compared.variant} was not compared: {compared.remark}")
    if compared.verdict == "skipped":
        pytest.skip(compared.reason)
    remark = f"{compared.variant}: {compared.reason}"
    if compared.verdict == "inconclusive":
        raise Inconclusive(remark)
    family = subject.family
    where = f" ({family.place('compression')})" if family.is_declared else ""
    assert compared.verdict == "passed", remark + where
