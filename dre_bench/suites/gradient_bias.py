"""Kitazawa 2024, sections 6.2 and D.2: how three losses train on two distant Gaussians."""

from typing import Any

from dre_bench.metrics.truth import LOG_ERROR, ZERO_SHARE
from dre_bench.protocol import Curves, Suite, use

_TRAINING: dict[str, Any] = {
    "hidden": (100,) * 3,
    "learning_rate": 5e-5,
    "batch_size": 2500,
    "epochs": 1000,
    "holdout": 0,
    "standardize": False,
    "normalize": "none",
    "history": True,
}

SUITE = Suite(
    name="gradient-bias",
    title="Training loss and mean estimated ratio, by step",
    methods=[
        use("standard_alpha_div", alpha=0.5, **_TRAINING),
        use("alpha_div", alpha=0.5, **_TRAINING),
        use("nnbd_lsif", upper_bound=2, ascend=False, **_TRAINING),
    ],
    datasets=[use("gaussian_shift", dim=5, shift=5, origin=-2.5, rows=10_000)],
    metrics=[LOG_ERROR, ZERO_SHARE],
    summary="median",
    figures=[Curves("training", ("loss", "mean_ratio"))],
)
