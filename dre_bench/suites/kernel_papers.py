"""Tasks in the manner of the KLIEP, uLSIF and RuLSIF papers: weights for a small sample, and what they are good for."""

import numpy as np

from dre_bench.metrics import truth, weighting
from dre_bench.protocol import Metric, Outcome, Suite, Trend, use


def _task_error(outcome: Outcome) -> float:
    """Return the score that suits this task: the normalised MSE, 1 - AUC for outliers, or the target MSE."""
    if outcome.draw.labels is None:
        return truth.NMSE.score(outcome)
    if np.isin(outcome.draw.labels.denominator, (0, 1)).all():
        return 1 - weighting.OUTLIER_AUC.score(outcome)
    return weighting.TARGET_MSE.score(outcome)


SUITE = Suite(
    name="kernel-papers",
    title="Weights for a small sample, outliers and covariate shift",
    methods=["ulsif", "rulsif", "kliep", "kmm", "kernel_logistic", "neighbors", "logistic", "gaussian", "constant"],
    datasets=[
        *(use("unequal_shift", dim=dim) for dim in (1, 2, 5, 10, 20)),
        *(use(name, dim=dim) for name in ("outliers", "sinc", "shifted_diabetes") for dim in (1, 5, 10)),
    ],
    metrics=[
        Metric("task_error", "NMSE, 1 - outlier AUC, or target MSE", _task_error),
        truth.NMSE,
        truth.LOG_ERROR_NUMERATOR,
        truth.ZERO_SHARE,
    ],
    trials=20,
    across="dim",
    figures=[Trend("task_error", ("task_error",))],
)
