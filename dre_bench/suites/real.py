"""Real tables under a known sampling bias, with every method at its defaults."""

from dre_bench.metrics.truth import LOG_ERROR, MSE, ZERO_SHARE
from dre_bench.protocol import Suite, Trend, use

SUITE = Suite(
    name="real",
    title="Projections of real tables under a known sampling bias",
    methods=["alpha_div", "standard_alpha_div", "gibbs_kl", "nnbd_lsif", "kliep", "ulsif", "constant"],
    datasets=[
        use("biased_table", table=table, dim=dim)
        for table in ("digits", "breast_cancer", "diabetes")
        for dim in (2, 4, 8)
    ],
    metrics=[MSE, LOG_ERROR, ZERO_SHARE],
    across="dim",
    figures=[Trend("mse", ("mse",))],
)
