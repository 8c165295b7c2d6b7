from dre_bench import Curves, Suite, Trend, use
from dre_bench.metrics.truth import LOG_ERROR, MSE

SUITE = Suite(
    name="stored",
    methods=[
        use("alpha_div", epochs=2, hidden=(4,), history=True),
        use("gibbs_kl", label="overflows", learning_rate=1e30, epochs=5, holdout=0),
        use("kliep", label="raises", sigma=1e-9),
        "ulsif",
        "constant",
    ],
    datasets=[use("gaussian_shift", dim=2, rows=30, test_rows=10)],
    metrics=[MSE, LOG_ERROR],
    trials=2,
    across="dim",
    figures=[Trend("mse", ("mse",)), Curves("loss", ("loss",))],
)
