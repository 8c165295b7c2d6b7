"""The tables of docs/leaderboard.md, each from the folder of a reference run."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

import dre_bench
from dre_bench.harness.store import read_description
from dre_bench.reports.entries import number

_PAGE = Path(__file__).parents[1] / "docs/leaderboard.md"


def write_tables(name: str, folder: Path, options: Mapping[str, Any]) -> None:
    """Each replaces the table that follows the next of the run's markers."""
    makers = {
        "leaderboard": [_leaderboard, _barely_overlapping],
        "leaderboard-tuned": [lambda folder: _tuned(folder, options)],
        "table5-auto": [lambda folder: _means(folder, "mse").map(number)],
        "beyond-normal": [_by_family],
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


def _leaderboard(folder: Path) -> pd.DataFrame:
    fits = pd.read_csv(folder / "fits.csv")
    errors, divergences = _means(folder, "log_error"), _means(folder, "true_kl").loc["constant"]
    wins = _means(folder, "log_error", "beats_constant").isin([True])
    overlapping = errors.loc[:, (divergences > 0) & (divergences < 5)]
    columns = {
        "mean rank": _means(folder, "log_error", "rank").mean(axis=1).map("{:.1f}".format),
        "error / best, KL under 5": np.exp(np.log(overlapping / overlapping.min()).mean(axis=1)).map("{:.2f}".format),
        "error on `null`": errors.loc[:, divergences == 0].mean(axis=1).map("{:.3f}".format),
        f"tasks better than `constant`, of {(divergences > 0).sum()}": wins.sum(axis=1),
        "failed trials": (fits["status"] != "ok").groupby(fits["method"]).sum(),
        "median seconds per fit": fits.groupby("method")["seconds"].median().map("{:.2f}".format),
    }
    return pd.DataFrame(columns).sort_values("mean rank", key=lambda ranks: ranks.astype(float))


def _tuned(folder: Path, options: Mapping[str, Any]) -> pd.DataFrame:
    """Each cell beside the same trials at the defaults, which the package ships."""
    from dre_bench.reports import statistics

    options = {key: value for key, value in options.items() if key != "tune"}
    runs = pd.read_csv(folder / "trials.csv"), dre_bench.run(**options, reference=True, out=folder / "untuned")
    shown = dre_bench.table(folder).set_index("method")
    scores = [run[run["metric"] == "log_error"].groupby("method", sort=False)["value"].agg(list) for run in runs]
    cells = {}
    for label, title in zip(scores[0].index, shown.index, strict=True):
        pairs = np.reshape([side[label] for side in scores], (2, shown.shape[1], -1)).swapaxes(0, 1)
        cells[title] = [
            f"{number(np.nanmean(pair[1]))} → {number(np.nanmean(pair[0]))}"
            + {1: " better", 0: "", -1: " worse"}[statistics.versus(pair, 1)[0]]
            + "†" * ("†" in text)
            for pair, text in zip(pairs, shown.loc[title], strict=True)
        ]
    return pd.DataFrame.from_dict(cells, "index", columns=shown.columns)


def _markdown(frame: pd.DataFrame) -> str:
    rows = [[re.sub(r"^\w+", r"`\g<0>`", label), *values] for label, *values in frame.itertuples()]
    return re.sub("  +", " ", tabulate(rows, ["method", *frame.columns], "github", disable_numparse=True))
