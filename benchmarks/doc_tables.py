"""The tables of docs/leaderboard.md, each from the folder of a reference run."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

import dre_bench
from dre_bench.bench.harness.store import read_description
from dre_bench.bench.reports.entries import number
from dre_bench.bench.reports.statistics import versus

_PAGE = Path(__file__).parents[1] / "docs/leaderboard.md"


def write_tables(name: str, folder: Path, options: Mapping[str, Any]) -> None:
    """Each replaces the table that follows the next of the run's markers."""
    makers = {
        "leaderboard": [_leaderboard, _barely_overlapping],
        "leaderboard-tuned": [lambda folder: _tuned(folder, options)],
        "table5-auto": [lambda folder: _means(folder, "mse").map(number)],
        "beyond-normal": [_by_family],
        "far-apart": [_estimated_divergences],
        "images": [lambda folder: _means(folder, "log_error").map(number)],
        "kernel-papers": [_relative_by_task],
    }.get(name, [])
    marker = f"<!-- make reference RUN={name} -->\n"
    page, *parts = _PAGE.read_text("utf-8").split(marker)
    for make, part in zip(makers, parts, strict=True):
        page += marker + _markdown(make(folder)) + "\n\n" + part.partition("\n\n")[2]
    _PAGE.write_text(page, "utf-8")


def _means(folder: Path, metric: str, column: str = "mean") -> pd.DataFrame:
    """(methods, tasks)."""
    table = pd.read_csv(folder / "table.csv")
    tasks = [dataset["label"] for dataset in read_description(folder)["datasets"]]
    values = table[table["metric"] == metric].groupby("method", sort=False)[column].agg(list)
    return pd.DataFrame(values.tolist(), values.index, tasks)


def _barely_overlapping(folder: Path) -> pd.DataFrame:
    methods = ["gan", "telescoping", "time_score", "mdre", "auto", "gaussian", "constant"]
    errors, estimates = (_means(folder, metric).loc[methods].map(number) for metric in ("log_error", "plug_in_kl"))
    divergences = _means(folder, "true_kl").loc["constant"]
    cells = (errors + " / " + estimates).loc[:, divergences > 5]
    return cells.rename(columns=lambda task: f"{task}, KL {divergences[task]:.1f}")


def _estimated_divergences(folder: Path) -> pd.DataFrame:
    """The median, over a family's tasks, of the plug-in KL's error as a share of the truth."""
    shares = (_means(folder, "kl_error") / _means(folder, "true_kl")).drop("constant")
    families = shares.columns.str.replace(r"^(wider|tight|moved) | [\d.e-]+$", "", regex=True)
    grouped = shares.T.groupby(families.to_numpy(), sort=False)
    return pd.DataFrame({f"{family} ({len(own)})": own.median() for family, own in grouped}).map("{:.0%}".format)


def _by_family(folder: Path) -> pd.DataFrame:
    errors = _means(folder, "information_error")
    families = errors.columns.str.replace(r".*spiral", "spirals", regex=True).str.extract(r"([^\d]+)")[0].str.strip()
    columns = {
        f"{family} ({len(own)})": own.mean() for family, own in errors.T.groupby(families.to_numpy(), sort=False)
    }
    return pd.DataFrame({f"all {errors.shape[1]}": errors.mean(axis=1), **columns}).map("{:.3f}".format)


def _relative_by_task(folder: Path) -> pd.DataFrame:
    errors = _means(folder, "task_error")
    tasks = [dataset["name"] for dataset in read_description(folder)["datasets"]]
    relative = np.log(errors.drop("constant") / errors.loc["constant"])
    return np.exp(relative.T.groupby(np.array(tasks), sort=False).mean().T).map("{:.2f}".format)


def _overlapping(folder: Path) -> pd.DataFrame:
    """Log-ratio errors on the tasks with a KL above 0 and under 5."""
    divergences = _means(folder, "true_kl").loc["constant"]
    return _means(folder, "log_error").loc[:, (divergences > 0) & (divergences < 5)]


def _geometric_mean(ratios: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(ratios).mean(axis=1)).map("{:.2f}".format)


def _leaderboard(folder: Path) -> pd.DataFrame:
    fits = pd.read_csv(folder / "fits.csv")
    errors, divergences = _means(folder, "log_error"), _means(folder, "true_kl").loc["constant"]
    wins = _means(folder, "log_error", "beats_constant").isin([True])
    ranks = _means(folder, "log_error", "rank").mean(axis=1).sort_values()
    columns = {
        "mean rank": ranks.map("{:.1f}".format),
        "error / best, KL under 5": _geometric_mean(_overlapping(folder) / _overlapping(folder).min()),
        "error on `null`": errors.loc[:, divergences == 0].mean(axis=1).map("{:.3f}".format),
        f"tasks better than `constant`, of {(divergences > 0).sum()}": wins.sum(axis=1),
        "failed trials": _failures(folder),
        "median seconds per fit": fits.groupby("method")["seconds"].median().map("{:.2f}".format),
    }
    return pd.DataFrame(columns).loc[ranks.index]


def _failures(folder: Path) -> pd.Series:
    fits = pd.read_csv(folder / "fits.csv")
    return (fits["status"] != "ok").groupby(fits["method"]).sum()


def _tuned(folder: Path, options: Mapping[str, Any]) -> pd.DataFrame:
    """Each row beside the same trials at the defaults, which the package ships."""
    untuned = folder / "untuned"
    dre_bench.run(**{**options, "tune": None}, reference=True, out=untuned)
    before, after = (_means(run, "log_error", "rank").mean(axis=1) for run in (untuned, folder))
    verdicts = _verdicts(folder, untuned)
    columns = {
        "mean rank": before.map("{:.1f}".format) + " → " + after.map("{:.1f}".format),
        "error, tuned / default, KL under 5": _geometric_mean(_overlapping(folder) / _overlapping(untuned)),
        "tasks better": (verdicts > 0).sum(axis=1),
        "tasks worse": (verdicts < 0).apply(lambda worse: ", ".join(worse.index[worse]), axis=1),
        "failed trials": _failures(folder),
    }
    wins = _means(folder, "log_error", "beats_constant").isin([True])
    for task in ("shift", "mixture", "heavy tails"):
        default, tuned = (_means(run, "log_error")[task].map(number) for run in (untuned, folder))
        columns[task] = default + " → " + tuned + wins[task].map({True: "", False: "†"})
    has_no_space = {cell["label"] for cell in read_description(folder)["cells"] if cell["budget"] == 1}
    return pd.DataFrame(columns).loc[after.sort_values().index].rename(lambda row: row + "§" * (row in has_no_space))


def _verdicts(folder: Path, rival: Path) -> pd.DataFrame:
    """(methods, tasks): 1 where the log-ratio error is significantly below that in ``rival``, and -1 where above."""
    errors = _means(folder, "log_error")
    runs = (pd.read_csv(run / "trials.csv").query("metric == 'log_error'") for run in (folder, rival))
    scores = [np.stack([run.loc[run["method"] == method, "value"] for method in errors.index]) for run in runs]
    pairs = np.stack([side.reshape(*errors.shape, -1) for side in scores], axis=2)
    return pd.DataFrame([[versus(pair, 1)[0] for pair in row] for row in pairs], errors.index, errors.columns)


def _markdown(frame: pd.DataFrame) -> str:
    rows = [[re.sub(r"^\w+", r"`\g<0>`", label), *values] for label, *values in frame.itertuples()]
    return re.sub("  +", " ", tabulate(rows, ["method", *frame.columns], "github", disable_numparse=True))
