"""Results of an earlier edition keep their rows, and a run completes them."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

import dre_bench
from dre_bench import InputError
from dre_bench.metrics.truth import LOG_ERROR
from dre_bench.suites import core
from tests.helpers import stored_fits

pytestmark = pytest.mark.usefixtures("small_core")
MINE = "entropy:ridge=0.5"


@contextmanager
def other_edition(step=-1, **changes):
    """Make core an edition that lacks its last task."""
    tasks = [replace(task, **changes) for task in core.SUITE.datasets[:-1]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(core, "SUITE", replace(core.SUITE, datasets=tasks, edition=core.EDITION + step))
        yield


def run(*methods, **options):
    dre_bench.run("core", methods=methods, jobs=1, out="mine", **options)


def test_rows_of_an_earlier_edition_are_unranked_until_a_run_fits_the_new_tasks_alone():
    with other_edition():
        run(MINE)
        before = dre_bench.leaderboard("mine").loc[MINE]
        dre_bench.export("mine", out="mine.zip")
    for source in ("mine", "mine.zip"):
        row = dre_bench.leaderboard(source).loc[MINE]
        assert row[["score", "mean_rank", "mutual information"]].isna().all()
        assert (row["far apart"], row["not_run"]) == (before["far apart"], 5)
    dre_bench.report("mine")
    assert f"Standing on core, edition {core.EDITION - 1}" in Path("mine/table.md").read_text()
    assert len(dre_bench.table("mine", rows=[MINE, "gan"])) == 2
    run(MINE)
    assert len(stored_fits("mine")) == 15
    assert dre_bench.leaderboard("mine").loc[MINE, ["score", "mean_rank"]].notna().all()


def test_at_a_seed_of_its_own_an_earlier_edition_is_a_part_of_this_one(capsys):
    with other_edition():
        run(MINE, "constant", "truth", seed=7)
        before = dre_bench.leaderboard("mine")["score"]
        dre_bench.export("mine", out="mine.zip")
    for source in ("mine", "mine.zip"):
        assert dre_bench.leaderboard(source, verbose=True)["score"].to_dict() == pytest.approx(before.to_dict())
        assert "Standing on part of core" in capsys.readouterr().out


@pytest.mark.parametrize("changes", [{"error": LOG_ERROR}, {"step": 1}], ids=["other errors", "later"])
def test_an_edition_that_this_one_does_not_contain_is_refused(changes):
    with other_edition(**changes):
        run(MINE)
    with pytest.raises(InputError, match=f"the standing is of edition {core.EDITION}"):
        dre_bench.leaderboard("mine")
