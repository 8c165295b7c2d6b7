"""The built-in methods at their defaults, on tasks with exact truth."""

from dre_bench.metrics import truth
from dre_bench.plugins.registry import built_in_names
from dre_bench.protocol import Suite, use

# These need an extra, need paired data, or are among the slow path methods, for which time_score stands.
_LEFT_OUT = ("flow_ratio", "contrastive", "dre_infinity", "diffusion_bridge", "secant")

SUITE = Suite(
    name="leaderboard",
    title="Every method on tasks with exact truth",
    methods=[name for name in built_in_names("method") if name not in _LEFT_OUT],
    datasets=[
        use("gaussian_shift", label="null", shift=0),
        use("gaussian_shift", label="shift"),
        use("hidden_shift", label="hidden shift"),
        use("mixture", label="mixture"),
        use("heavy_tails", label="heavy tails"),
        use("gaussian_shift", label="warped shift", dim=5, warp=True),
        use("mixture", label="warped mixture", warp=True),
        use("correlated", label="warped pairs", dim=8, warp=True),
        use("correlated", label="pairs 40", dim=40),
        use("correlated", label="pairs 80", dim=80),
        use("peaked", label="peaked"),
        use("chasm", label="chasm"),
        use("biased_table", label="digits", table="digits", dim=8),
        use("biased_table", label="breast cancer", table="breast_cancer"),
        use("biased_table", label="diabetes", table="diabetes"),
    ],
    metrics=[
        truth.LOG_ERROR,
        truth.LOG_ERROR_NUMERATOR,
        truth.LOG_ERROR_DENOMINATOR,
        truth.MSE,
        truth.KL_ERROR,
        truth.PLUG_IN_KL,
        truth.TRUE_KL,
        truth.ZERO_SHARE,
    ],
    trials=10,
)
