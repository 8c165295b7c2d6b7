"""Off-policy evaluation on digits, with a target policy near the logging one, further, and far from it."""

from dre_bench.metrics.truth import LOG_ERROR
from dre_bench.metrics.weighting import VALUE_BIAS, VALUE_ERROR
from dre_bench.protocol import Suite, Trend, use

SUITE = Suite(
    name="policies",
    title="A policy's value, from another policy's logs",
    methods=["auto", "balanced", "gan", "ensemble", "boosting", "kernel_logistic", "truth", "constant"],
    datasets=[use("bandit", target=target) for target in (5, 8, 16)],
    metrics=[VALUE_ERROR, VALUE_BIAS, LOG_ERROR],
    trials=5,
    across="target",
    figures=[Trend("value_error", ("value_error",))],
)
