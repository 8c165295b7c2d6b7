"""What a run would find, and what it would have to compute."""

from pathlib import Path

import pandas as pd
from tabulate import tabulate

from dre_bench.bench.harness.labels import task_names
from dre_bench.bench.harness.plan import Plan
from dre_bench.bench.harness.shipped import borrow
from dre_bench.bench.harness.staleness import review
from dre_bench.bench.harness.store import Store


def count_trials(plan: Plan, folder: Path, *, reference: bool, verbose: bool) -> pd.DataFrame:
    """Count each cell's trials that are stored, shipped and left to do. One that still lacks a score is left."""
    store = Store(folder)
    review(plan, store)
    borrowed = borrow(plan, store, warn=reference).trials
    tasks = task_names(plan.run)
    lines = []
    for cell in plan.cells:
        stored = sum(store.is_complete(cell.key, trial, cell.metrics) for trial in range(plan.trials))
        shipped = len(borrowed.get(cell.key, ())) if reference else 0
        left = plan.trials - stored - shipped
        lines.append((cell.label, cell.dataset.name, tasks[cell.column], stored, shipped, left))
    counts = pd.DataFrame(lines, columns=["method", "dataset", "task", "stored", "shipped", "left"])
    if verbose:
        totals = counts.groupby("method", sort=False)[["stored", "shipped", "left"]].sum()
        print(tabulate(list(totals.itertuples()), ["method", *totals.columns]))
        outlook = f"{counts['left'].sum():,} trials are left to compute."
        if borrowed and not reference:
            outlook += f" With --reference, {sum(map(len, borrowed.values())):,} are shipped."
        print(f"\n{outlook}")
    return counts
