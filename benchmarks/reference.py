"""Refresh a reference run: python -m benchmarks.reference NAME [--method LABEL ...].

This computes what results/NAME lacks and ships its scores in the package. Once the run is whole, it also writes the
tables and figures in results/reference/NAME, and the tables in the docs that rest on it.
"""

import argparse
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

import dre_bench
from dre_bench.harness import shipped
from dre_bench.harness.chosen_rows import choose, filter_datasets
from dre_bench.harness.plan import Plan, make_plan
from dre_bench.harness.store import Store, read_description
from dre_bench.reports.entries import number

ROOT = Path(__file__).parents[1]
_LINKS = [f"standard_alpha_div:link={link}" for link in ("square", "relu", "identity")]
RUNS: dict[str, dict[str, Any]] = {
    "table5": {"suite": "table5"},
    "table5-auto": {"suite": "table5", "methods": ["auto", "constant"], "trials": 10},
    "leaderboard": {"suite": "leaderboard"},
    "leaderboard-tuned": {
        "suite": "leaderboard",
        "tune": 8,
        "trials": 5,
        "where": {"label": ["shift", "mixture", "heavy tails"]},
    },
    "real": {"suite": "real", "trials": 10},
    "sample-size": {"suite": "sample-size"},
    "stability": {"suite": "stability", "trials": 10},
    "gradient-bias": {"suite": "gradient-bias", "trials": 10},
    "gradient-bias-links": {"suite": "gradient-bias", "trials": 10, "methods": _LINKS},
    "kl-sweep": {"suite": "kl-sweep", "trials": 5},
    "amazon": {"suite": "amazon"},
}


def plan_of(name: str, data_dir: Path | None = None) -> Plan:
    options = RUNS[name]
    suite = replace(dre_bench.load_suite(options["suite"]), tune=options.get("tune"))
    methods = choose(suite.methods, options.get("methods", ()), ())
    datasets = filter_datasets(choose(suite.datasets, (), ()), options.get("where", {}))
    return make_plan(suite, methods, datasets, options.get("trials", suite.trials), 0, data_dir)


def refresh(name: str, methods: list[str], folder: Path, data_dir: Path | None) -> None:
    options = {**RUNS[name], "methods": methods} if methods else RUNS[name]
    dre_bench.run(**options, data_dir=data_dir, out=folder, verbose=True)
    current = {cell.key for cell in plan_of(name, data_dir).cells}
    print("Wrote", shipped.ship(name, read_description(folder), Store(folder), current))
    if methods:
        return
    shutil.rmtree(published := ROOT / "results/reference" / name, ignore_errors=True)
    published.mkdir(parents=True)
    for path in (*folder.glob("table.*"), folder / "provenance.json", *folder.glob("*.png"), *folder.glob("*.pdf")):
        shutil.copy(path, published)
    if name == "leaderboard":
        _write_into_docs(name, _leaderboard(pd.read_csv(folder / "table.csv"), pd.read_csv(folder / "fits.csv")))
    if name == "leaderboard-tuned":
        _write_into_docs(name, _tuned(folder))


def _leaderboard(table: pd.DataFrame, fits: pd.DataFrame) -> str:
    def by_task(metric: str, column: str) -> pd.DataFrame:
        own = table[table["metric"] == metric]
        return own.assign(task=own.groupby("method").cumcount()).pivot(index="method", columns="task", values=column)

    errors, divergences = by_task("log_error", "mean"), by_task("true_kl", "mean").loc["constant"]
    overlapping = errors.loc[:, (divergences > 0) & (divergences < 5)]
    columns = {
        "mean rank": by_task("log_error", "rank").mean(axis=1).map("{:.1f}".format),
        "error / best, KL under 5": np.exp(np.log(overlapping / overlapping.min()).mean(axis=1)).map("{:.2f}".format),
        "error on `null`": errors.loc[:, divergences == 0].mean(axis=1).map("{:.3f}".format),
        f"tasks better than `constant`, of {(divergences > 0).sum()}": by_task("log_error", "beats_constant")
        .isin([True])
        .sum(axis=1),
        "failed trials": (fits["status"] != "ok").groupby(fits["method"]).sum(),
        "median seconds per fit": fits.groupby("method")["seconds"].median().map("{:.2f}".format),
    }
    frame = pd.DataFrame(columns).sort_values("mean rank", key=lambda ranks: ranks.astype(float))
    return _markdown(frame)


def _tuned(folder: Path) -> str:
    """Each cell beside the same trials at the defaults, which the package ships."""
    from dre_bench.reports import statistics

    options = {key: value for key, value in RUNS["leaderboard-tuned"].items() if key != "tune"}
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
    return _markdown(pd.DataFrame.from_dict(cells, "index", columns=shown.columns))


def _markdown(frame: pd.DataFrame) -> str:
    rows = [[re.sub(r"^\w+", r"`\g<0>`", label), *values] for label, *values in frame.itertuples()]
    return re.sub("  +", " ", tabulate(rows, ["method", *frame.columns], "github", disable_numparse=True))


def _write_into_docs(name: str, table: str) -> None:
    page = ROOT / "docs/leaderboard.md"
    before, marker, rest = page.read_text("utf-8").partition(f"<!-- make reference RUN={name} -->\n")
    page.write_text(f"{before}{marker}{table}\n\n{rest.partition(chr(10) * 2)[2]}", "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RUNS)
    parser.add_argument("--method", action="append", default=[], help="refresh only these rows")
    parser.add_argument("--out", type=Path, help="where the fits are kept; results/NAME by default")
    parser.add_argument("--data-dir", type=Path)
    arguments = parser.parse_args()
    refresh(arguments.name, arguments.method, arguments.out or Path("results", arguments.name), arguments.data_dir)
