"""The standing that opens a run's report: of that run's rows, on that run's tasks."""

from dre_bench.bench.reports.output import Lead
from dre_bench.bench.results.results import Results
from dre_bench.bench.standing.cost_figure import CAPTION, cost_figure
from dre_bench.bench.standing.scale import NoScaleError
from dre_bench.bench.standing.score_table import score_tables, task_score_table
from dre_bench.bench.standing.standing import Standing
from dre_bench.bench.standing.view import View

_MOST_BY_TASK = 4  # rows, to fit a page


def lead_of(results: Results) -> Lead | None:
    """Return the standing of the rows that are shown, if the tasks have kinds and the scale has its ends."""
    if not results.run.has_kinds:
        return None
    try:
        standing = Standing(results, tuned=any(row.budget > 1 for row in results.run.rows))
    except NoScaleError:
        return None
    view = View(standing, standing.order)
    tables = score_tables(view)
    own = [label for label in view.shown if view.row(label).is_own or not results.has_rivals]
    if own:
        tables.append(task_score_table(view, own[:_MOST_BY_TASK]))
    summaries = [f"In this run, {summary}" for summary in view.summaries() if results.has_rivals]
    if results.run.edition:
        summaries.append("The command leaderboard, given this folder, places its rows among all the built-in methods.")
    return Lead(tables, summaries, view.shown, lambda: (cost_figure(view), CAPTION))
