"""The standing's aspects, mean ranks, families and times to predict."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.naive_bayes import GaussianNB

import dre_bench
from dre_bench import NeuralMethod, PathMethod, use
from dre_bench.bench.results.frames import official_frame
from dre_bench.bench.results.loading import load
from dre_bench.methods.ulsif import ULSIF
from dre_bench.plugins.components import resolve
from dre_bench.plugins.parameters import as_spec
from dre_bench.suites import core

RATIO = ["synthetic laws", "far apart", "mutual information", "discrete", "small samples", "real rows"]
USES = ["posteriors", "policies", "weighted means"]


@dataclass(frozen=True)
class Loss(NeuralMethod):
    def loss(self, numerator, denominator):
        return denominator.exp().mean(-1) - numerator.mean(-1)


class Kernel(ULSIF):
    pass


@dataclass
class Plain:
    family: str = "binomial"  # a parameter of its own, which says nothing to the standing

    def fit(self, numerator, denominator, *, seed):
        return self

    def ratio(self, x):
        return np.ones(len(x))


@pytest.fixture(scope="module")
def standing():
    return dre_bench.leaderboard()


@pytest.fixture(scope="module")
def found():
    return load(official_frame(core.SUITE), []).found


def test_ratio_uses_and_score_are_plain_means_of_kinds(standing):
    for column, kinds in {"ratio": RATIO, "uses": USES, "score": RATIO + USES}.items():
        np.testing.assert_allclose(standing[column], standing[kinds].mean(axis=1), atol=1e-12)


def test_the_mean_rank_is_that_of_the_errors_whichever_rows_are_shown(standing, found):
    errors = []
    for name in standing.index:
        outcomes = found[name].errors
        values = np.where(outcomes.statuses == "declined", found["constant"].errors.values, outcomes.values)
        errors.append(np.nan_to_num(values, nan=np.inf).mean(axis=1))
    plain = rankdata(errors, axis=0).mean(axis=1)
    np.testing.assert_allclose(standing["mean_rank"], plain, atol=0.2)  # which rounding may order, and we tie
    assert standing["mean_rank"].mean() == pytest.approx((len(standing) + 1) / 2, abs=0.01)
    assert dre_bench.leaderboard(rows="gan,kl")["mean_rank"].equals(standing["mean_rank"][["gan", "kl"]])


def test_the_time_to_predict_is_the_mean_of_the_recorded_ones(standing, found):
    times = [[trial.fit.predict_seconds for trial in task] for task in found["gan"].trials]
    recorded = [np.mean(task) for task in times if None not in task]
    assert standing.loc["gan", "predict_seconds"] == pytest.approx(np.mean(recorded))


def test_every_built_in_but_constant_has_a_family(standing):
    assert standing.index[standing["family"] == "other"].tolist() == ["constant"]
    assert PathMethod.method_family == standing.loc["telescoping", "family"] == "bridge"


@pytest.mark.parametrize(
    ("method", "family"),
    [
        ("hellinger", "ratio network"),
        (use("hellinger", link="exp"), "log-ratio network"),
        (use("gan", link="softplus"), "ratio network"),
        (use("ensemble", of="kliep"), "kernel"),
        (Loss, "log-ratio network"),
        (Kernel, "kernel"),
        (GaussianNB(), "classifier"),
        (Plain, ""),
    ],
)
def test_a_family_follows_the_base_class_and_the_link(method, family):
    assert resolve("method", as_spec(method)).traits.family == family


def test_a_summary_names_the_best_rival_of_the_rows_own_family(small_core, capsys):
    dre_bench.run("core", methods=[use("ulsif", label="twin"), use(Plain, label="plain")], reference=True, out="mine")
    standing = dre_bench.leaderboard("mine", verbose=True)
    best = standing[standing["family"] == "kernel"].drop("twin")["score"].idxmax()
    gain = standing.loc["twin", "score"] - standing.loc[best, "score"]
    printed = " ".join(capsys.readouterr().out.split())
    assert f"In its family, kernel, the best rival is {best}, over which it gains {gain:z.3f} (" in printed
    assert printed.count("In its family") == 1
    assert standing.loc["twin", "mean_rank"] == standing.loc["ulsif", "mean_rank"]
