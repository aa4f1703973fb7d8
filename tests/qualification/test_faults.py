"""Each clause of the contract fails for the fault that it is meant for, and for no other."""

import pytest
from support.foreign_contract import FAMILY, assert_fails_just, clauses, failures
from support.foreign_faults import (
    BETWEEN_RECORDS,
    EXPORTS,
    IN_OUR_OWN_BUILD,
    IN_THE_FILE,
    IN_THE_SCORES,
    IN_THE_TSV,
    WHEN_TRUNCATED,
    WITH_A_WRONG_REFERENCE,
)

from recqual.analysis.graph import read_graph
from recqual.analysis.tsv import Records


@pytest.mark.parametrize("faults", IN_THE_FILE)
def test_a_fault_in_the_file(exports, faults):
    assert_fails_just(failures(graph=read_graph(exports / faults)), IN_THE_FILE[faults])


@pytest.mark.parametrize("faults", IN_THE_SCORES)
def test_a_fault_in_the_scores(exports, bench, faults):
    found, _ = bench.judge(exports / faults)
    assert_fails_just(found, IN_THE_SCORES[faults])


@pytest.mark.parametrize("faults", BETWEEN_RECORDS)
def test_a_leak_between_records_is_found_and_shrunk_in_few_batches(exports, bench, faults):
    found, batches = bench.judge(exports / faults, with_hypothesis=True)
    assert_fails_just(found, BETWEEN_RECORDS[faults])
    assert batches < 1000


def test_a_lenient_parser_would_not_do_in_our_own_build(exports, bench):
    found, _ = bench.judge(exports / "good", supplied=False)
    assert_fails_just(found, IN_OUR_OWN_BUILD)


@pytest.mark.parametrize("fault", IN_THE_TSV)
def test_a_fault_in_the_tsv(tmp_path, fault):
    case, text, expected = IN_THE_TSV[fault]
    (tmp_path / "bad.tsv").write_bytes(text.encode())
    assert_fails_just(failures(records=Records(tmp_path / "bad.tsv"), case=case), expected)


def test_our_own_tsv_has_no_fault(tsv):
    assert failures(records=Records(tsv), case=FAMILY.cases[0]) == {}


def test_every_clause_is_seen_failing():
    """A new clause needs a fault in foreign_faults.py, whose tables the tests match exactly."""
    tables = [*EXPORTS.values(), IN_OUR_OWN_BUILD, WHEN_TRUNCATED, WITH_A_WRONG_REFERENCE]
    tables += [expected for _, _, expected in IN_THE_TSV.values()]
    assert {check.partition("[")[0] for table in tables for check in table} == clauses().keys()
