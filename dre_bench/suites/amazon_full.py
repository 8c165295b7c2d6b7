"""The amazon suite with every point of the paper's two grids."""

from dataclasses import replace

from dre_bench.metrics.downstream import GRIDS, target_auc
from dre_bench.suites import amazon

SUITE = replace(
    amazon.SUITE,
    name="amazon-full",
    title="As amazon, with the classifiers' full grids",
    metrics=[target_auc(classifier, candidates=None) for classifier in GRIDS],
)
