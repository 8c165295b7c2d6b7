"""Where each method stands on the core suite."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from dre_bench.bench.reports.statistics import quiet
from dre_bench.bench.standing.grid import Grid, RowTrials
from dre_bench.bench.standing.scores import Score, Scorer, separate_groups
from dre_bench.common.files import write_text
from dre_bench.protocol import FLOOR, InputError

_ENOUGH_GROUPS = 4


def standing_of(grid: Grid, out: str | Path | None, verbose: bool) -> pd.DataFrame:
    """Score and order the grid's rows, and write the page or print the table if asked."""
    kinds = [task.kind for task in grid.tasks]
    if not (grid.rows[FLOOR].was_run.all() and grid.rows["truth"].was_run.all()):
        raise InputError(
            "Your libraries draw other rows than the shipped scores are of. Run the suite with --reference and "
            "without --method, which computes the other methods on your rows."
        )
    scorer = Scorer(grid.rows[FLOOR].values, grid.rows["truth"].values, kinds)
    rows = {label: row for label, row in grid.rows.items() if label != "truth"}
    scores = {label: scorer(row.values) for label, row in rows.items() if row.was_run.all()}
    columns = ["score", "low", "high", "seconds", *dict.fromkeys(kinds), "failed", "blow_ups", "not_run"]
    lines = [_line(row, scores.get(label), len(set(kinds))) for label, row in rows.items()]
    standing = pd.DataFrame(lines, pd.Index(list(rows), name="method"), columns).sort_index()
    standing = standing.sort_values("score", ascending=False, kind="stable")
    notes = _notes(grid, standing)
    if out is not None:
        from dre_bench.bench.standing.page import standing_page

        write_text(
            Path(out),
            standing_page(grid, {label: scores[label] for label in standing.index if label in scores}, standing, notes),
        )
    if verbose:
        print("\n\n".join([_as_text(grid, standing), *(textwrap.fill(note, 110) for note in notes)]))
    return standing


def _line(row: RowTrials, score: Score | None, kinds: int) -> list[Any]:
    with quiet():
        seconds = np.nanmean(np.nanmean(row.seconds, 1))
    failed, not_run = int((np.isnan(row.values) & row.was_run).sum()), int((~row.was_run).sum())
    if score is None:
        return [*[np.nan] * 3, seconds, *[np.nan] * kinds, failed, 0, not_run]
    return [*score.kinds[-1], seconds, *score.kinds[:-1, 0], failed, int((score.tasks < -1).sum()), not_run]


def _notes(grid: Grid, standing: pd.DataFrame) -> list[str]:
    ranked = standing.dropna(subset="score").drop(FLOOR)
    groups = separate_groups(ranked["low"].tolist(), ranked["high"].tolist())
    notes = [
        "A score of 0 is no weighting, and 1 is the true ratio. It is clipped to [-1, 1] on each of "
        f"{grid.shape[0]} tasks, and averaged within each kind and then over kinds. A blow-up is a task under -1. "
        "A trial that failed or was declined counts as constant's. 95% intervals resample the tasks and their "
        f"{grid.shape[1]} trials.",
        f"The intervals separate {groups} groups of methods. Within a group, the order is not settled."
        if groups >= _ENOUGH_GROUPS
        else f"The intervals are too wide to separate {_ENOUGH_GROUPS} groups of methods: they separate {groups}.",
        f"Seconds are a fit's mean CPU time. The shipped ones are of: {'; '.join(grid.processors)}.",
    ]
    if unranked := [f"{label} ({count:,})" for label, count in standing["not_run"].items() if count]:
        notes.append(f"Unranked, for trials that were never run: {', '.join(unranked)}.")
    return notes


def _as_text(grid: Grid, standing: pd.DataFrame) -> str:
    kinds, lines = list(dict.fromkeys(task.kind for task in grid.tasks)), []
    for label, line in standing.dropna(subset="score").iterrows():
        row = grid.rows[str(label)]
        lines.append(
            [
                f"{'> ' * row.is_own}{label}",
                f"{line['score']:z.2f} ({line['low']:z.2f} to {line['high']:z.2f})",
                *(f"{line[kind]:z.2f}{'°' * (kind in row.designed_on)}" for kind in kinds),
                f"{line['seconds']:.2f}",
                *(f"{line[name]:.0f}" for name in ("failed", "blow_ups")),
            ]
        )
    header = [
        "method",
        "score",
        *(kind.replace(" ", "\n") for kind in kinds),
        "seconds",
        "failed or\ndeclined",
        "blow-\nups",
    ]
    key = ">: from your runs. °: designed on that kind of task, so not independent evidence."
    return f"{tabulate(lines, header, disable_numparse=True)}\n\n{key}"
