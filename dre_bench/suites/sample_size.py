"""How error falls as the samples grow."""

from dre_bench.metrics.truth import LOG_ERROR, MSE
from dre_bench.protocol import Suite, Trend, use

SUITE = Suite(
    name="sample-size",
    title="Error against sample size, on the Gaussian mixtures",
    methods=["auto", "alpha_div", "boosting", "gaussian", "kliep", "ulsif", "constant"],
    datasets=[use("mixture", rows=rows) for rows in (100, 300, 1000, 3000, 10_000)],
    metrics=[LOG_ERROR, MSE],
    trials=10,
    across="rows",
    figures=[Trend("error", ("log_error", "mse"))],
)
