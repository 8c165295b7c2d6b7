"""``apply`` only multiplies sampling weights, so they may have any sign."""

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import InputError


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("pattern", [[2, 1, -0.5, 0], [1, -1], [-1, 0], [0], [1] * 199 + [-198]])
def test_apply_multiplies_weights_that_a_fit_refuses(pattern, pair):
    target, source = (pd.DataFrame(side, columns=["a", "b"]) for side in pair)
    fitted = dre_bench.weights(target, source.assign(w=1), denominator_weight="w", method="entropy")
    events = source.assign(w=np.resize(pattern, len(source)))
    expected = fitted.table["ratio"] * events["w"]
    applied = dre_bench.apply(fitted.model, events)
    np.testing.assert_allclose(applied.table["weight"], expected)
    size = expected.sum() ** 2 / (expected @ expected) if expected.any() else 0
    assert applied.effective_sample_size == pytest.approx(size)
    assert (applied.balance is None) == (events["w"].sum() <= 0)
    assert "nan" not in str(applied)
    with pytest.raises(InputError, match=r"is negative|is 0"):
        dre_bench.weights(target, events, denominator_weight="w", method="entropy")
