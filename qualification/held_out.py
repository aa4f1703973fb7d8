"""The held-out records of what is measured."""

import pytest

from recqual.analysis.labelled import HeldOut
from recqual.builders.held_out import held_out
from recqual.fixtures.run import RUN
from recqual.serving.model_under_test import ModelUnderTest


def held_out_of(config: pytest.Config, subject: ModelUnderTest) -> HeldOut:
    prepared, family = config.stash[RUN].preparation, subject.family
    return held_out(
        subject.host,
        family,
        lambda: prepared.validation_tsv(family),
        subject.records,
        subject.is_fetched,
    )
