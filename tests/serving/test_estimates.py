from recqual.core.config.settings import Settings
from recqual.serving.estimates import duration_s, seconds


def test_a_plan_allows_for_the_longer_run_that_confirms_a_bound():
    def planned(**settings):
        return seconds("capacity", Settings(duration=10, **settings), ["one mode"])

    assert planned(slo_p99_ms=50)[0] == planned()[0]
    assert planned(slo_p99_ms=50)[1] == planned()[1] + 90
    assert planned(slo_p99_ms=50, confirm_duration=30) == planned()


def test_a_small_budget_shortens_no_window_that_judges_an_slo():
    lengths = [duration_s(Settings(budget=60, **slo), 2) for slo in ({}, {"slo_p99_ms": 150})]
    assert lengths == [1.5, 10]
