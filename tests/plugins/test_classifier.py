"""A scikit-learn classifier as a method."""

import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import dre_bench
from dre_bench import InputError, Sides, make_method, use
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


@pytest.mark.parametrize(
    "classifier",
    [
        CalibratedClassifierCV(LogisticRegression(class_weight="balanced"), cv=2),
        LinearDiscriminantAnalysis(priors=[0.5, 0.5]),
        GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}, cv=2),
        LGBMClassifier(is_unbalance=True, n_estimators=30, num_leaves=3, n_jobs=1, verbose=-1),
        KNeighborsClassifier(),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_the_mean_ratio_is_one_however_a_classifier_weighs_its_classes(classifier):
    rng = np.random.default_rng(0)
    model = make_method(classifier).fit(rng.normal(0.5, 1, 200), rng.normal(0, 1, 2000))
    assert 1 / 1.5 < model.ratio(rng.normal(0, 1, 2000)).mean() < 1.5


def test_a_default_stack_of_classifiers_is_a_method(pair):
    stack = StackingClassifier([("bayes", GaussianNB())], cv=2)
    model = make_method(stack).fit(*pair)
    log_odds = stack.fit(np.concatenate(pair), np.arange(400) < 200).decision_function(pair.numerator)
    intercepts = model.log_ratio(pair.numerator) - log_odds
    assert np.ptp(intercepts) < 1e-9
    assert model.ratio(pair.denominator).mean() == pytest.approx(1, abs=0.1)


def test_a_splitter_inside_a_classifier_is_seeded(pair):
    method = make_method(CalibratedClassifierCV(GaussianNB(), cv=StratifiedKFold(2, shuffle=True)))
    first, again, other = (method.fit(*pair, seed=seed).ratio(pair.numerator).tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_a_pipeline_passes_sampling_weights_to_its_last_step():
    numerator, denominator = np.random.default_rng(0).normal(size=(2, 3000))
    weights = Sides(np.exp(numerator / 2), np.ones(3000))  # which turn N(0, 1) into N(1 / 2, 1)
    method = make_method(make_pipeline(StandardScaler(), LogisticRegression()))
    model = method.fit(numerator, denominator, sample_weights=weights)
    np.testing.assert_allclose(model.log_ratio([-1, 1]), [-5 / 8, 3 / 8], atol=0.1)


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
    ratio = make_method(RandomForestClassifier(2)).fit(*pair).ratio(np.concatenate(pair))
    assert ratio.max() / ratio.min() == pytest.approx(400**2)  # a probability is at least one row in 400
    with pytest.raises(InputError, match="predict_proba"):
        make_method(LinearSVC())
