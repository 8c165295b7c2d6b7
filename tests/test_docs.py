"""The manual's examples run, in order, in an empty folder, and its links lead somewhere."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import dre_bench
from dre_bench.bench.check import _CHECKS
from dre_bench.cli.main import app
from dre_bench.methods.blend.candidates import CANDIDATES
from dre_bench.metrics.downstream import _model
from dre_bench.suites import core, smoke
from tests.helpers import ROOT, write

# A file that each page's examples must leave, and values that its first column must hold.
RESULTS = {
    "tutorial.md": ("results/core/trials.csv", {"focal", "gan"}),
    "leaderboard.md": ("results/core/trials.csv", {"my_loss"}),
    "publishing.md": ("results/core/trials.csv", {"my_method"}),
    "running.md": ("results/smoke/trials.csv", {"alpha_div", "constant"}),
    "comparing.md": ("results/both/trials.csv", {"ulsif", "constant"}),
    "python.md": ("results/smoke/trials.csv", {"alpha_div", "MeanShift"}),
    "plugins.md": ("results/mine/trials.csv", {"small ulsif"}),
    "path-methods.md": ("results/arc/trials.csv", {"arc", "secant"}),
    "uses.md": ("results/selection/trials.csv", {"entropy", "truth"}),
    "own-data.md": ("weights.csv", set(range(1, 301))),
}


@pytest.mark.parametrize("page", RESULTS)
def test_examples_run(page, folder, no_figures, monkeypatch):
    small = [dre_bench.use("gaussian_shift", dim=10, rows=100, test_rows=100)]
    few = [row for row in smoke.SUITE.methods if (row.label or row.target) in ("alpha_div", "ulsif", "constant")]
    # What the examples set going is cut short, since other tests judge it.
    monkeypatch.setattr(smoke, "SUITE", replace(smoke.SUITE, datasets=small, methods=few, trials=1))
    tasks = [task for task in core.TASKS if task.label in ("shift", "mixture", "heavy tails")]
    monkeypatch.setattr(core, "SUITE", replace(core.SUITE, datasets=tasks, trials=2))
    monkeypatch.setattr("dre_bench.methods.auto.CANDIDATES", {"gaussian": CANDIDATES["gaussian"]})
    monkeypatch.setattr("dre_bench.bench.check._CHECKS", {name: _CHECKS[name] for name in ("fit", "direction")})
    text = (ROOT / "docs" / page).read_text("utf-8")
    for saved_as, language, code in re.findall(r"(?:Save this as `(\S+)`:\n\n)?```(sh|python)\n(.*?)```", text, re.S):
        if saved_as:
            write(saved_as, code)
        elif language == "python":
            exec(code, {"__name__": "example"})
        for line in code.splitlines() if language == "sh" else ():
            assert not app(shlex.split(line.removeprefix("python -m dre_bench")), standalone_mode=False), line
    path, expected = RESULTS[page]
    assert expected <= set(pd.read_csv(path).iloc[:, 0])


def test_links_lead_to_files():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https:|#)([^)#]+)", page.read_text("utf-8")):
            assert Path(page.parent, target).exists(), f"{page.name}: {target}"


def test_the_interface_page_lists_what_is_exported():
    listed = re.findall(r"^\| `(\w+)", (ROOT / "docs/python.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(dre_bench.__all__)


def test_the_docs_give_the_classifiers_departure_from_its_defaults():
    bins = _model("lightgbm", {}, 0).get_params()["max_bin"]
    assert f"max_bin={bins}" in (ROOT / "docs/paper.md").read_text("utf-8")
