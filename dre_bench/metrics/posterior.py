"""Scores of a posterior, over each test pair's own θ and the rivals that were drawn for it from the prior."""

import numpy as np

from dre_bench.common.holdout import floored
from dre_bench.protocol import Array, Draw, Metric, Outcome, Sides


def _log_posteriors(draw: Draw, log_ratio: Sides | None) -> Array:
    """(observations, candidates), with the true θ first. Where every ratio is 0, the prior stands."""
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
    """The true θ takes a random place within the mass that ties with it, its own included."""
    estimated = _log_posteriors(outcome.draw, outcome.log_ratio)
    above, tied = (
        np.vecdot(np.exp(estimated), x) for x in (estimated > estimated[:, :1], estimated == estimated[:, :1])
    )
    return float(np.mean(above + np.random.default_rng(outcome.seed).random(len(tied)) * tied < 0.9))


POSTERIOR_KL = Metric("posterior_kl", "KL from the true posterior, over candidates (nats)", _posterior_kl)
# Never ranked: the prior is calibrated too.
COVERAGE_90 = Metric("coverage_90", "Coverage of the 90% highest-posterior set", _coverage, better=None)
