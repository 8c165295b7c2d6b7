"""The folders of every release report as they did. Only fits of 0.3 and later are reused."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import InputError
from dre_bench.bench.harness.history import read_latest
from dre_bench.bench.harness.store import FIT, Record, Store
from dre_bench.plugins.reads import Reads
from tests.helpers import STORED, tiny_suite

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
# Each is copied to `run`, over the one before it.
FOLDERS = {
    "0.1": ["format1/run"],
    "0.1, with results that were corrected": ["0.1-outdated/run"],
    "0.2": ["0.2/run/run"],
    "0.2, resumed by 0.3": ["0.2/run/run", "0.3/resumed"],
    "0.3": ["0.3/core"],
    "0.3, with shipped scores": ["0.3/borrowed"],
    "0.4": ["format2/run"],
    "0.4, with a roster": ["0.4/core/run"],
}


def copy_run(release):
    """Return the trials that the release reported."""
    for part in FOLDERS[release]:
        shutil.copytree(STORED / part, "run", dirs_exist_ok=True)
    return pd.read_csv("run/trials.csv")


def stored_files():
    return {path: path.read_bytes() for path in Path("run/store").iterdir()}


@pytest.mark.parametrize("release", FOLDERS)
def test_a_folder_reports_the_same_numbers_alone_and_merged(release):
    expected = copy_run(release)
    dre_bench.report("run"), dre_bench.merge("run", out="merged")
    for folder in ("run", "merged"):
        found = pd.read_csv(f"{folder}/trials.csv")[expected.columns]
        pd.testing.assert_frame_equal(found, expected, rtol=1e-12)


def test_a_run_reuses_the_unchanged_fits_of_0_3_and_none_of_0_2_and_deletes_nothing():
    shutil.copytree(STORED / "0.2/run", ".", dirs_exist_ok=True)
    expected, files = copy_run("0.2, resumed by 0.3"), stored_files()
    trials = dre_bench.run("suite.py", trials=3, out="run")
    np.testing.assert_allclose(trials["value"], expected["value"], rtol=1e-3)
    assert files.items() <= stored_files().items()
    store, cells = Store(Path("run")), list(read_latest(Path("run")).cells())
    reused = {(row.label, n) for _, row, x in cells for n in range(3) if store.batch_of(x.key, n).path in files}
    # Release 0.3 added the third trial. A plug-in's fits are of a harness that told it which sample a row was from.
    assert reused == {("ulsif", 2), ("gan", 2), ("constant", 2)}


def test_a_plug_ins_fits_of_0_4_are_fitted_again_once_and_a_built_ins_are_kept():
    shutil.copytree(STORED / "0.4/core", ".", dirs_exist_ok=True)
    options = {"methods": ["tilt:strength=0.5", "ulsif:centers=9"], "where": {"label": "breast cancer"}, "out": "run"}
    counts = dre_bench.run("core", **options, dry_run=True)
    assert counts[["stored", "left"]].to_numpy().tolist() == [[0, 5], [5, 0]]
    dre_bench.run("core", **options)
    assert dre_bench.run("core", **options, dry_run=True)["left"].sum() == 0


def test_the_roster_of_0_4_keeps_its_rows_and_their_trials_also_after_a_merge_and_after_another_run():
    shutil.copytree(STORED / "0.4/core/run", "run")
    earlier = pd.read_csv(STORED / "0.4/core/standing.csv", index_col="method")
    own = earlier[earlier["not_run"] > 0]
    new_trials = 15 * 5  # of the tasks that edition 3 added
    dre_bench.merge("run", out="merged")
    for folder, other_run in (("run", False), ("merged", False), ("run", True)):
        if other_run:
            dre_bench.run("core", methods="constant", where={"label": "shift"}, trials=1, seed=7, out=folder)
        standing = dre_bench.leaderboard(folder, seed=0)
        assert set(standing.index) == {*earlier.index, "copula"}
        assert standing["not_run"][standing["not_run"] > 0].to_dict() == (own["not_run"] + new_trials).to_dict()
        pd.testing.assert_series_equal(standing.loc[own.index, "seconds"], own["seconds"], rtol=1e-12)
        assert standing.loc["gaussian", "family"] == "density"


def test_results_that_were_later_corrected_are_never_reused():
    shutil.copy(STORED / "0.1-outdated/suite.py", ".")
    wrong = copy_run("0.1, with results that were corrected")["value"]
    resumed, fresh = (dre_bench.run("suite.py", out=out)["value"] for out in ("run", "fresh"))
    np.testing.assert_allclose(resumed, fresh, rtol=1e-3)
    assert np.isclose(resumed, wrong, rtol=1e-3).tolist() == [True, True, False, True, False, False]


def test_a_later_score_of_an_early_fit_is_not_reused_either_nor_carried_into_a_merge():
    expected = dre_bench.run(tiny_suite(["constant"], trials=1), out="fresh")
    run, store = read_latest(Path("fresh")), Store(Path("run"), early_keys={})
    cell, metric = next(run.cells())[2].key, run.metrics[0].key
    store.add(cell, [Record(0, FIT, "ok")], {}, {"dre_bench": "0.1.0"}, Reads())
    store.add(cell, [Record(0, metric, "ok", value=-1)], {}, {"dre_bench": "0.3.0"}, Reads())
    pd.testing.assert_frame_equal(dre_bench.run(tiny_suite(["constant"], trials=1), out="run"), expected)
    pd.testing.assert_frame_equal(dre_bench.merge("run", out="merged"), expected)


def test_early_fits_are_not_merged_into_a_row_of_this_release():
    shutil.copy(STORED / "format1/suite.py", ".")
    copy_run("0.1")
    dre_bench.run("suite.py", methods="constant", out="new")
    with pytest.raises(InputError, match=r"earlier release.* constant"):
        dre_bench.merge(["run", "new"], out="both")
