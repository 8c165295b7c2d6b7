"""The standing that opens a run's report: of that run's rows, on that run's tasks."""

from dre_bench.bench.harness.results import Results
from dre_bench.bench.harness.roster import listings_of
from dre_bench.bench.reports.output import Lead
from dre_bench.bench.standing.cost_figure import CAPTION, cost_figure
from dre_bench.bench.standing.grid import Contest, Grid
from dre_bench.bench.standing.score_table import score_table
from dre_bench.bench.standing.standing import Standing
from dre_bench.bench.standing.view import View
from dre_bench.protocol import FLOOR, TRUTH


def lead_of(whole: Results, shown: Results) -> Lead | None:
    """Return the standing of the ``shown`` rows, or None if the run lacks the tasks or the two ends of the scale."""
    run = whole.run
    tasks = [task for task in run["datasets"] if "kind" in task]
    if not (run["edition"] and tasks and whole.floor and whole.truths):
        return None
    suite = run["suite"] if len(tasks) == run["task_count"] else f"part of {run['suite']}"
    contest = Contest(suite, run["edition"], run["version"], run["seed"], run["trials"], tasks)
    grid, listings = Grid(contest, [whole.store], run["shipped"], []), listings_of(run)
    rows = {label: grid.row(listing, whole.rows[label]["added"]) for label, listing in listings.items()}
    rows |= {FLOOR: rows[whole.floor], TRUTH: rows[whole.truths[0]]}
    if rows[FLOOR].count("ok") + rows[TRUTH].count("ok") < 2 * rows[FLOOR].statuses.size:
        return None
    standing = Standing(contest, rows, tuned=any(listing.budget > 1 for listing in listings.values()))
    view = View(
        standing, {x: shown.rows[x]["title"] for x in standing.rows if x in shown.rows and x not in whole.truths}
    )
    return Lead(score_table(view), view.summaries(), list(view.names), lambda: (cost_figure(view), CAPTION))
