import numpy as np

from .common import CORE, draw, method


class Accuracy:
    """Seeded, so that any change is the code's."""

    params = (CORE,)
    param_names = ("method",)
    unit = "RMSE"

    def track_error(self, name):
        data = draw(1000, 2)
        ratio = method(name, epochs=10).fit(*data.train, seed=0).ratio(data.test.denominator)
        error = float(np.sqrt(np.mean((ratio - np.exp(data.true_log_ratio.denominator)) ** 2)))
        if not np.isfinite(error):  # asv would let NaN pass
            raise ValueError(f"{name} has an error of {error}")
        return error
