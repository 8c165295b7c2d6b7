"""Masked values are refused wherever a user hands over numbers."""

from collections import deque

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import DensityRatio, InputError, make_method


def masked(values):
    mask = np.zeros(np.shape(values), bool)
    mask.flat[3] = True
    return np.ma.array(values, mask=mask)


def fit(*samples, **options):
    return make_method("logistic").fit(*samples, **options)


def fit_labelled(rows, labels, weights=None):
    return DensityRatio("constant").fit(rows, labels, weights)


ROWS = np.random.default_rng(0).normal(size=(40, 2))
ONES = np.ones(40)
LABELS = np.arange(40) % 2
CALLS = {
    "numerator": lambda: fit(masked(ROWS), ROWS),
    "list of rows": lambda: fit(ROWS, list(masked(ROWS))),
    "deque of rows": lambda: fit(ROWS, deque(masked(ROWS))),
    "lists of cells": lambda: fit(ROWS, [list(row) for row in masked(ROWS)]),
    "series of rows": lambda: fit(ROWS, pd.Series(list(masked(ROWS)))),
    "query": lambda: fit(ROWS, ROWS).ratio(masked(ROWS)),
    "sample_weights": lambda: fit(ROWS, ROWS, sample_weights=(ONES, masked(ONES))),
    "groups": lambda: fit(ROWS, ROWS, groups=(masked(np.arange(40)), np.arange(40))),
    "weights": lambda: dre_bench.weights(ROWS, masked(ROWS), method="constant"),
    "records": lambda: dre_bench.weights(ROWS, masked(np.rec.fromarrays(ROWS.T)), method="constant"),
    "drift": lambda: dre_bench.drift(list(masked(ROWS)), ROWS, method="constant"),
    "weights' model": lambda: dre_bench.weights(ROWS, ROWS, method="constant").model.ratio(masked(ROWS)),
    "X": lambda: fit_labelled(masked(ROWS), LABELS),
    "y": lambda: fit_labelled(ROWS, masked(LABELS)),
    "sample_weight": lambda: fit_labelled(ROWS, LABELS, masked(ONES)),
    "predict": lambda: fit_labelled(ROWS, LABELS).predict(masked(ROWS)),
}


@pytest.mark.parametrize("call", CALLS)
def test_masked_values_are_refused(call):
    with pytest.raises(InputError, match="masked values"):
        CALLS[call]()


def test_a_mask_that_hides_nothing_changes_nothing():
    unmasked = np.ma.array(ROWS + 1, mask=False)
    expected = fit(ROWS + 1, ROWS).ratio(ROWS + 1)
    np.testing.assert_array_equal(fit(unmasked, np.ma.array(ROWS)).ratio(list(unmasked)), expected)


class MasksItsRatio:
    def fit(self, numerator, denominator, *, seed):
        return self

    def ratio(self, x):
        return masked(np.ones(len(x)))


def test_a_masked_ratio_is_refused():
    with pytest.raises(ValueError, match="ratio returned masked values"):
        make_method(MasksItsRatio).fit(ROWS, ROWS).ratio(ROWS)


def test_masked_log_ratios_give_no_divergence():
    with pytest.raises(InputError, match="masked"):
        dre_bench.alpha_divergence(np.ma.array([1.0, 2, 99], mask=[0, 0, 1]), [0.0, 1])
