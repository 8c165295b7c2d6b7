"""What a run would find, and what it would have to compute."""

from pathlib import Path

import pandas as pd
from tabulate import tabulate

from dre_bench.bench.harness.labels import task_names
from dre_bench.bench.harness.plan import Cell, Plan
from dre_bench.bench.harness.shipped import borrow
from dre_bench.bench.harness.staleness import review
from dre_bench.bench.harness.store import Store


def count_trials(plan: Plan, folder: Path, reference: bool, verbose: bool) -> pd.DataFrame:
    """A trial that still lacks a score is left."""
    store = Store(folder)
    review(plan, store)
    borrowed, tasks = borrow(plan, store)["trials"], task_names(plan.description)

    def is_stored(cell: Cell, trial: int) -> bool:
        return store.settled(cell.key, trial) and not store.missing_scores(cell.key, trial, cell.metrics)

    rows = []
    for cell in plan.cells:
        stored = sum(is_stored(cell, trial) for trial in range(plan.trials))
        shipped = len(borrowed.get(cell.key, ())) * reference
        rows.append(
            (cell.label, cell.dataset.name, tasks[cell.column], stored, shipped, plan.trials - stored - shipped)
        )
    counts = pd.DataFrame(rows, columns=["method", "dataset", "task", "stored", "shipped", "left"])
    if verbose:
        totals = counts.groupby("method", sort=False)[["stored", "shipped", "left"]].sum()
        print(tabulate(list(totals.itertuples()), ["method", *totals.columns]))
        spared = (
            "" if reference or not borrowed else f" With --reference, {sum(map(len, borrowed.values())):,} are shipped."
        )
        print(f"\n{counts['left'].sum():,} trials are left to compute.{spared}")
    return counts
