"""A corner of table5, to see in seconds that everything works."""

from dataclasses import replace

from dre_bench.suites import table5

SUITE = replace(
    table5.SUITE,
    name="smoke",
    title="A corner of Table 5",
    datasets=table5.SUITE.datasets[:2],
    metrics=table5.SUITE.metrics[:1],
    trials=2,
)
