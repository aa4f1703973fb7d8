"""Tail probabilities. Counts may be fractions, as they are once divided by a dispersion."""

from functools import cache


def chance_of_at_most(count: float, trials: float, rate: float) -> float:
    from scipy.special import betainc

    return 1.0 if count >= trials else float(betainc(trials - count, count + 1, 1 - rate))


def chance_of_at_least(count: float, trials: float, rate: float) -> float:
    from scipy.special import betainc

    return 1.0 if count <= 0 else float(betainc(count, trials - count + 1, rate))


@cache
def t_quantile(samples: int, level: float = 0.975) -> float:
    """How many standard errors the mean of that many samples stays within, on one side."""
    from scipy.special import stdtrit

    return float(stdtrit(samples - 1, level))
