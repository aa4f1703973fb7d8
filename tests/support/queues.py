"""A simulated server with one worker, whose true percentiles are known."""

from functools import cache

import numpy as np

# Requests before the measured window, so that it starts in the steady state.
WARMUP = 200


def queue_latencies(rng, arrivals, load, runs, requests):
    """Waiting plus service, as [runs, requests]. Service times are exponential with mean 1."""
    shape = (runs, WARMUP + requests)
    service = rng.exponential(1, shape)
    gaps = rng.exponential(1 / load, shape) if arrivals == "Poisson" else 1 / load
    # Lindley's recursion in closed form: the wait is the backlog's rise since its lowest point.
    backlog = np.cumsum(service - gaps, axis=1)
    waits = backlog - np.minimum.accumulate(np.minimum(backlog, 0), axis=1)
    return (waits[:, :-1] + service[:, 1:])[:, WARMUP - 1 :]


@cache
def true_percentile(arrivals, load, share):
    """In such a queue (G/M/1) latency is exponential, at the rate of finding the server idle."""
    busy = load
    if arrivals == "even":
        for _ in range(500):
            busy = np.exp(-(1 - busy) / load)
    return float(-np.log(1 - share) / (1 - busy))
