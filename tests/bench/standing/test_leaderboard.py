"""Who is in the standing, under what name, and how failures count."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import dre_bench
from benchmarks.reference import OUTDATED
from dre_bench import InputError, use
from dre_bench.bench.harness import shipped
from dre_bench.bench.harness.history import read_latest
from dre_bench.bench.harness.store import FIT, Record, Store
from dre_bench.bench.results import sources
from dre_bench.methods.entropy import Entropy
from dre_bench.plugins.reads import Reads
from dre_bench.protocol import Declined
from tests.helpers import METHODS, stored_fits, write_method

KINDS = ["synthetic laws", "far apart", "mutual information"]


class Copy(Entropy):
    pass


@dataclass
class Failing:
    """It fails in this way on the task ``peaked``, which alone has one column, and is ``constant`` elsewhere."""

    how: str

    def fit(self, numerator, denominator, *, seed):
        if numerator.shape[1] == 1 and self.how in ("declined", "error"):
            raise (Declined if self.how == "declined" else RuntimeError)("No.")
        return self

    def log_ratio(self, x):
        return np.full(len(x), {"diverged": np.nan, "huge": 1e9}[self.how] if x.shape[1] == 1 else 0.0)

    def ratio(self, x):
        return np.exp(self.log_ratio(x))


def run(*methods, out="mine", **options):
    return dre_bench.run("core", methods=methods, jobs=1, out=out, **options)


def own_figures(standing):
    """Leave out the one column that depends on the other rows."""
    return standing.drop(columns="mean_rank")


def test_every_built_in_is_ranked_and_timed():
    standing = dre_bench.leaderboard()
    ranked = standing.dropna(subset=["score", "seconds"])
    assert set(ranked.index) == set(METHODS) - OUTDATED.get("core", set())
    assert ranked["score"].is_monotonic_decreasing
    assert set(standing.index[standing["composite"]]) == {"auto", "balanced", "ensemble"}
    assert standing.attrs == {"edition": 3, "version": dre_bench.__version__, "seed": 0}


def test_a_copy_ties_with_its_method_and_a_part_of_a_run_is_unranked(small_core, capsys):
    rows = use(Copy, label="copy"), "gaussian"
    left = run(*rows, reference=True, dry_run=True).groupby("method")[["stored", "shipped", "left"]].sum()
    assert (left.to_numpy().tolist(), Path("mine").exists()) == ([[0, 0, 15], [0, 15, 0]], False)
    run(*rows, reference=True, where={"label": ["shift", "peaked"]})
    partial = dre_bench.leaderboard("mine", verbose=True).loc["copy"]
    assert f"{partial['far apart']:z.2f} on far apart" in " ".join(capsys.readouterr().out.split())
    assert partial[["score", *KINDS]].isna().tolist() == [True, False, False, True]
    assert partial["not_run"] == 5
    run(*rows, reference=True)
    standing = dre_bench.leaderboard(["mine"], versus="entropy", verbose=True)
    assert len(stored_fits("mine")) == 15
    paired = standing.loc["copy", ["gain", "gain_low", "gain_high", "wins", "ties", "losses"]]
    assert paired.tolist() == pytest.approx([0, 0, 0, 0, 3, 0], abs=1e-6)
    assert standing["gain"].dropna().tolist() == pytest.approx(
        (standing["score"] - standing["score"]["entropy"]).dropna()
    )
    assert own_figures(standing.drop("copy")).equals(own_figures(dre_bench.leaderboard(versus="entropy")))
    assert standing.loc["gaussian", "wins"] >= 1
    assert standing.loc["constant", "score"] == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("> copy", "copy ranks", "weakest on", "edition 3"))


def test_failures_count_by_their_cause(small_core):
    run(*(use(Failing, how=how, label=how) for how in ("declined", "error", "diverged", "huge")))
    standing = dre_bench.leaderboard("mine")
    assert standing.loc["declined", ["score", "failed", "blow_ups"]].tolist() == [0, 5, 0]
    for name in ("diverged", "huge"):
        assert standing.loc[name, ["far apart", "blow_ups"]].tolist() == pytest.approx([-1, 1])
    assert (standing["score"].isna()["error"], standing.loc["error", "failed"]) == (True, 5)
    with pytest.raises(InputError, match="unranked: 5 error"):
        dre_bench.leaderboard("mine", versus="error")


def test_one_diverged_trial_is_a_blow_up_and_a_time_out_replaces_no_shipped_score(small_core):
    run("constant", "gaussian", "entropy", reference=True)
    store, before = Store(Path("mine")), dre_bench.leaderboard()
    for _, row, cell in read_latest(Path("mine")).cells():
        store.add(cell.key, [Record(2, FIT, "diverged" if row.label == "entropy" else "timeout")], {}, {}, Reads())
    after = dre_bench.leaderboard("mine")
    assert own_figures(after.drop("entropy")).equals(own_figures(before.drop("entropy")))
    assert after.loc["entropy", ["score", "high", "blow_ups"]].tolist() == pytest.approx([-1, -1, 3])


def test_rows_stay_in_their_folder_and_namesakes_stay_apart(small_core):
    run(use(Copy, label="first"), use("gan", label="twin"), reference=True)
    run(use(Copy, label="gaussian"))
    run(use(Copy, label="half"), where={"label": "shift"})
    run(use(Failing, how="huge", label="half"), where={"label": ["peaked", "additive 0.1"]}, out="other")
    standing = dre_bench.leaderboard(["mine", "other"])
    scores = standing["score"]
    assert (scores["twin"], scores["gaussian"]) == (scores["gan"], scores["first"])
    assert scores["gaussian (built-in)"] > scores["first"]
    assert standing.loc[["half", "half (other)"], "not_run"].tolist() == [10, 5]


def test_the_tuned_standing_has_the_same_rows_and_says_which_are_tuned(small_core, capsys):
    run(use(Copy, label="copy"))
    dre_bench.leaderboard("mine", tuned=True, verbose=True)
    assert "It is not tuned." in " ".join(capsys.readouterr().out.split())
    run(use(Copy, label="copy"), tune=8)
    plain, tuned = dre_bench.leaderboard("mine"), dre_bench.leaderboard("mine", tuned=True, verbose=True)
    (long_name,) = set(plain.index) - set(tuned.index)
    assert long_name.startswith("copy:tune=")
    assert tuned.loc["copy", "score"] == plain.loc[long_name, "score"] != plain.loc["copy", "score"]
    assert tuned.loc[["copy", "entropy", "telescoping"], "tuned"].tolist() == [True, True, False]
    assert tuned.loc["entropy", "score"] == pytest.approx(tuned.loc["copy", "score"], abs=1e-6)
    assert tuned.loc["telescoping", "score"] == plain.loc["telescoping", "score"]
    printed = " ".join(capsys.readouterr().out.split())
    assert "telescoping§" in printed
    assert "It is not tuned." not in printed
    assert set(dre_bench.leaderboard(tuned=True).index) == set(dre_bench.leaderboard().index)


def test_the_page_names_only_the_processors_behind_its_times(small_core, monkeypatch):
    def with_own_processor(name):
        return shipped.read_shipped(name).but(provenance=[{"processor": f"[chip of {name}]"}])

    monkeypatch.setattr(sources, "read_shipped", with_own_processor)
    for tuned in (False, True):
        dre_bench.leaderboard(tuned=tuned, rows=["gan", "telescoping"], out="page.html")
        page = Path("page.html").read_text("utf-8")
        assert "[chip of core]" in page
        assert ("[chip of core-tuned]" in page) == tuned


def test_another_seed_has_a_standing_of_its_own_rows(small_core):
    run("entropy", seed=1)
    with pytest.raises(InputError, match="--seed 1 --method constant --method truth"):
        dre_bench.leaderboard("mine")
    run("constant", "truth", seed=1)
    standing = dre_bench.leaderboard("mine")
    assert (set(standing.index), standing.attrs["seed"]) == ({"entropy", "constant"}, 1)
    assert standing.loc["entropy", "score"] != dre_bench.leaderboard().loc["entropy", "score"]
    run("constant", out="zero")
    with pytest.raises(InputError, match="one seed"):
        dre_bench.leaderboard(["mine", "zero"])


def test_a_run_of_the_first_edition_still_reports_and_is_told_how_to_join(small_core):
    run("constant")
    description = json.loads(Path("mine/run.json").read_text())
    del description["edition"]
    Path("mine/run.json").write_text(json.dumps(description))
    assert len(dre_bench.report("mine")) == 15
    with pytest.raises(InputError, match=r"(?s)edition 1.*run --suite core --method constant.* --out mine$"):
        dre_bench.leaderboard("mine")


def test_shipped_scores_of_other_rows_are_not_paired_with_the_users(small_core, monkeypatch):
    def moved(name):
        part = shipped.read_shipped(name)
        return part.but(rows={key: np.add(rows, 1) for key, rows in part.rows.items()})

    run("entropy")
    monkeypatch.setattr(sources, "read_shipped", moved)
    with pytest.raises(InputError, match="draw other rows"):
        dre_bench.leaderboard("mine")
    run("constant", "truth")
    assert set(dre_bench.leaderboard("mine").index) == {"entropy", "constant"}


def test_every_output_says_that_a_plug_in_has_changed(small_core):
    write_method("edited", ratio="np.ones(len(x))")
    run("edited")
    write_method("edited", ratio="np.ones(len(x)) * 2")
    dre_bench.leaderboard("mine", rows="edited,gan", out="page.html")
    dre_bench.report("mine")
    assert all("edited.py has changed" in Path(x).read_text() for x in ("page.html", "mine/report.html"))


def test_a_report_opens_with_the_standing_and_keeps_its_order(small_core, capsys):
    run(
        "constant",
        "truth",
        "ulsif",
        "gaussian",
        "gan",
        add_methods=[use(Copy, label="copy")],
        reference=True,
        verbose=True,
    )
    order = [x for x in dre_bench.leaderboard("mine").index if x in ("constant", "ulsif", "gaussian", "gan", "copy")]
    _, standing, kinds, _, errors, *_ = Path("mine/table.md").read_text().split("##")
    for table in (standing, kinds, errors):
        assert sorted(order, key=lambda name: table.index(f"| {name}")) == order
    assert "<h2>Mean rank" not in Path("mine/report.html").read_text()
    assert "copy ranks" in capsys.readouterr().out


def test_a_shipped_row_needs_none_of_its_libraries(small_core, monkeypatch):
    monkeypatch.setattr("dre_bench.methods.gaussian.Gaussian.requires", ("absent_library",), raising=False)
    assert set(run("gaussian", reference=True)["status"]) == {"ok"}
    with pytest.raises(InputError, match="gaussian needs absent_library"):
        run("gaussian", reference=True, trials=6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"versus": "gann"}, "Did you mean 'gan'"),
        ({"rows": "gan=A,kl=A"}, "must differ"),
        ({"out": "a.doc"}, "must end in"),
        ({"tasks": True, "tuned": True}, "takes no runs"),
        ({"runs": "mine", "out": "mine/trials.csv"}, "will not be overwritten"),
    ],
)
def test_a_bad_choice_is_named(small_core, options, message):
    with pytest.raises(InputError, match=message):
        dre_bench.leaderboard(**options)


def test_a_run_of_one_row_is_scored_on_the_shipped_scale_but_only_at_its_seed(small_core, capsys):
    run(use(Copy, label="copy"), verbose=True)
    score = dre_bench.leaderboard().loc["entropy", "score"]
    assert f"> copy moment matching {score:.2f} (" in " ".join(capsys.readouterr().out.split())
    run(use(Copy, label="copy"), seed=1, verbose=True)
    assert "Standing" not in capsys.readouterr().out
