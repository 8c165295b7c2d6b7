"""The appendix of a paper: what each task of a standing is."""

from typing import Any

import numpy as np
import pandas as pd

from dre_bench.bench.harness.description import Run
from dre_bench.bench.harness.draws import checked_draw
from dre_bench.bench.harness.labels import spelled
from dre_bench.bench.harness.plan import Cell, make_plan
from dre_bench.bench.harness.shipped import SHIPPED_SEED
from dre_bench.bench.reports.appendix import citation
from dre_bench.bench.reports.captions import stamp
from dre_bench.bench.reports.entries import Block, ReportTable, entries, number
from dre_bench.plugins.parameters import as_spec
from dre_bench.plugins.registry import BuiltIn
from dre_bench.protocol import FLOOR, Outcome, RelativeDraw, Sides, Suite, use

COLUMN_SHARES = (0.15, 0.32, 0.078, 0.07, 0.075, 0.21)  # of a page's width
_KL_MARKS = {"exact": "", "estimate": "≈", "lower bound": "≥"}


def task_frame(suite: Suite) -> pd.DataFrame:
    """Draw each task's first trial, and return what it is, how large it is and how it is scored."""
    plan = make_plan(suite, [use(BuiltIn(FLOOR))], list(map(as_spec, suite.datasets)), 1, SHIPPED_SEED, None)
    run = plan.run
    lines = [
        {
            "kind": task.kind,
            "about": task.about,
            **_measured(cell),
            "error": run.error_of(task).name,
            "source": "; ".join(citation(cited, short=True) for cited in task.cites) or "dre_bench",
            "dataset": spelled(task),
        }
        for task, cell in zip(run.tasks, plan.cells, strict=True)
    ]
    frame = pd.DataFrame(lines, pd.Index([task.label for task in run.tasks], name="task"))
    frame.attrs = {"edition": run.edition, "version": run.version, "seed": run.seed}
    return frame


def task_table(run: Run, frame: pd.DataFrame) -> ReportTable:
    rows = []
    for (kind, error), tasks in frame.reset_index().groupby(["kind", "error"], sort=False):
        rows.append(entries(f"{str(kind).capitalize()}: {error}"))
        for line in tasks.to_dict("records"):
            sizes = dict.fromkeys([line["numerator_rows"], line["denominator_rows"]])
            sizes_text = " / ".join(f"{size:,}" for size in sizes)
            kl = _KL_MARKS[line["kl_is"]] + number(line["kl"], digits=3 if line["kl"] >= 10 else 2)
            rows.append(entries(line["task"], line["about"], line["columns"], sizes_text, kl, line["source"]))
    note = (
        "Each heading gives a kind of task and its error. Rows are the training rows of each sample, or of the "
        "numerator / the denominator. KL is the divergence of the numerator from the denominator, in nats: ≈ marks the "
        "true log ratio's mean on one trial's test rows, and ≥ a lower bound. The source is that of the task's design. "
        + stamp(run)
    )
    header = entries("task", "what it is", "columns", "rows", "KL", "source")
    return ReportTable(f"The tasks of {run.name}, edition {run.edition}", note, [Block("", header, rows)])


def _measured(cell: Cell) -> dict[str, Any]:
    draw, train, test, _ = checked_draw(cell.dataset.build(), cell.seeds(0)[0], 0)
    if draw.true_kl is not None:
        kl, kl_is = draw.true_kl, "exact"
    elif isinstance(draw, RelativeDraw) or draw.true_log_ratio is None:
        # The divergence of the posterior from the prior over a few candidates, which is the error of no weighting.
        (error,) = cell.metrics.values()
        no_weighting = Sides(*(np.zeros(len(side)) for side in test))
        kl, kl_is = error.score(Outcome(draw, no_weighting, 0)), "lower bound"
    else:
        kl, kl_is = draw.true_log_ratio.numerator.mean(), "estimate"
    sizes = {f"{side}_rows": len(rows) for side, rows in train._asdict().items()}
    return {"columns": train.numerator.shape[1], **sizes, "kl": float(kl), "kl_is": kl_is}
