"""Kitazawa 2024, appendix E.1: mean squared error against dimension."""

from typing import Any

from dre_bench.metrics.truth import MSE, RESCALED_MSE
from dre_bench.protocol import PerDataset, Suite, Trend, use

_DIMS = (10, 20, 30, 50, 100)
_EPOCHS = PerDataset("dim", dict(zip(_DIMS, (40, 50, 50, 50, 60), strict=True)), otherwise=50)
_NETWORK: dict[str, Any] = {
    "hidden": (100, 100),
    "batch_size": 128,
    "standardize": False,
    "holdout": 0,
    "normalize": "none",
}
_ALPHA_DIV: dict[str, Any] = {**_NETWORK, "learning_rate": 1e-4, "epochs": _EPOCHS}
_EARLY: dict[str, Any] = {**_ALPHA_DIV, "epochs": 300, "holdout": 0.2, "patience": 15, "normalize": "holdout"}
_GRID = tuple(10 ** (power / 2) for power in range(-6, 3))  # R densratio's, 0.001 to 10
_PUBLISHED = {
    "kliep": [(2.141, 0.392), (2.072, 0.660), (2.005, 0.569), (1.887, 0.450), (1.797, 0.419)],
    "ulsif": [(1.482, 0.381), (1.590, 0.562), (1.655, 0.578), (1.715, 0.446), (1.668, 0.420)],
    "nnbd_lsif": [(1.111, 0.314), (1.127, 0.413), (1.219, 0.458), (1.222, 0.305), (1.369, 0.355)],
    "alpha_div": [(0.173, 0.072), (0.278, 0.113), (0.479, 0.259), (0.665, 0.194), (1.118, 0.314)],
}

SUITE = Suite(
    name="table5",
    title="The paper's Table 5: a unit shift of a Gaussian, by dimension",
    methods=[
        use("alpha_div", alpha=0.5, **_ALPHA_DIV),
        use("alpha_div", label="alpha_div_early", alpha=0.5, **_EARLY),
        use("standard_alpha_div", alpha=0.5, **_ALPHA_DIV),
        use("gibbs_kl", **_ALPHA_DIV),
        use("nnbd_lsif", upper_bound=2, ascend=False, learning_rate=5e-5, epochs=250, **_NETWORK),
        use("kliep", sigma=tuple(range(9, 0, -1)), standardize=False),
        use("ulsif", sigma=_GRID, ridge=_GRID, signed=False, intercept=False, selection="squared", standardize=False),
        use("constant"),
    ],
    datasets=[use("gaussian_shift", dim=dim, rows=1000) for dim in _DIMS],
    metrics=[MSE, RESCALED_MSE],
    across="dim",
    figures=[Trend("mse", ("mse",))],
    published={
        label: {dim: (mean, sd, 100) for dim, (mean, sd) in zip(_DIMS, row, strict=True)}
        for label, row in _PUBLISHED.items()
    },
)
