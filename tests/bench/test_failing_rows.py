"""Every view works on rows that failed, on single rows and on none."""

from pathlib import Path

import pytest

import dre_bench
from dre_bench.bench.reports import output
from dre_bench.cli.main import app
from tests.helpers import write_method

FIGURES = output._figures
ON_PEAKED = "numerator.shape[1] == 1"
# Each plug-in's fit and ratio, the words that the screen must show, and the exit code.
PLUG_INS = {
    "errs_once": (f"assert not {ON_PEAKED}, 'my own words'", "np.ones(len(x))", "my own words", 1),
    "errs": ("assert False, 'my own words'", "None", "my own words", 1),
    "declines": ("from dre_bench.protocol import Declined; raise Declined('not for me')", "None", "not for me", 0),
    "diverges": ("pass", "np.full(len(x), np.nan)", "NaN or +inf", 0),
}


def command(*words):
    return app(list(words), standalone_mode=False) or 0


def write_every_view(row):
    for suffix in ("html", "tex", "md", "csv", "png"):
        assert command("leaderboard", "a", "--rows", row, "--out", f"standing.{suffix}") == 0
    for suffix in ("tex", "md", "csv"):
        assert command("table", "a", "--versus", row, "--out", f"table.{suffix}") == 0
    assert command("leaderboard", "a", "--tuned", "--versus", "gan", "--rows", row) == 0
    assert command("table", "a", "--settings") == 0


@pytest.mark.parametrize("name", PLUG_INS)
def test_a_failing_plug_in_gets_a_report_its_own_words_and_every_view(name, small_core, monkeypatch, capsys):
    monkeypatch.setattr(output, "_figures", FIGURES)
    fit, ratio, words, exit_code = PLUG_INS[name]
    write_method(name, fit=fit, ratio=ratio)
    assert command("run", "--suite", "core", "--method", name, "--out", "a") == exit_code
    assert words in capsys.readouterr().out
    assert words in Path("a/report.html").read_text()
    write_every_view(name)
    assert name in Path("standing.html").read_text()


def test_the_ends_of_the_scale_alone_and_a_run_with_no_result_have_every_view(small_core, monkeypatch):
    monkeypatch.setattr(output, "_figures", FIGURES)
    dre_bench.run("core", methods=["constant", "truth"], reference=True, out="a")
    write_every_view("constant")
    monkeypatch.setattr("dre_bench.bench.harness.runner.Runner.run", lambda *arguments, **options: None)
    write_method("unfinished")
    assert dre_bench.run("core", methods="unfinished", out="a").empty
    assert "5 not run" in dre_bench.table("a").iloc[0, 1]
    assert "unfinished" not in dre_bench.leaderboard("a").dropna(subset="score").index


def test_a_shipped_row_that_declines_a_whole_kind_has_a_page(small_core):
    dre_bench.leaderboard(rows="contrastive", out="page.html")
    assert "contrastive" in Path("page.html").read_text()
