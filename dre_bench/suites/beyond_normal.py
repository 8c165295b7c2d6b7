"""The 40 mutual-information tasks of Czyż et al. 2023, at their largest size."""

from typing import Any

from dre_bench.metrics import information, truth
from dre_bench.protocol import Spec, Suite, use


def _task(dataset: str, name: str, maps: str = "none", **params: Any) -> Spec:
    label = name if maps == "none" else f"{name}, {maps}"
    return use(dataset, label=label, maps=maps, rows=10_000, test_rows=10_000, **params)


def _two_pairs(dim: int, maps: str = "none") -> Spec:
    return _task("paired_normal", f"two pairs {dim}", maps, dim=dim, pairs=2, correlation=0.8)


def _student(dim: int, freedom: int, maps: str = "none") -> Spec:
    return _task("paired_student", f"Student {dim} ν={freedom}", maps, dim=dim, freedom=freedom)


SUITE = Suite(
    name="beyond-normal",
    title="Mutual information beyond the normal law",
    methods=[
        "auto",
        "gaussian",
        "mixture_ratio",
        "neighbors",
        "mine",
        "gibbs_kl",  # NWJ's critic
        "gan",  # SMILE's
        "constant",
    ],
    datasets=[
        *(
            _task("paired_normal", "normal 1", maps, correlation=0.75)
            for maps in ("none", "cdf", "bimodal", "wiggly", "half_cube", "swiss_roll")
        ),
        *(_task("paired_uniform", f"additive {noise}", noise=noise) for noise in (0.1, 0.75)),
        *(_task("paired_normal", f"dense {dim}", dim=dim, correlation=0.5) for dim in (2, 3, 5, 25, 50)),
        *(_two_pairs(dim) for dim in (2, 3, 5, 25)),
        *(_two_pairs(dim, maps) for maps in ("cdf", "half_cube", "spiral", "cdf+spiral") for dim in (3, 5, 25)),
        *(_student(*law) for law in ((1, 1), (2, 1), (2, 2), (3, 2), (3, 3), (5, 2), (5, 3))),
        *(_student(*law, "asinh") for law in ((1, 1), (2, 1), (3, 2), (5, 2))),
    ],
    metrics=[
        truth.INFORMATION_ERROR,
        truth.LOG_ERROR_NUMERATOR,  # the additive tasks' ratio is 0 on many shuffled rows
        truth.KL_ERROR,
        truth.TRUE_KL,
        truth.PLUG_IN_KL,
        information.DV,
        information.NWJ,
        information.SMILE,
    ],
    trials=3,
)
