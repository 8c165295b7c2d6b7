"""Every view of the same rows agrees, whatever runs, edits, seeds and merges came before."""

import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings, strategies as st

import dre_bench
from dre_bench import InputError, use
from tests.helpers import tiny_suite, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
DIMS = (1, 2)
TASKS = [use("gaussian_shift", dim=dim, rows=8, test_rows=30) for dim in DIMS]
SUITE = tiny_suite(["constant", "truth"], datasets=TASKS, trials=5, across="dim")
# A version of a plug-in is the true ratio plus an offset, so its MSE is the offset's square. `mine` is also a built-in.
OFFSETS = {"mine": (0.1, 0.5), "other": (0.3, 0.7)}
RUNS = st.tuples(
    st.sampled_from("ab"),  # the folder
    st.sampled_from(sorted(OFFSETS)),
    st.sampled_from([0, 1]),  # the version
    st.sampled_from([0, 0, 7]),  # the seed
    st.sampled_from([DIMS, DIMS, (1,), (2,)]),
)


@pytest.fixture
def no_reports(monkeypatch):
    monkeypatch.setattr("dre_bench.bench.reports.output.write_report", lambda *arguments: "")


def check_views(source, seed, is_latest_seed, expected):
    """``expected`` maps each name to its offset and to whether it has finished every task."""
    standing = dre_bench.leaderboard(source, seed=seed, versus="constant")
    assert set(standing.index) == {"constant", *expected}
    floor = dre_bench.run(SUITE, seed=seed, out=f"ends {seed}").query("method == 'constant'").groupby("dim")["value"]
    for name, (offset, is_finished) in expected.items():
        score = np.clip(1 - offset**2 / floor.mean(), -1, 1).mean() if is_finished else np.nan
        assert standing.loc[name, "score"] == pytest.approx(score, nan_ok=True)
    if not is_latest_seed:
        return
    finished = [name for name, (_, is_finished) in expected.items() if is_finished]
    for name in finished:
        cells = dre_bench.table(source, rows=f"{name}=Ours", versus="constant").iloc[0]
        assert cells.iloc[1].startswith(f"{expected[name][0] ** 2:.3g}")
        if len(cells) == len(DIMS) + 2:  # a table has the latest run's tasks
            assert cells["W/T/L"] == "{:.0f}/{:.0f}/{:.0f}".format(*standing.loc[name, ["wins", "ties", "losses"]])
        assert dre_bench.report(source, rows=name)["value"].to_numpy() == pytest.approx(expected[name][0] ** 2)
    dre_bench.export(source, out="rows.zip", no_code=True)
    exported = dre_bench.leaderboard("rows.zip", versus="constant").drop(columns="reported")
    pd.testing.assert_frame_equal(exported, standing)


@settings(max_examples=12, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(RUNS, min_size=2, max_size=6))
def test_every_view_agrees_and_no_finished_row_is_lost(no_reports, runs):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        done, newest, latest_seed = {}, {}, {}
        for folder, name, version, seed, dims in runs:
            write_method(name, ratio=f"np.exp(x[:, 0] - 0.5) + {OFFSETS[name][version]}")
            if (folder, seed) not in newest:
                dre_bench.run(SUITE, seed=seed, out=folder)
            dre_bench.run(SUITE, methods=name, where={"dim": dims}, seed=seed, out=folder)
            done.setdefault((folder, seed, name, version), set()).update(dims)
            newest.setdefault((folder, seed), {})[name] = version
            latest_seed[folder] = seed

        def expected(folders, seed):
            versions = {name: version for x in folders for name, version in newest[x, seed].items()}
            dims = {
                name: set().union(*(done.get((x, seed, name, versions[name]), ()) for x in folders))
                for name in versions
            }
            return {name: (OFFSETS[name][version], dims[name] == set(DIMS)) for name, version in versions.items()}

        for folder, seed in newest:
            check_views(folder, seed, seed == latest_seed[folder], expected([folder], seed))
            dre_bench.merge(folder, out="alone")
            check_views("alone", seed, False, expected([folder], seed))
        for (folder, seed, name, version), dims in done.items():
            if version != newest[folder, seed][name] and dims == set(DIMS):
                assert dre_bench.leaderboard(folder, seed=seed, rows=f"{name} (earlier)")["score"].notna().all()
        if len(latest_seed) == 2 and (seed := latest_seed["a"]) == latest_seed["b"]:
            one, other = newest["a", seed], newest["b", seed]
            if all(one[name] == other[name] for name in one.keys() & other.keys()):
                dre_bench.merge(["a", "b"], out="both")
                check_views("both", seed, True, expected("ab", seed))
                together = dre_bench.leaderboard(["a", "b"], seed=seed)
                pd.testing.assert_frame_equal(together, dre_bench.leaderboard("both"))


def run_core(*methods, out="a", **options):
    return dre_bench.run("core", methods=methods, out=out, **options)


def printed(capsys):
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("rival", ["contrastive", "entropy"])
def test_a_table_and_the_standing_count_the_same_wins_where_trials_are_declined_or_diverge(rival, small_core):
    write_method("wild", ratio="np.full(len(x), np.nan if x.shape[1] == 1 else 1.0)")
    run_core("gan", "contrastive", "wild", reference=True)
    standing = dre_bench.leaderboard("a", versus=rival)
    cells = dre_bench.table("a", versus=rival).set_index("method")["W/T/L"]
    for name in {"gan‡", "wild"}:
        assert cells[name] == "{}/{}/{}".format(*standing.loc[name.rstrip("‡"), ["wins", "ties", "losses"]].astype(int))
    assert standing.loc["gan", "wins"] >= 2


def test_a_plug_in_has_its_name_in_every_view_even_after_a_run_of_the_built_in(small_core):
    write_method("mine", ratio="np.ones(len(x))")
    run_core("mine")
    built_in = dre_bench.leaderboard().loc["mine", "score"]
    for _ in range(2):
        scores = dre_bench.leaderboard("a", rows="mine=Ours,mine (built-in)")["score"]
        assert scores.to_dict() == {"Ours": 0, "mine (built-in)": built_in}
        assert dre_bench.table("a", rows="mine=Ours", relative=True).iloc[0, 1].startswith("1.00")
        run_core(reference=True)
    dre_bench.export("a", out="mine.zip")
    assert dre_bench.leaderboard("mine.zip", rows="mine=Theirs")["score"].tolist() == [0]


@pytest.mark.parametrize("view", [dre_bench.table, dre_bench.leaderboard])
def test_a_rival_that_could_be_two_rows_is_refused(view, small_core):
    run_core("entropy", "gan", reference=True)
    with pytest.raises(InputError, match="'gan' could mean two rows"):
        view("a", rows="entropy=gan", versus="gan")
    assert len(view("a", rows="entropy=Ours,gan", versus="Ours")) == 2


def test_the_newest_code_has_the_name_and_a_warning_names_the_stale_row(small_core, caplog):
    for level in (2, 1):
        path = write_method("own", ratio=f"np.full(len(x), {level}.0)")
        path.write_text(path.read_text() + "\n    search_space = {'k': [1, 2]}\n    def __init__(self, k=1): pass\n")
        run_core("own", tune=8 if level == 1 else None)
    run_core("gan", reference=True)
    caplog.clear()
    scores = dre_bench.leaderboard("a", tuned=True)["score"]
    assert scores["own"] == 0 != scores["own (earlier)"]
    assert "own.py has changed since this run, so the scores of own (earlier) are of the old" in caplog.text


def test_a_folder_without_its_store_says_so(small_core, caplog):
    write_method("own")
    run_core("own")
    shutil.rmtree("a/store")
    assert dre_bench.leaderboard("a").loc["own", "not_run"] == 15
    assert "has no folder named store" in caplog.text


def test_an_unfinished_tuned_row_and_an_added_dataset_are_named(small_core, caplog):
    row = use("entropy", label="own")
    run_core(row, add_datasets=[use("mixture", rows=30, label="extra")])
    run_core(row, tune=2, where={"label": "shift"})
    standing = dre_bench.leaderboard("a", tuned=True)
    assert standing.loc[["own", "own:tune=2"], "not_run"].tolist() == [0, 10]
    assert "no tasks of core: extra" in caplog.text
    assert "no result: own:tune=2 (10 not run)" in caplog.text


def test_a_lone_row_is_the_best_of_nothing_and_has_a_score_for_each_task(small_core):
    write_method("own", ratio="np.ones(len(x))")
    run_core("own")
    text = Path("a/table.md").read_text()
    assert not any(words in text for words in ("Every method", "**", "Bold", "less the best"))
    assert "constant's error" in text.partition("## Score on each task")[2]


def test_a_summary_counts_what_is_shown_and_no_tie_is_starred(small_core, capsys):
    write_method("own", ratio="np.ones(len(x))")
    write_method("nearly", ratio="np.full(len(x), 1.00001)")
    run_core("own", "nearly", verbose=True)
    text = printed(capsys)
    assert "of 2 single methods" in text
    assert not any(words in text for words in ("0.00*", "+0.000", "-0.000"))
    dre_bench.leaderboard("a", rows="own,gan", verbose=True)
    assert "single methods in the whole standing" in printed(capsys)


def test_fields_that_a_newer_release_adds_are_ignored(monkeypatch):
    from dre_bench.bench.harness import store

    with monkeypatch.context() as patch:
        patch.setattr(store.Record, "__post_init__", lambda record: setattr(record, "joules", 1.5))
        trials = dre_bench.run(SUITE, out="a")
    description = Path("a/run.json")
    description.write_text(description.read_text().replace('"title":', '"colour": "red", "title":'))
    pd.testing.assert_frame_equal(dre_bench.report("a"), trials)


READER = "np.exp(x[:, 0] - 0.5) + float(Path('offset.txt').read_text())"


def test_fits_to_two_versions_of_a_file_are_never_one_row():
    write_method("own", ratio=READER)
    write("offset.txt", "0.1")
    dre_bench.run(SUITE, add_methods="own", out="a")
    write("offset.txt", "0.5")
    dre_bench.run(SUITE, methods="own", where={"dim": 1}, out="a")
    assert dre_bench.leaderboard("a", rows="own,own (earlier)")["not_run"].tolist() == [5, 5]


def test_a_short_label_that_is_another_rows_name_is_refused_and_a_merge_keeps_replaced_rows():
    dre_bench.run(SUITE, add_methods="ulsif", out="a")
    dre_bench.run(SUITE, methods="ulsif:centers=3", out="a")
    with pytest.raises(InputError, match="'ulsif' could mean two rows"):
        dre_bench.table("a", rows="ulsif=Ours")
    for offset in (0.1, 0.5):
        write_method("own", ratio=f"np.exp(x[:, 0] - 0.5) + {offset}")
        dre_bench.run(SUITE, methods="own", trials=5 if offset == 0.1 else 1, out="a")
    dre_bench.merge("a", out="merged")
    assert dre_bench.table("merged", rows="own (earlier)").iloc[0, 1].startswith("0.0100")
    assert dre_bench.leaderboard("a")["not_run"].to_dict() == {
        "ulsif": 0,
        "ulsif:centers=3": 0,
        "constant": 0,
        "own": 8,
    }


def test_sources_whose_dataset_drew_other_data_are_not_paired(monkeypatch):
    class Moved:
        revision = 1

        def draw(self, *, seed, trial):
            rows = np.random.default_rng(seed).normal(float(os.environ["MEAN"]), size=(4, 9, 1))
            return dre_bench.Draw(rows[:2], rows[2:], dre_bench.Sides(*rows[2:, :, 0]))

    for mean in "12":
        monkeypatch.setenv("MEAN", mean)
        dre_bench.run(tiny_suite(["constant", "truth"], datasets=[Moved]), out=mean)
    dre_bench.export("1", out="1.zip", no_code=True)
    for first in ("1", "1.zip"):
        with pytest.raises(InputError, match="drew other data"):
            dre_bench.leaderboard([first, "2"])
