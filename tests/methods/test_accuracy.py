"""Methods against known ratios."""

import numpy as np
import pytest

from dre_bench import make_dataset, make_method


def fit_and_error(method, dataset):
    draw = make_dataset(dataset).draw(seed=0, trial=0)
    model = make_method(method).fit(*draw.train)
    return model, np.abs(model.log_ratio(np.concatenate(draw.test)) - np.concatenate(draw.true_log_ratio)).mean()


@pytest.mark.parametrize(
    ("method", "dataset", "share"),
    [
        ("logistic", "gaussian_shift:dim=30", 0.2),
        ("logistic:degree=2", "correlated:dim=4", 0.2),
        ("gaussian", "correlated:dim=10", 0.1),
        ("gaussian", "chasm", 0.1),
        ("boosting", "mixture:dim=2", 0.6),
        ("telescoping", "correlated:dim=4,rows=1000", 0.4),
        ("time_score:hidden=[32,32],epochs=200", "gaussian_shift:dim=2,shift=2,rows=1000", 0.3),
        ("auto", "mixture:rows=600", 0.6),
    ],
)
def test_a_method_removes_most_of_the_constants_error(method, dataset, share):
    assert fit_and_error(method, dataset)[1] < share * fit_and_error("constant", dataset)[1]


def test_auto_says_what_it_chose_and_stays_flat_without_a_shift():
    model, error = fit_and_error("auto", "gaussian_shift:shift=0,rows=500")
    assert sum(model.details.values()) == pytest.approx(1, abs=0.01)
    assert error < 0.05


@pytest.mark.parametrize(("method", "least"), [("gan", 6), ("mdre:mixtures=1", 4), ("telescoping", 7)])
def test_methods_built_for_large_divergences_find_a_good_part_of_it(method, least):
    """The KL is 10."""
    draw = make_dataset("correlated:dim=40").draw(seed=0, trial=0)
    assert least < make_method(method).fit(*draw.train).log_ratio(draw.test.numerator[:200]).mean() < 11


def test_boosting_learns_shuffled_pairs_whose_margins_are_identical():
    draw = make_dataset("paired_normal:dim=1,rows=2000").draw(seed=0, trial=0)
    estimate = make_method("boosting").fit(*draw.train).log_ratio(draw.test.numerator).mean()
    assert 0.7 < estimate / draw.true_kl < 1  # early stopping leaves it short
