"""Kitazawa 2024, sections 6.1 and D.1: the training loss for α inside and outside (0, 1)."""

from dre_bench.metrics.truth import LOG_ERROR
from dre_bench.protocol import Curves, Suite, use

_TRAINING = {"hidden": (100,) * 4, "learning_rate": 1e-3, "batch_size": 2500, "epochs": 250}
_AS_PUBLISHED = {"holdout": 0, "standardize": False, "normalize": "none", "history": True}

SUITE = Suite(
    name="stability",
    title="The α-Div training loss, by α",
    methods=[
        use("alpha_div", label=f"alpha_div:alpha={alpha}", alpha=alpha, **_TRAINING, **_AS_PUBLISHED)
        for alpha in (-3, -2, -1, 0.2, 0.5, 0.8, 2, 3, 4)
    ],
    datasets=[use("equicorrelated", dim=5, correlation=0.8, rows=5000)],
    metrics=[LOG_ERROR],
    summary="median",
    figures=[Curves("loss", ("loss",))],
)
