"""Means on real rows, under a known selection. The tables come with the `tables` extra."""

from dre_bench.metrics.truth import LOG_ERROR
from dre_bench.metrics.weighting import MEAN_ERROR
from dre_bench.protocol import Suite, use

SUITE = Suite(
    name="selection",
    title="Means on real rows under selection",
    methods=["balanced", "auto", "entropy", "logistic", "boosting", "gan", "truth", "constant"],
    datasets=[
        use("selected", label=f"{table}, {rule}", table=table, rule=rule)
        for table in ("randhie", "diamonds", "mnist")
        for rule in ("mild", "curved", "steps")
    ],
    metrics=[MEAN_ERROR, LOG_ERROR],
    trials=10,
)
