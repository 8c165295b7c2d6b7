"""The downstream classifier, under the installed scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import minimize

from dre_bench.metrics.downstream import _model


@pytest.mark.filterwarnings("error")
def test_the_grids_c_is_the_inverse_of_the_penalty_on_the_summed_loss_and_is_set_without_a_warning():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=200), rng.uniform(0.5, 1.5, 200)
    signs = np.sign(x + rng.normal(size=200))
    model = _model("logistic", {"l1_ratio": 0.0, "C": 0.05}, 0).fit(x[:, None], signs, sample_weight=weights)
    best = minimize(lambda b: weights @ np.logaddexp(0, -signs * (b[0] * x + b[1])) + b[0] ** 2 / (2 * 0.05), [0, 0]).x
    assert model.coef_.item() == pytest.approx(best[0], rel=0.01)
