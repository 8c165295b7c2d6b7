"""Simulation-based inference: four tasks of sbibm (Lueckmann et al. 2021), at two of its budgets."""

from dre_bench.metrics.posterior import COVERAGE_90, POSTERIOR_KL
from dre_bench.protocol import Suite, use

SUITE = Suite(
    name="posteriors",
    title="Posteriors from simulations",
    methods=["auto", "contrastive", "bnre", "gan", "ensemble", "mixture_ratio", "truth", "constant"],
    datasets=[
        use("simulator", label=f"{model} {rows}", model=model, rows=rows)
        for model in ("two_moons", "gaussian_mixture", "gaussian_linear", "slcp")
        for rows in (1000, 10_000)
    ],
    metrics=[POSTERIOR_KL, COVERAGE_90],
    trials=5,
)
