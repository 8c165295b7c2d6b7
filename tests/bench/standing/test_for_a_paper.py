"""The standing, its tasks and its errors as tables that fit a page."""

from pathlib import Path

import pandas as pd
import pytest

import dre_bench
from benchmarks.reference import plan_of
from dre_bench.bench.harness.history import write_latest
from dre_bench.bench.harness.shipped import borrow
from dre_bench.bench.harness.store import Store
from tests.bench.latex import latex_complaints, needs_latex

pytestmark = pytest.mark.usefixtures("folder")
EIGHT = "gan=Ours & 5%,alpha_div,standard_alpha_div,telescoping,ulsif,contrastive,auto,constant"
STAMP = f"{dre_bench.__version__}, core edition 3, seed 0"


def shipped_run(name):
    plan = plan_of(name)
    write_latest(Path(name), plan.run.but(shipped=borrow(plan, Store(Path(name)))))
    return name


@needs_latex
def test_each_table_fits_a_page_with_all_rows_or_with_eight():
    core = shipped_run("core")
    for name, rows in {"all": (), "eight": EIGHT}.items():
        dre_bench.leaderboard(rows=rows, out=f"{name}.tex")
        dre_bench.leaderboard(rows=rows, versus="alpha_div", tuned=True, out=f"{name}-versus.tex")
        dre_bench.table(core, rows=rows, versus="alpha_div", out=f"errors-{name}.tex")
    dre_bench.table(shipped_run("table5"), versus="alpha_div", out="five.tex")
    tasks = dre_bench.leaderboard(tasks=True, out="tasks.tex")
    files = {path.stem: path.read_text() for path in Path().glob("*.tex")}
    assert latex_complaints(*files) == []
    unsplit = {"all": 2, "eight": 2, "all-versus": 2, "eight-versus": 2, "five": 1}  # a standing has two tables
    assert {name: files[name].count(r"\begin{tabular}") for name in unsplit} == unsplit
    assert {name for name, text in files.items() if STAMP not in text} == {"five"}
    assert "Far apart. Clipped log-ratio error" in files["errors-eight"]
    assert len(tasks) == 48
    assert tasks.loc["shift", ["columns", "kl", "kl_is"]].tolist() == [10, 0.5, "exact"]
    assert tasks.loc["peaked", "source"] == "Rhodes et al. (2020)"


def test_chosen_rows_keep_their_order_and_names_in_every_format():
    frame = dre_bench.leaderboard(rows=EIGHT, versus="Ours & 5%", out="t.csv")
    assert frame.index[:2].tolist() == ["Ours & 5%", "alpha_div"]
    written = pd.read_csv("t.csv", index_col="method")
    pd.testing.assert_frame_equal(written[frame.columns], frame, check_dtype=False)
    assert written.loc["auto", ["edition", "version"]].tolist() == [3, dre_bench.__version__]
    dre_bench.leaderboard(rows=EIGHT, out="t.md")
    text = Path("t.md").read_text()
    assert text.index("| constant") < text.index("| *Composite methods*") < text.index("| auto")
    assert all(x in text for x in (r"Ours \& 5%", "185 declined", STAMP))
    dre_bench.leaderboard(rows=EIGHT, out="t.pdf")
    assert Path("t.pdf").read_bytes().startswith(b"%PDF")
