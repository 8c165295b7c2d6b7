"""Scores of a posterior. It is evaluated on candidates: each test pair's true θ, and rivals drawn from the prior."""

import numpy as np

from dre_bench.common.holdout import floored
from dre_bench.protocol import Array, Draw, Metric, Outcome, Sides


def _log_posteriors(draw: Draw, log_ratio: Sides | None) -> Array:
    """Return normalised log posteriors of shape (observations, candidates), with the true θ first.

    Where every candidate's ratio is 0, the posterior is taken to be the prior.
    """
    pairs, rivals = (np.asarray(side)[:, getattr(draw, "split", None) or 0 :] for side in draw.test)
    has_rivals = len(rivals) > len(pairs) and np.array_equal(rivals, pairs.repeat(len(rivals) // len(pairs), 0))
    if log_ratio is None or not has_rivals:
        raise ValueError("This metric needs rival parameters for each test pair and their truth, as `simulator` gives.")
    scores = np.column_stack([log_ratio.numerator, log_ratio.denominator.reshape(len(pairs), -1)])
    scores[np.isneginf(scores).all(1)] = 0
    scores -= scores.max(1, keepdims=True)
    return np.asarray(scores - np.log(np.exp(scores).sum(1, keepdims=True)))


def _posterior_kl(outcome: Outcome) -> float:
    true, estimated = (_log_posteriors(outcome.draw, x) for x in (outcome.draw.true_log_ratio, outcome.log_ratio))
    return float(np.vecdot(np.exp(true), floored(true) - floored(estimated)).mean())


def _coverage(outcome: Outcome) -> float:
    """Return how often the true θ lies in the 90% highest-posterior set. Ties are broken at random."""
    estimated = _log_posteriors(outcome.draw, outcome.log_ratio)
    above, tied = (
        np.vecdot(np.exp(estimated), x) for x in (estimated > estimated[:, :1], estimated == estimated[:, :1])
    )
    return float(np.mean(above + np.random.default_rng(outcome.seed).random(len(tied)) * tied < 0.9))


POSTERIOR_KL = Metric(
    "posterior_kl",
    "KL from the true posterior, over candidates (nats)",
    _posterior_kl,
    about="It is the KL divergence from the true posterior to the estimated one, over 256 candidate parameters.",
)
# Never ranked: the prior is calibrated too.
COVERAGE_90 = Metric("coverage_90", "Coverage of the 90% highest-posterior set", _coverage, better=None)
