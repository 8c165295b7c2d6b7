"""The standing as one page, which holds its charting library and so opens offline."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from dre_bench.bench.reports.appendix import citation
from dre_bench.bench.reports.entries import number
from dre_bench.bench.reports.statistics import quiet
from dre_bench.bench.standing.grid import Grid
from dre_bench.bench.standing.scores import Score
from dre_bench.common.pages import templates


def standing_page(grid: Grid, scores: Mapping[str, Score], standing: pd.DataFrame, notes: Sequence[str]) -> str:
    """``scores`` has the ranked rows, best first."""
    kinds = list(dict.fromkeys(task.kind for task in grid.tasks))
    with quiet():
        rows = [_row(label, grid, score, kinds) | standing.loc[label].to_dict() for label, score in scores.items()]
    tasks = [{**task._asdict(), "papers": list(map(citation, task.cites))} for task in grid.tasks]
    points = [{key: row[key] for key in ("label", "is_own", "scores", "times", "designed")} for row in rows]
    page = templates.get_template("bench/standing/page.html.jinja")
    scripts = [get_plotlyjs(), files(__package__).joinpath("page.js").read_text("utf-8")]
    return page.render(rows=rows, kinds=kinds, tasks=tasks, notes=notes, points=points, scripts=scripts)


def _row(label: str, grid: Grid, score: Score, kinds: list[str]) -> dict[str, Any]:
    """``scores``, ``times`` and ``designed`` have an entry for each kind, and a last for all."""
    row = grid.rows[label]
    seconds = np.nanmean(row.seconds, 1)
    times = [*(np.nanmean(seconds[[task.kind == kind for task in grid.tasks]]) for kind in kinds), np.nanmean(seconds)]
    on_tasks = [
        {
            "share": share,
            "error": f"{number(np.nanmean(values))} ({number(np.nanstd(values, ddof=1))})",
            "seconds": np.nan_to_num(time),
            "failed": np.isnan(values).sum(),
        }
        for share, values, time in zip(score.tasks.clip(-1, 1), row.values, seconds, strict=True)
    ]
    return {
        "label": label,
        "is_own": row.is_own,
        "scores": score.kinds.round(4).tolist(),
        "times": np.nan_to_num(times).clip(1e-3).round(4).tolist(),
        "designed": [*(kind in row.designed_on for kind in kinds), bool(row.designed_on)],
        "on_tasks": on_tasks,
    }
