"""Tuning at an equal budget, and sweeps."""

import json
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import dre_bench
from dre_bench import InputError, Sides, make_dataset, make_method, tuned, use
from dre_bench.bench.scaffold import scaffold
from dre_bench.methods.gan import GAN
from dre_bench.plugins.components import resolve
from dre_bench.plugins.tuning import draw_settings
from tests.helpers import METHODS, quick, stored_fits, tiny_suite, wait_until, write

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
DRAW = make_dataset("gaussian_shift", dim=2, rows=1000).draw(seed=0, trial=0)


@dataclass
class Slope:
    """Exact at a slope of 1. Negative slopes fail, each in its own way."""

    slope: float = 0.0
    offset: float = 0.0
    search_space: ClassVar = {"slope": [0.0, 1.0, 3.0, -1.0, -2.0, -3.0, -4.0]}

    def __post_init__(self):
        assert self.slope != -1

    def fit(self, numerator, denominator, *, seed):
        if self.slope == -2:
            raise SystemExit(0)
        self.broken = self.slope == -3 or (self.slope == -4 and len(numerator) == 1000)
        return self

    def ratio(self, x):
        return np.exp(abs(self.slope if self.slope != -4 else 1) * (x[:, 0] - 0.5)) * (np.nan if self.broken else 1)


@given(budget=st.integers(1, 30))
def test_a_larger_budget_extends_a_smaller_and_the_own_setting_is_first(budget):
    space = {"rate": stats.loguniform(1e-4, 1), "depth": [1, 2, 3]}
    settings = draw_settings(space, {"rate": 0.1, "depth": 1}, budget)
    assert (len(settings), settings[0]) == (budget, {})
    assert draw_settings(space, {"rate": 0.1, "depth": 1}, budget + 5)[:budget] == settings
    assert len(draw_settings({"depth": [1, 2, 3]}, {"depth": 1}, budget)) == min(budget, 3)


@pytest.mark.parametrize("method", [Slope, Slope(), use(Slope, slope=-3), use(Slope, slope=-4)])
def test_the_best_setting_wins_and_those_that_fail_lose(method):
    model = tuned(method, budget=20).fit(*DRAW.train)
    assert model.details["chosen"] == {"slope": 1}
    assert model.details["failed"] >= 3
    np.testing.assert_allclose(model.log_ratio(DRAW.test[0]), DRAW.true_log_ratio[0], atol=1e-12)


def test_when_every_setting_fails_the_trial_does():
    hopeless = type("Hopeless", (Slope,), {"fit": lambda self, *samples, seed: 1 / 0})
    with pytest.raises(ZeroDivisionError):
        make_method(tuned(hopeless)).fit(*DRAW.train)


@pytest.mark.parametrize(("own", "other", "gap"), [(0.98, 1.0, 0), (1.0, 3.0, 30)])
def test_the_first_setting_stays_unless_another_wins_clearly(own, other, gap):
    """With the gap the samples are separable, and the steeper slope is better on every row by next to nothing."""
    method = type("Two", (Slope,), {"search_space": {"slope": [other]}})
    samples = DRAW.train.numerator + gap, DRAW.train.denominator - gap
    assert tuned(use(method, slope=own), budget=2).fit(*samples).details["setting"] == 1


def test_a_ratio_of_zero_on_a_held_out_numerator_row_loses():
    def ratio(self, x):
        return np.exp(x[:, 0] - 0.5) * (x[:, 0] > self.offset)

    method = type("Cut", (Slope,), {"search_space": {"offset": [-99.0]}, "ratio": ratio})
    assert tuned(use(method, offset=-1.3), budget=2).fit(*DRAW.train).details["chosen"] == {"offset": -99}


def test_a_setting_trains_as_one_stack_and_the_cost_is_under_the_budget_plus_one():
    stacks = []

    class Counted(GAN):
        def fit_many(self, samples, seeds, device):
            stacks.append([len(pair.numerator) for pair in samples])
            return super().fit_many(samples, seeds, device)

    samples = [Sides(*(side[start : start + 100] for side in DRAW.train)) for start in (0, 100, 200)]
    method = resolve("method", tuned(use(Counted, epochs=2), budget=4)).build()
    together = method.fit_many(samples, range(3), "cpu")
    assert stacks[:4] == [[75] * 3] * 4
    assert sum(map(sum, stacks)) == 3 * (4 * 75 + 100)
    alone = method.fit(*samples[1], seed=1)
    assert alone.details == together[1].details
    np.testing.assert_allclose(alone.log_ratio(DRAW.test[0]), together[1].log_ratio(DRAW.test[0]), atol=1e-4)


@pytest.mark.parametrize("name", METHODS)
def test_every_setting_in_a_built_in_space_is_valid(name):
    for key, values in resolve("method", use(name)).space.items():
        for value in values:
            assert key in resolve("method", use(name, **{key: value})).params


def test_a_plug_in_loss_inherits_a_space_and_a_users_network_stays():
    scaffold("loss", "mine_too"), scaffold("network", "own")
    assert {"hidden", "network"} <= set(resolve("method", use("mine_too")).space)
    assert "network" not in resolve("method", use("mine_too", network="own")).space


@pytest.mark.parametrize(
    ("space", "budget", "message"),
    [({"slop": [1]}, 2, "Did you mean 'slope'"), ({"slope": 1}, 2, "must be a list"), ({}, 0, "from 1 to 1,000")],
)
def test_a_faulty_space_or_budget_is_refused(space, budget, message):
    with pytest.raises(InputError, match=message):
        make_method(tuned(type("Faulty", (Slope,), {"search_space": space}), budget=budget))


@dataclass
class Spoilt:
    spoilt: bool

    def draw(self, *, seed, trial):
        draw = make_dataset("gaussian_shift", dim=2, rows=400).draw(seed=trial, trial=trial)
        spoilt = replace(
            draw, test=Sides(*draw.test[::-1]), true_log_ratio=Sides(*(-3 * x for x in draw.true_log_ratio))
        )
        return spoilt if self.spoilt else draw


def test_a_tuned_run_records_its_choices_which_spoilt_test_rows_do_not_change():
    suite = tiny_suite([Slope(), "constant"], datasets=[Spoilt(False), Spoilt(True)])
    trials = dre_bench.run(suite, tune=7, jobs=1, out="a")
    assert set(trials["method"]) == {"Slope", "constant"}
    fits = pd.read_csv("a/fits.csv").query("method == 'Slope'")
    assert [abs(json.loads(text)["slope"]) for text in fits["chosen"]] == [1] * 6
    page = Path("a/table.md").read_text()
    assert all(text in page for text in ("tried 7 settings", "constant§", "§: not tuned"))
    dre_bench.run(suite, jobs=1, out="a")
    assert len(stored_fits("a")) == 12 + 6  # constant is the same with and without a budget


@pytest.mark.parametrize(
    ("own", "added"), [("constant", ["ulsif:centers=30"]), (use("ulsif", label="30 centers", centers=30), [])]
)
def test_tuning_leaves_alone_a_parameter_that_a_rows_name_spells_out(own, added):
    dre_bench.run(tiny_suite([own], trials=1), add_methods=added, tune=2, out="a")
    (chosen,) = (fit["details"]["chosen"] for fit in stored_fits("a") if fit["details"])
    assert ("sigma" in chosen, "centers" in chosen) == (True, False)


def test_a_killed_tuned_run_resumes_to_a_clean_ones_results():
    write(
        "suite.py",
        """
        from dre_bench import Suite, use
        from dre_bench.metrics.truth import MSE

        SUITE = Suite(name="s", methods=["ulsif"], datasets=[use("mixture", rows=60)], metrics=[MSE], trials=12)
        """,
    )
    command = [sys.executable, "-m", "dre_bench", "run", "--suite", "suite.py", "--tune", "4", "--jobs", "1"]
    with subprocess.Popen([*command, "--out", "a"], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: any(Path("a/store").glob("*.npz")))
        process.kill()
    assert len(stored_fits("a")) < 12
    resumed, clean = (dre_bench.run("suite.py", tune=4, out=out) for out in "ab")
    pd.testing.assert_frame_equal(resumed, clean)
    assert len(stored_fits("a")) == 12


def test_a_sweep_is_a_grid_over_the_methods_that_have_the_parameter():
    suite = tiny_suite([Slope(), "constant"], sweep={"offset": [1, 2]}, trials=1)
    trials = dre_bench.run(suite, sweep={"slope": [1, 3]}, tune=5, jobs=1, out="a").set_index("method")
    assert list(trials.index) == [f"Slope:offset={a},slope={b}" for a in (1, 2) for b in (1, 3)] + ["constant"]
    assert trials["slope"][:4].tolist() == [1, 3, 1, 3]
    assert (trials["value"][:4] < 1e-20).tolist() == [True, False, True, False]  # tuning left the slope alone
    assert trials.loc["constant", ["slope", "offset"]].isna().all()
    with pytest.raises(InputError, match="Did you mean 'slope'"):
        dre_bench.run(suite, sweep={"slop": [1]})


@pytest.mark.parametrize(("own", "same"), [(1.0, 1), ((2, 3), [2, 3]), (np.float32(2), 2)])
def test_a_value_is_one_setting_however_it_is_spelled(own, same):
    assert draw_settings({"level": [same, 5, 5.0, 7]}, {"level": own}, 4)[1:] in (
        [{"level": 5}, {"level": 7}],
        [{"level": 7}, {"level": 5}],
    )


def test_tuning_says_which_of_a_plug_ins_parameters_it_never_varies_and_how_to_add_them(caplog):
    path = scaffold("loss", "own")
    resolve("method", tuned("own")), resolve("method", tuned("alpha_div"))
    assert not caplog.text
    path.write_text(path.read_text().replace("# beta:", "beta:"))
    resolve("method", tuned("own"))
    assert 'search_space = {**NeuralMethod.search_space, "beta": [...]}' in caplog.text
    caplog.clear()
    path.write_text(path.read_text().replace("# search_space", "search_space"))
    assert "beta" in resolve("method", tuned("own")).space
    assert not caplog.text


@pytest.mark.parametrize("name", METHODS)
def test_a_tuned_method_takes_whatever_the_method_takes(name):
    plain, wrapped = (resolve("method", spec).traits for spec in (use(name), tuned(name, budget=2)))
    assert wrapped.keywords >= plain.keywords
    ignored = {"keywords": frozenset(), "search_space": {}}
    assert replace(wrapped, **ignored) == replace(plain, **ignored)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2, 60, 2))
    given = {"sample_weights": rng.uniform(1, 2, (2, 60)), "groups": np.arange(120).reshape(2, 60) // 3}
    if name == "contrastive":
        given["split"] = 1
    method = tuned(quick(name), budget=2)
    if "sample_weights" not in plain.keywords:
        with pytest.raises(InputError, match="sampling weights"):
            method.fit(*rows, **given)
        del given["sample_weights"]
    assert np.isfinite(method.fit(*rows, **given).ratio(rows[0])).all()


def test_tuning_judges_and_refits_with_the_weights_and_keeps_groups_together():
    seen = []

    class Weighted(Slope):
        def fit(self, numerator, denominator, *, seed, sample_weights=None, groups=None):
            seen.append((len(sample_weights[0]), set(np.bincount(groups[0]))))
            return super().fit(numerator, denominator, seed=seed)

    rows = np.random.default_rng(0).normal(size=(2, 2000, 1))
    given = {"sample_weights": (np.exp(rows[0, :, 0]), np.ones(2000)), "groups": np.arange(4000).reshape(2, -1) // 5}
    assert tuned(Weighted, budget=7).fit(*rows, **given).details["chosen"] in ({"slope": 1}, {"slope": -4})
    assert {(count, *sorted(sizes)) for count, sizes in seen} == {(1500, 0, 5), (2000, 5)}


def test_tuned_entropy_balances_the_rows_that_it_weights(pair):
    assert dre_bench.weights(*pair, method=tuned("entropy", budget=2)).balance["after"].abs().max() < 1e-6
