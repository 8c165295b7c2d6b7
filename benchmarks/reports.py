"""Build the leaderboard's page and every reference run's report from the shipped scores: python -m benchmarks.reports.

Nothing is fitted. They go to results/shipped, and the tables that the docs link to are renewed where a run is whole.
"""

import argparse
from pathlib import Path

import dre_bench
from benchmarks.reference import ROOT, RUNS, plan_of, publish
from dre_bench.bench.harness.history import write_latest
from dre_bench.bench.harness.shipped import borrow
from dre_bench.bench.harness.store import Store

OUT = ROOT / "results/shipped"


def rebuild(name: str, data_dir: Path | None) -> None:
    plan, folder = plan_of(name, data_dir), OUT / name
    shipped = borrow(plan, Store(folder))
    write_latest(folder, plan.run.but(command=f"make reference RUN={name}", shipped=shipped))
    trials = dre_bench.report(folder)
    share = len(trials) / (len(plan.cells) * plan.trials * len(plan.run.metrics))
    print(f"{folder / 'report.html'}: {share:.0%} of its trials are shipped", flush=True)
    if share == 1:
        publish(name, folder, "table.md")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, help="for amazon, whose keys need its files; else it is left out")
    data_dir = parser.parse_args().data_dir
    dre_bench.leaderboard(out=OUT / "leaderboard.html")
    dre_bench.leaderboard(out=ROOT / "docs/pictures/standing.png")
    for name in RUNS:
        if name != "amazon" or data_dir:
            rebuild(name, data_dir)
