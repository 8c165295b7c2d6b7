"""The table of docs/leaderboard.md, from the folder of the reference run."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

from dre_bench.bench.harness.store import read_description

_PAGE = Path(__file__).parents[1] / "docs/leaderboard.md"


def write_table(folder: Path) -> None:
    """It replaces the table that follows the marker."""
    before, marker, after = _PAGE.read_text("utf-8").partition("<!-- make reference RUN=leaderboard -->\n")
    _PAGE.write_text(before + marker + _markdown(_leaderboard(folder)) + "\n\n" + after.partition("\n\n")[2], "utf-8")


def _means(folder: Path, metric: str, column: str = "mean") -> pd.DataFrame:
    """(methods, tasks)."""
    table = pd.read_csv(folder / "table.csv")
    tasks = [dataset["label"] for dataset in read_description(folder)["datasets"]]
    values = table[table["metric"] == metric].groupby("method", sort=False)[column].agg(list)
    return pd.DataFrame(values.tolist(), values.index, tasks)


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


def _markdown(frame: pd.DataFrame) -> str:
    rows = [[re.sub(r"^\w+", r"`\g<0>`", label), *values] for label, *values in frame.itertuples()]
    return re.sub("  +", " ", tabulate(rows, ["method", *frame.columns], "github", disable_numparse=True))
