"""Kitazawa 2024, sections 6.3 and D.3: accuracy as the true KL divergence grows."""

from typing import Any

from dre_bench.metrics import truth
from dre_bench.protocol import Suite, Trend, use

# Half of the 20,000 rows are held out, which leaves the paper's 10,000 for training.
_TRAINING: dict[str, Any] = {
    "hidden": (256,) * 3,
    "batch_size": 256,
    "epochs": 5000,
    "holdout": 0.5,
    "standardize": False,
}

SUITE = Suite(
    name="kl-sweep",
    title="Accuracy against the true KL divergence",
    methods=[
        use("alpha_div", alpha=0.5, learning_rate=5e-5, patience=32, normalize="none", **_TRAINING),
        use("gibbs_kl", learning_rate=1e-5, patience=2, **_TRAINING),
        use("constant"),
    ],
    datasets=[
        use("gaussian_spread", sigma=sigma, rows=20_000, test_rows=10_000)
        for sigma in (3.0, 2.5, 2.0, 1.6, 1.4, 1.2, 1.1, 1.0)
    ],
    metrics=[truth.LOG_ERROR, truth.RMSE_DENOMINATOR, truth.RMSE_NUMERATOR, truth.PLUG_IN_KL, truth.TRUE_KL],
    across="sigma",
    summary="median",
    figures=[
        Trend(
            "kl",
            ("rmse_denominator", "rmse_numerator", "log_error", "plug_in_kl"),
            x="true_kl",
            estimates_of_x=("plug_in_kl",),
        )
    ],
)
