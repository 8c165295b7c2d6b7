"""Kitazawa 2024, appendix E.2: importance weighting between domains of product reviews."""

from itertools import permutations
from typing import Any, get_args

from dre_bench.datasets.amazon import WORDS, Domain
from dre_bench.metrics.downstream import target_auc
from dre_bench.protocol import Suite, Trend, use

_TRAINING: dict[str, Any] = {
    "hidden": (256,) * 4,
    "learning_rate": 1e-4,
    "batch_size": 128,
    "epochs": 5000,
    "patience": 1,
}

SUITE = Suite(
    name="amazon",
    title="Target AUC with importance weights, and without them (constant)",
    methods=[use("alpha_div", alpha=0.5, standardize=False, **_TRAINING), use("constant")],
    datasets=[
        use("amazon", source=source, target=target, dim=dim)
        for source, target in permutations(get_args(Domain), 2)
        for dim in WORDS
    ],
    metrics=[target_auc("logistic", candidates=24), target_auc("lightgbm", candidates=6)],
    trials=3,
    across="dim",
    figures=[Trend("auc_logistic", ("auc_logistic",)), Trend("auc_lightgbm", ("auc_lightgbm",))],
)
