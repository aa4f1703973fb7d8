"""Whole windows, one mode after the other."""

from recqual.core.results.entries import Measurement
from recqual.serving.load.window import Fleet, fresh_servers, measure_window
from recqual.serving.schedules.base import Block, Offer, load_words


def run_windows(block: Block) -> None:
    # A B, then B A: whatever drifts on the machine then favours neither.
    for mode in block.modes[:: 1 if block.repeat % 2 else -1]:
        offers = [offer for point in block.points for offer in point if offer.mode is mode]
        with block.guarding(mode):
            while offers:
                with fresh_servers(block.subject, mode, block.name) as fleet:
                    # A backlog would spoil the next load, which gets a new process.
                    while offers and not _measure(block, fleet, offers.pop(0)).failure:
                        pass


def _measure(block: Block, fleet: Fleet, offer: Offer) -> Measurement:
    qps, seconds = offer.qps, offer.duration_s
    block.subject.say(offer.mode, f"{load_words(qps)} for {seconds:.3g} s{block.title}")
    return measure_window(
        block.subject, fleet, block.reference, qps, seconds, block.seed, **block.stamp
    )
