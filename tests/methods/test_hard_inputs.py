"""Inputs that break other density-ratio tools, for every built-in method that they apply to."""

import pickle
import random
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import dre_bench
from dre_bench import InputError, make_method
from dre_bench.methods.blend.candidates import CANDIDATES
from tests.helpers import LOSSES, NETWORKS, RIVALS, UNPAIRED, quick

LEARNERS = [name for name in UNPAIRED if name != "constant"]
BY_EPOCHS = [*NETWORKS, *RIVALS, "flow_matching", "flow_ratio"]
# The losses differ in nothing that touches the input or takes memory.
KINDS = [name for name in UNPAIRED if name not in (*LOSSES[1:], "bnre")]
# The candidates of `auto` that are no built-ins.
OWN_CANDIDATES = {name: CANDIDATES[name].method for name in ("few directions on normal scores", "mixture of 1")}
# `check` varies the sizes of these.
SLOW = ["auto", "ensemble", "time_score", *RIVALS, "flow_matching", "flow_ratio", "telescoping"]
every_method = pytest.mark.parametrize("name", UNPAIRED)
every_kind = pytest.mark.parametrize("name", KINDS)
every_learner = pytest.mark.parametrize("name", LEARNERS)


def brief(name):
    """For properties that do not depend on how long a method trains."""
    return quick(name, epochs=3)


def modest(name):
    """For properties that take a fit, but not the best one."""
    if name == "time_score":
        return "time_score:hidden=[32,32],epochs=60"
    if name == "bnre":
        return "bnre:epochs=40,strength=1"
    return quick(name, epochs=60 if name == "flow_matching" else 12)


@every_learner
def test_weights_belong_to_the_denominator_and_a_swap_turns_them_round(name, pair):
    numerator, denominator = pair.numerator[:150], pair.denominator
    forward, backward = (
        make_method(name if name in (*LOSSES, "auto") else modest(name)).fit(*samples)
        for samples in [(numerator, denominator), (denominator, numerator)]
    )
    weights = forward.ratio(denominator)
    assert abs(np.average(denominator[:, 0], weights=weights) - 0.5) < abs(denominator[:, 0].mean() - 0.5)
    logs = [model.log_ratio(denominator).clip(-5) for model in (forward, backward)]
    assert np.corrcoef(logs)[0, 1] < 0


@every_kind
def test_units_do_not_matter(name, pair):
    method = make_method(brief(name))
    expected = method.fit(*pair).ratio(pair.denominator)
    for scale in (1e-5, np.array([1e4, 1e7])):
        numerator, denominator = (side * scale for side in pair)
        np.testing.assert_allclose(
            method.fit(numerator, denominator).ratio(denominator), expected, rtol=1e-3, atol=1e-5
        )


@pytest.mark.parametrize("name", ["gan", "kliep", "neighbors"])
def test_frames_are_matched_by_name_and_queries_row_by_row(name, pair):
    """One wrapper does this for every method, and `check` tries each one's rows."""
    method = make_method(brief(name))
    numerator, denominator = (pd.DataFrame(side, columns=["a", "b"]) for side in pair)
    model = method.fit(numerator, denominator[["b", "a"]])
    query = np.random.default_rng(1).normal(size=(7, 2))
    expected = method.fit(*pair).ratio(query)
    assert (expected.shape, expected.dtype) == ((7,), np.float64)
    np.testing.assert_allclose(model.ratio(pd.DataFrame(query[:, ::-1], columns=["B", "a"])), expected)
    for rows in ([2], [4, 0, 6, 1, 3, 5, 2], []):
        np.testing.assert_allclose(model.ratio(query[rows]), expected[rows])
    with pytest.raises(InputError, match=r"missing \['b'\]; extra \['c'\]"):
        method.fit(numerator, denominator.rename(columns={"b": "c"}))
    with pytest.raises(InputError, match=r"shape \(rows, 2\)"):
        model.ratio([0.1, 0.2])


@every_kind
def test_series_lists_bools_constant_columns_and_pickles_work_and_text_is_refused_by_name(name, pair):
    method = make_method(brief(name))
    assert method.fit(pd.Series(pair.numerator[:, 0]), pair.denominator[:, 0].tolist()).ratio([0.1, 0.2]).shape == (2,)
    frames = [pd.DataFrame({"x": side[:, 0], "flag": side[:, 1] > 0, "fixed": 0.1}) for side in pair]
    model = method.fit(*frames)
    ratios = model.ratio(frames[1])
    assert np.isfinite(ratios).all()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).ratio(frames[1]), ratios)
    assert model.ratio(frames[1][:0]).shape == (0,)
    with pytest.raises(InputError, match="column 'city'"):
        method.fit(*(frame.assign(city="Oslo") for frame in frames))


@every_method
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_placed(name, value, pair):
    pair.denominator[4, 1] = value
    with pytest.raises(InputError, match="the denominator, column 2, row 5"):
        make_method(name).fit(*pair)


@every_method
def test_ratios_are_never_negative(name):
    rng = np.random.default_rng(0)
    method = make_method("ulsif:ridge=1e-9" if name == "ulsif" else name if name in LOSSES else brief(name))
    model = method.fit(rng.normal(1, 0.125, 100), rng.normal(1, 0.5, 100))
    grid = np.linspace(-20, 20, 401)
    assert (model.ratio(grid) >= 0).all()
    assert not np.isnan(model.log_ratio(grid)).any()


@pytest.mark.parametrize(
    ("name", "rows"), [(name, 1000 if name in KINDS and name not in SLOW else 200) for name in UNPAIRED]
)
def test_the_mean_ratio_is_near_one_at_any_size(name, rows):
    rng = np.random.default_rng(0)
    numerator, denominator = rng.normal([0.5, 0], size=(rows, 2)), rng.normal(size=(rows, 2))
    slack = 0.5 if name in ("time_score", *RIVALS) else 0.2  # nothing in their objectives ties the ratio's level down
    model = make_method(modest(name)).fit(numerator, denominator)
    assert model.ratio(denominator).mean() == pytest.approx(1, abs=slack)


@pytest.mark.parametrize("name", ["gan", "flow_matching", "flow_ratio", "time_score", "boosting"])
def test_a_fit_does_not_read_global_random_state(name, pair):
    """These use libraries that have one. `check` sees that no built-in changes it."""
    method = make_method(brief(name))
    first = method.fit(*pair, seed=3).ratio(pair.denominator)
    np.random.random(), random.random(), torch.rand(1)  # noqa: NPY002
    np.testing.assert_array_equal(method.fit(*pair, seed=3).ratio(pair.denominator), first)


@pytest.mark.parametrize(
    ("name", "case"), [*((name, "shifted") for name in ("balanced", "gan", "kliep", "logistic")), ("ulsif", "uniform")]
)
def test_poor_overlap_is_announced(name, case, pair):
    """The warning looks at the rows, so a method of each family is enough."""
    rng = np.random.default_rng(0)
    samples = {
        "shifted": (pair.numerator + np.array([20, 0]), pair.denominator),
        "uniform": (rng.uniform(0.5, 2, 200), rng.uniform(0, 1, 200)),
    }[case]
    result = dre_bench.weights(*samples, method=brief(name), folds=2, clip=5)
    assert result.table["weight"].max() <= 5
    assert all(text in str(result) for text in ("Poor overlap", "Effective sample size", "of the total"))


class LargestTensor(TorchDispatchMode):
    """tracemalloc sees NumPy's memory, but not torch's."""

    bytes = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        if isinstance(result, torch.Tensor):
            self.bytes = max(self.bytes, result.untyped_storage().nbytes())
        return result


@pytest.mark.parametrize("name", [*sorted({*KINDS} - {"auto", "ensemble"}), *OWN_CANDIDATES])
def test_memory_is_linear_in_the_rows(name):
    """A square array for 3,200 rows would take 82 MB, or 41 MB in float32."""
    rng = np.random.default_rng(0)
    numerator, denominator = rng.normal(0.1, 1, (3200, 4)), rng.normal(size=(3200, 4))
    method = make_method(OWN_CANDIDATES.get(name) or quick(name, epochs=1))
    with LargestTensor():
        method.fit(numerator[:50], denominator[:50])  # imports are not counted, the watcher's own among them
    tracemalloc.start()
    try:
        with LargestTensor() as largest:
            method.fit(numerator, denominator).ratio(denominator)
        assert max(tracemalloc.get_traced_memory()[1], largest.bytes) < 30e6
    finally:
        tracemalloc.stop()
    assert largest.bytes > 0 or name not in BY_EPOCHS


@pytest.mark.parametrize(("name", "rows", "columns"), [("ulsif", (100_000, 40_000), 24), ("kliep", (12_000,) * 2, 400)])
def test_kernel_methods_take_long_and_wide_samples(name, rows, columns):
    rng = np.random.default_rng(0)
    numerator, denominator = (rng.standard_normal((count, columns)) for count in rows)
    tracemalloc.start()
    try:
        assert make_method(name).fit(numerator, denominator).ratio(denominator).mean() == pytest.approx(1, abs=0.1)
        assert tracemalloc.get_traced_memory()[1] < 700e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["ulsif", "kliep"])
def test_when_every_bandwidth_fails_fit_says_so(name, pair):
    with pytest.raises(ValueError, match="Every candidate bandwidth fails"):
        make_method(name, sigma=(1e-9, 1e-8)).fit(*pair)
