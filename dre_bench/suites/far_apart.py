"""The tasks of TRE, DRE-∞, conditional time scores and MDRE, and the Gaussian staircase."""

from functools import partial

from dre_bench.metrics import information, truth
from dre_bench.protocol import Suite, use

PATH_METHODS = ["time_score", "dre_infinity", "diffusion_bridge", "secant"]
_task = partial(use, rows=10_000, test_rows=5000)

SUITE = Suite(
    name="far-apart",
    title="Samples that barely overlap",
    methods=["mdre", "telescoping", *PATH_METHODS, "gan", "gaussian", "mixture_ratio", "constant"],
    datasets=[
        _task("peaked", label="peaked 1e-3"),
        _task("peaked", label="peaked 1e-6", sigma=1e-6),
        _task("chasm", label="chasm"),
        _task("chasm", label="wider chasm", numerator_mean=-2),
        *(_task("correlated", label=f"pairs {dim}", dim=dim) for dim in (40, 80, 160, 320)),
        _task("correlated", label="tight pairs 40", dim=40, information=20),
        _task("correlated", label="moved pairs 40", dim=40, information=20, numerator_mean=-1, denominator_mean=1),
        _task("correlated", label="moved pairs 160", dim=160, numerator_mean=-0.5, denominator_mean=0.6),
        _task("correlated", label="moved pairs 320", dim=320, numerator_mean=-0.5, denominator_mean=0.5),
        *(_task("far_gaussians", label=f"far Gaussians {dim}", dim=dim) for dim in (2, 5, 10, 15, 20)),
        *(_task("far_mixtures", label=f"far mixtures {gap}", gap=gap) for gap in (0.5, 1, 2)),
        *(
            _task("correlated", label=f"{name} {nats}", dim=40, information=nats, cube=cube)
            for name, cube in (("staircase", False), ("cubed staircase", True))
            for nats in (2, 4, 6, 8, 10)
        ),
    ],
    metrics=[
        truth.KL_ERROR,
        truth.LOG_ERROR,
        truth.SQUARED_LOG_ERROR,
        truth.TRUE_KL,
        truth.PLUG_IN_KL,
        information.DV,
        information.SMILE,
    ],
    trials=3,
)
