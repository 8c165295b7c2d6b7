from dre_bench import Metric, Suite, tuned, use
from dre_bench.metrics.truth import MSE


def mean_log_ratio(outcome):
    return outcome.log_ratio.numerator.mean()


SUITE = Suite(
    name="stored",
    methods=["shift", tuned("ulsif", budget=2), use("gan", epochs=2, hidden=(4,)), "constant"],
    datasets=[use("gaussian_shift", dim=2, rows=30, test_rows=10)],
    metrics=[MSE, Metric("kl", "Estimated KL", mean_log_ratio, better=None)],
    trials=2,
)
