"""A scikit-learn classifier as a method."""

import pickle

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import dre_bench
from dre_bench import InputError, make_method, use
from tests.helpers import stored_fits, tiny_suite

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(),
        use(LogisticRegression, class_weight="balanced"),
        make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 1, 1: 9})),
    ],
)
def test_a_classifiers_odds_are_corrected_for_the_sizes_once(classifier):
    rng = np.random.default_rng(0)
    model = make_method(classifier).fit(rng.normal(1, 1, 2000), rng.normal(0, 1, 8000))
    np.testing.assert_allclose(model.log_ratio([-1, 0, 2]), [-1.5, -0.5, 1.5], atol=0.1)


def test_a_classifier_is_cloned_and_seeded_and_goes_wherever_a_method_does(pair):
    forest = RandomForestClassifier(5, min_samples_leaf=20)
    assert dre_bench.check(forest) == {}
    first, second = (make_method(forest).fit(*pair, seed=seed) for seed in (0, 1))
    assert not np.array_equal(first.ratio(pair[0]), second.ratio(pair[0]))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).ratio(pair[0]), first.ratio(pair[0]))
    for _ in range(2):
        assert set(dre_bench.run(tiny_suite([forest, use("balanced", of=forest)]), out="a")["status"]) == {"ok"}
    assert len(stored_fits("a")) == 6
    assert dre_bench.weights(*pair, method=forest).balance["after"].abs().max() < 0.25
    assert (hasattr(forest, "estimators_"), forest.random_state) == (False, None)


def test_a_chance_of_zero_gives_a_finite_ratio_and_a_classifier_without_chances_one_message(pair):
    assert make_method(RandomForestClassifier(2)).fit(*pair).ratio(pair[0]).max() == pytest.approx(400)
    with pytest.raises(InputError, match="predict_proba"):
        make_method(LinearSVC())
