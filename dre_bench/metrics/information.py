"""Estimates of the KL divergence, or mutual information, that are read off a fitted ratio. They need no truth."""

from functools import partial

import numpy as np

from dre_bench.common.holdout import floored
from dre_bench.metrics.held_out import KL_LOSS
from dre_bench.protocol import Metric, Outcome


def _clipped_bound(clip: float, outcome: Outcome) -> float:
    """Return the numerator's mean of log r, less the log of the denominator's mean of r.

    In the second term, log r is clipped to ±clip.
    """
    numerator, denominator = map(floored, outcome.log_ratio)
    return float(numerator.mean() - np.logaddexp.reduce(denominator.clip(-clip, clip)) + np.log(len(denominator)))


def _donsker_varadhan(outcome: Outcome) -> float:
    return _clipped_bound(np.inf, outcome)


def _nwj(outcome: Outcome) -> float:
    """Return the numerator's mean of log r, less the denominator's mean of r, plus 1."""
    return 1 - KL_LOSS.score(outcome)


def smile(clip: float) -> Metric:
    """Return the metric of Song and Ermon's SMILE estimate, with log ratios clipped to ±clip.

    It has less variance than the Donsker-Varadhan estimate, and more bias.
    """
    return Metric(f"smile_{clip:g}", f"SMILE estimate, τ = {clip:g} (nats)", partial(_clipped_bound, clip), None)


# None is ranked: each bounds the divergence at best on average, so a higher one may be noise.
DV = Metric("dv", "Donsker-Varadhan estimate (nats)", _donsker_varadhan, better=None)
NWJ = Metric("nwj", "NWJ estimate (nats)", _nwj, better=None)
SMILE = smile(5.0)
