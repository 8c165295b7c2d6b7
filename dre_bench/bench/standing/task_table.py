"""The appendix of a paper: what each task of a standing is."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dre_bench import __version__
from dre_bench.bench.harness.draws import checked_draw
from dre_bench.bench.harness.plan import Cell, make_plan
from dre_bench.bench.reports.appendix import citation
from dre_bench.bench.reports.entries import Block, ReportTable, entries, number, stamp
from dre_bench.plugins.parameters import as_spec, with_settings
from dre_bench.plugins.registry import BuiltIn
from dre_bench.protocol import FLOOR, Outcome, RelativeDraw, Sides, Suite, use

COLUMN_SHARES = (0.15, 0.32, 0.078, 0.07, 0.075, 0.21)  # of a page's width
_KL_MARKS = {"exact": "", "estimate": "≈", "lower bound": "≥"}


def task_frame(suite: Suite) -> pd.DataFrame:
    """Draw each task's first trial, and return what it is, how large it is and how it is scored."""
    plan = make_plan(suite, [use(BuiltIn(FLOOR))], list(map(as_spec, suite.datasets)), 1, 0, None)
    tasks = plan.description["datasets"]
    lines = [
        {"kind": task["kind"], "about": task["about"], **_measured(cell), "error": task["error"]["name"]}
        | {"source": source(task), "dataset": spelled(task)}
        for task, cell in zip(tasks, plan.cells, strict=True)
    ]
    frame = pd.DataFrame(lines, pd.Index([task["label"] for task in tasks], name="task"))
    frame.attrs = {"edition": suite.edition, "version": __version__, "seed": 0}
    return frame


def task_table(suite: Suite, frame: pd.DataFrame) -> ReportTable:
    rows = []
    for (kind, error), tasks in frame.reset_index().groupby(["kind", "error"], sort=False):
        rows.append(entries(f"{str(kind).capitalize()}: {error}"))
        for task in tasks.to_dict("records"):
            sizes = " / ".join(f"{x:,}" for x in dict.fromkeys([task["numerator_rows"], task["denominator_rows"]]))
            kl = _KL_MARKS[task["kl_is"]] + number(task["kl"], 2 + (task["kl"] >= 10))
            rows.append(entries(task["task"], task["about"], task["columns"], sizes, kl, task["source"]))
    note = (
        "Each heading gives a kind of task and its error. Rows are the training rows of each sample, or of the "
        "numerator / the denominator. KL is the divergence of the numerator from the denominator, in nats: ≈ marks the "
        "true log ratio's mean on one trial's test rows, and ≥ a lower bound. The source is that of the task's design. "
        + stamp(suite.name, suite.edition, 0)
    )
    header = entries("task", "what it is", "columns", "rows", "KL", "source")
    return ReportTable(f"The tasks of {suite.name}, edition {suite.edition}", note, [Block("", header, rows)])


def source(task: Mapping[str, Any]) -> str:
    return "; ".join(citation(key, short=True) for key in task["cites"]) or "dre_bench"


def spelled(task: Mapping[str, Any]) -> str:
    """Return a task's dataset as ``--dataset`` takes it."""
    return with_settings(task["name"], {name: task["params"][name] for name in task["keyed"]})


def _measured(cell: Cell) -> dict[str, Any]:
    draw, train, test, _ = checked_draw(cell.dataset.build(), cell.seeds(0)[0], 0)
    if draw.true_kl is not None:
        kl, kl_is = draw.true_kl, "exact"
    elif isinstance(draw, RelativeDraw) or draw.true_log_ratio is None:
        # The divergence of the posterior from the prior over a few candidates, which is the error of no weighting.
        (error,) = cell.metrics.values()
        kl, kl_is = error.score(Outcome(draw, Sides(*(np.zeros(len(side)) for side in test)), 0)), "lower bound"
    else:
        kl, kl_is = draw.true_log_ratio.numerator.mean(), "estimate"
    sizes = {f"{side}_rows": len(rows) for side, rows in train._asdict().items()}
    return {"columns": train.numerator.shape[1], **sizes, "kl": float(kl), "kl_is": kl_is}
