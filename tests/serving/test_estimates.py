from recqual.core.config.settings import Settings
from recqual.serving.estimates import seconds


def test_a_plan_allows_for_the_longer_run_that_confirms_a_bound():
    def planned(**settings):
        return seconds("capacity", Settings(duration=10, **settings), ["one mode"])

    assert planned(slo_p99_ms=50)[0] == planned()[0]
    assert planned(slo_p99_ms=50)[1] == planned()[1] + 90
    assert planned(slo_p99_ms=50, confirm_duration=30) == planned()
