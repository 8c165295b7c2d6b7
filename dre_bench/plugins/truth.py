"""The row `truth`, which shows the score that the exact ratio would get."""

from typing import NoReturn

from dre_bench.protocol import Array, Declined


class Truth:
    """The true ratio, which a run takes from the dataset and scores like any other row."""

    def fit(self, numerator: Array, denominator: Array, *, seed: int) -> NoReturn:
        raise Declined("truth is no estimator: only a run, on a dataset that gives true_log_ratio, can supply it.")
