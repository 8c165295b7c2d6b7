"""One table for a paper, the appendix, and merged runs."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import InputError, Metric, use
from dre_bench.bench.reports.appendix import bibliography, citation
from dre_bench.metrics.truth import LOG_ERROR, MSE
from dre_bench.plugins.registry import built_in_names, find
from tests.bench.latex import latex_complaints, needs_latex, typeset_bibliography
from tests.helpers import ROOT, InProcess, tiny_suite

pytestmark = [pytest.mark.usefixtures("folder", "no_figures"), pytest.mark.xdist_group("export")]
LONG = "a_label_that_is_far_too_long_for_any_column:with=settings,50%&more_中"


@dataclass
class Off:
    """The true ratio plus ``error``, which makes an MSE of its square."""

    error: float = 0.1
    shift: float = 0.0

    def fit(self, numerator, denominator, *, seed):
        return self

    def ratio(self, x):
        return np.exp(x[:, 0] - 0.5) + self.error


def suite(dims=range(1, 10), **changes):
    methods = [use(Off, label="mine"), use(Off, error=0.2, shift=1), use(Off, error=50), "ulsif", "constant"]
    datasets = [use("gaussian_shift", dim=dim, rows=20, test_rows=300) for dim in dims]
    return tiny_suite(**{"methods": methods, "datasets": datasets, "across": "dim", "trials": 8, **changes})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dre_bench.bench.reports.output._figures", lambda *arguments: {})
        patch.setattr("dre_bench.bench.execution.local_slots", lambda jobs, gpus: [InProcess()])
        dre_bench.run(suite(), methods=["mine", "Off", "ulsif:centers=5", "constant"], jobs=1, out=out)
    return out


def test_rows_and_columns_are_chosen_ordered_and_named(run):
    rows = "Off:error=0.2,shift=1=Theirs, mine=Ours (a, b),Off:error=50"
    cells = dre_bench.table(run, rows=rows, columns="dim=3,1=One", versus="Off:error=0.2,shift=1", out="t.csv")
    assert list(cells) == ["method", "dim=3", "One", "W/T/L"]
    assert cells["method"].tolist() == ["Theirs", "Ours (a, b)", "Off:error=50"]
    assert cells["One"].tolist()[0][:5] == "0.040"
    assert [text[-1] for text in cells["One"]] == [")", "*", "†"]
    assert cells["W/T/L"].tolist() == ["", "2/0/0", "0/0/2"]
    pd.testing.assert_frame_equal(pd.read_csv("t.csv", keep_default_na=False), cells, check_dtype=False)


def test_marks_are_among_the_rows_shown_and_changed_settings_show(run):
    cells = dre_bench.table(run, rows=["Off:error=50", "ulsif", "constant"], columns={"dim=1": "d"}, relative=True)
    assert cells["method"].tolist() == ["Off:error=50", "ulsif:centers=5", "constant"]
    assert cells["d"].iloc[-1].startswith("1.00")
    assert any("*" in text for text in cells["d"])
    assert "ulsif" in set(pd.read_csv(run / "trials.csv")["method"])


def test_names_stay_text_unless_they_are_said_to_be_latex(run):
    for latex_names, expected in ((False, r"\$\textbackslash{}alpha\$-Div &"), (True, r"$\alpha$-Div &")):
        dre_bench.table(run, rows=r"mine=$\alpha$-Div,ulsif", latex_names=latex_names, out="t.tex")
        text = Path("t.tex").read_text()
        assert all(x in text for x in (expected, r"\toprule", r"\label{tab:tiny-mse}", "8 trials", "tuned", "Bold"))


@needs_latex
def test_wide_tables_and_long_labels_compile_with_no_overfull_box(run):
    dre_bench.table(run, rows={"mine": LONG, "Off:error=50": "W" * 60, "ulsif": None}, versus="mine", out="t.tex")
    dre_bench.table(run, columns="1,2,3,4,5", label="five", out="five.tex")
    assert latex_complaints("t", "five", run / "settings", run / "table") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": "mine,ulsiff"}, "Did you mean 'ulsif'"),
        ({"columns": "dim=77"}, "Unknown column 'dim=77'"),
        ({"metric": "mes"}, "Did you mean 'mse'"),
        ({"versus": "nobody"}, "Unknown row"),
        ({"label": "a}b"}, "LaTeX label"),
        ({"out": "t.doc"}, r"\.tex, \.md or \.csv"),
    ],
)
def test_a_bad_choice_is_named(run, options, message):
    with pytest.raises(InputError, match=message):
        dre_bench.table(run, **{"out": "t.tex", **options})
    assert not list(Path().iterdir())


def test_the_appendix_has_settings_spaces_and_the_references_of_the_runs_methods(run):
    cells = dre_bench.table(run, settings=True).set_index("method")
    assert "centers=5" in cells.loc["ulsif:centers=5", "settings"]
    assert "standardize" in cells.loc["ulsif:centers=5", "search space"]
    assert cells.loc["ulsif:centers=5", "search space"] in (run / "report.html").read_text()
    assert re.findall(r"@\w+\{(\w+)", (run / "references.bib").read_text()) == ["dre_bench", "kanamori2009least"]


def test_every_citation_has_an_entry_and_every_entry_a_citation():
    built_ins = [find(kind, name) for kind in ("method", "dataset") for name in built_in_names(kind)]
    assert {key for cls in built_ins for key in getattr(cls, "cites", ())} == set(bibliography()) - {"dre_bench"}
    dre_bench.run(tiny_suite(["constant"], datasets=["peaked"], trials=1), jobs=1, out="a")
    assert "rhodes2020telescoping" in Path("a/references.bib").read_text()


OWN_ENTRY = r"""@misc{own_2026, author = {M{\"u}ller, A. and {R\&D}}, title = {100\% of my\_ratio}, year = 2026}"""


class CitesAll(Off):
    cites = (*bibliography(), OWN_ENTRY)


class CitesAgain(Off):
    cites = f"% Two entries.\n{OWN_ENTRY.replace(', ', ',  ')}\n@misc{{other, author = {{Brontë}}, year = 1847}}"


def test_references_are_written_as_they_were_given_and_each_once():
    dre_bench.run(tiny_suite([CitesAll, CitesAgain], trials=1), out="a")
    written = Path("a/references.bib").read_text("utf-8")
    assert written.startswith((ROOT / "dre_bench/methods/references.bib").read_text("utf-8"))
    assert OWN_ENTRY in written
    assert re.findall(r"@\w+\{(\w+)", written) == [*bibliography(), "own_2026", "other"]


@needs_latex
def test_a_paper_that_cites_every_reference_compiles():
    dre_bench.run(tiny_suite([CitesAll, CitesAgain], trials=1), out="a")
    typeset = typeset_bibliography("a/references")
    assert typeset.count(r"\bibitem") == len(bibliography()) + 2
    assert r"{The dre\_bench project}" in typeset


def test_a_tasks_own_reference_is_named_like_a_built_in_one():
    assert citation("czyz2023beyond", short=True) == "Czyż et al. (2023)"
    assert citation(OWN_ENTRY, short=True) == "Müller et al. (2026)"
    assert citation("@misc{bare, title = {No author}}") == "bare"


def test_digits_can_be_chosen(run):
    assert dre_bench.table(run, rows="mine", columns="1", digits=5).iloc[0, 1].startswith("0.010000 (")
    with pytest.raises(InputError, match="digits"):
        dre_bench.table(run, digits=0)


def test_a_caption_names_other_settings_and_methods_designed_on_such_tasks(capsys):
    own = [use(Off, error=0.2, shift=1), "ulsif", "constant"]
    added = [use(Off, label="mine", shift=1), use(Off, label="alike", error=0.2, shift=1)]
    dre_bench.run(suite([1], methods=own, trials=1), add_methods=added, jobs=1, out="a")
    dre_bench.table("a", out="t.md")
    caption = Path("t.md").read_text()
    assert "mine has other settings than the suite gives its own rows: error." in caption
    assert ("not independent evidence: ulsif." in caption, "alike has" in caption) == (True, False)


@dataclass
class WithTask:
    task: str = "own"

    def draw(self, *, seed, trial):
        return dre_bench.make_dataset("gaussian_shift", rows=20, test_rows=20).draw(seed=seed, trial=trial)


def test_each_task_has_a_name_and_a_parameter_called_task_keeps_its_column():
    datasets = [use("peaked", label="narrow"), use("peaked", sigma=0.5), use("peaked", sigma=0.25)]
    dre_bench.run(tiny_suite(["constant"], datasets=datasets, trials=1), jobs=1, out="a")
    for name in ("trials", "table", "fits"):
        first, second, third = pd.read_csv(f"a/{name}.csv")["task"]
        assert (first, second.startswith("peaked:"), "sigma=0.5" in second, second != third) == ("narrow", *[True] * 3)
    trials = dre_bench.run(tiny_suite(["constant"], datasets=[WithTask], trials=1), jobs=1, out="b")
    assert trials[["task", "task_label"]].to_numpy().tolist() == [["own", "WithTask:task=own"]]


def test_a_score_relative_to_a_constant_of_0_is_not_infinite():
    dre_bench.run(tiny_suite([Off, "constant"], datasets=[use("gaussian_shift", shift=0)]), jobs=1, out="a")
    assert dre_bench.table("a", relative=True).iloc[0, 1].startswith("n/a")


def score_by_width(outcome):
    """Give `constant` -2, 2, 0 and infinity on 1 to 4 columns, and `Off` 1 more than the finite ones."""
    floor = [-2, 2, 0, np.inf][outcome.draw.test.numerator.shape[1] - 1]
    return min(floor, 5) + 1 if outcome.log_ratio.numerator.any() else floor


@pytest.mark.parametrize("summary", ["mean", "median"])
def test_relative_scores_keep_their_order_whatever_the_sign_of_constants(summary):
    metric = Metric("gain", "Gain", score_by_width, better="higher")
    signed = suite([1, 2, 3, 4], methods=[Off, "constant"], metrics=[metric], trials=1, summary=summary)
    dre_bench.run(signed, out="a")
    cells = dre_bench.table("a", relative=True, out="t.md").set_index("method")
    assert cells.map(lambda text: text.strip("*†")).to_numpy().tolist() == [
        ["-0.50", "1.50", "n/a", "n/a"],
        ["-1.00", "1.00", "n/a", "n/a"],
    ]
    caption = Path("t.md").read_text()
    assert f"the absolute value of constant's {summary}" in caption
    assert "is 0, infinite or missing" in caption


def contents(*folders):
    return {path: path.read_bytes() for folder in folders for path in Path(folder).rglob("*") if path.is_file()}


def test_merged_parts_equal_the_whole_and_no_input_changes(run):
    dre_bench.run(suite([1]), methods=["mine"], jobs=1, out="a")
    dre_bench.run(suite([2, 1]), methods=["constant"], jobs=1, out="b")
    before = contents("a", "b")
    merged = dre_bench.merge(["a", "b"], out="c").set_index(["method", "dim", "trial"])["value"]
    whole = pd.read_csv(run / "trials.csv").set_index(["method", "dim", "trial"])["value"]
    assert len(merged) == 3 * 8
    np.testing.assert_allclose(merged, whole[merged.index])
    assert dre_bench.table("c")["dim=2"][0] == "n/a [8 not run]"
    for out, message in (("a", "is an input"), ("b/inner", "is an input"), (run, "a run of its own")):
        with pytest.raises(InputError, match=message):
            dre_bench.merge(["a", "b"], out=out)
    assert contents("a", "b") == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, r"seed \(0 and 1\)"),
        ({"tune": 2}, "tuning budget"),
        ({"methods": ["mine:error=3"]}, "settings of mine"),
    ],
)
def test_what_is_not_comparable_is_refused_by_name(run, change, message, monkeypatch):
    monkeypatch.setattr("dre_bench.bench.harness.runner.Runner.run", lambda *arguments, **options: None)
    dre_bench.run(suite([1]), **{"methods": ["mine"], **change}, out="other")
    with pytest.raises(InputError, match=message):
        dre_bench.merge([run, "other"], out="c")
    assert not Path("c").exists()


def test_a_released_folder_can_be_merged_and_tabled():
    shutil.copytree(ROOT / "tests/stored/format1/run", "old")
    assert len(dre_bench.merge(["old"], out="c")) == len(pd.read_csv("old/trials.csv"))
    assert "2 diverged" in dre_bench.table("c", rows="overflows").iloc[0, 1]
    assert "epochs=2" in dre_bench.table("old", settings=True)["settings"][0]


def test_borrowed_trials_do_not_hide_computed_ones_that_have_more_metrics():
    options = {"methods": ["constant"], "where": {"dim": 10}, "trials": 2}
    dre_bench.run("table5", **options, reference=True, out="a")
    whole = dre_bench.run(replace(dre_bench.load_suite("table5"), metrics=[MSE, LOG_ERROR]), **options, out="b")
    pd.testing.assert_frame_equal(dre_bench.merge(["a", "b"], out="c"), whole)


def test_merging_again_keeps_no_trial_that_the_inputs_lack():
    dre_bench.run(suite([1]), methods=["mine"], trials=4, out="a")
    dre_bench.run(suite([1]), methods=["mine"], trials=2, out="b")
    dre_bench.run(suite([1]), methods=["constant"], trials=4, out="other")
    assert len(dre_bench.merge("a", out="c")) == 4
    assert len(dre_bench.merge(["b", "other"], out="c")) == 2 + 4


def test_mean_ranks_are_among_the_same_rivals():
    dre_bench.run(suite([1]), methods=["mine", "Off"], trials=2, out="a")
    dre_bench.run(suite([2, 3, 4]), methods=["Off"], trials=2, out="b")
    dre_bench.merge(["a", "b"], out="c")
    text = Path("c/table.md").read_text().partition("## Mean rank")[2].partition("##")[0]
    assert "the 1 of 4 datasets" in text
    assert re.findall(r"\| (\d\.\d\d) ", text) == ["1.00", "2.00", "3.00"]


@pytest.mark.parametrize("name", ["trials.csv", "table.tex", "store/../fits.csv"])
def test_a_table_never_overwrites_a_file_of_the_run(run, name):
    before = contents(run)
    with pytest.raises(InputError, match="run's own files"):
        dre_bench.table(run, out=run / name)
    assert contents(run) == before
