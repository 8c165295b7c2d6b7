"""The standing that opens a run's report: of that run's rows, on that run's tasks."""

from dre_bench.bench.harness.results import Results
from dre_bench.bench.harness.roster import Listing, listings_of
from dre_bench.bench.harness.shipped import SHIPPED_SEED, read_shipped
from dre_bench.bench.reports.output import Lead
from dre_bench.bench.standing.cost_figure import CAPTION, cost_figure
from dre_bench.bench.standing.grid import Contest, Grid, RowTrials
from dre_bench.bench.standing.score_table import score_table
from dre_bench.bench.standing.standing import Standing
from dre_bench.bench.standing.view import View
from dre_bench.protocol import FLOOR, TRUTH


def lead_of(whole: Results, shown: Results) -> Lead | None:
    """Return the standing of the ``shown`` rows, or None if neither the run nor the package has the scale's ends."""
    run = whole.run
    tasks = [task for task in run["datasets"] if "kind" in task]
    if not (run["edition"] and tasks):
        return None
    suite = run["suite"] if len(tasks) == run["task_count"] else f"part of {run['suite']}"
    contest = Contest(suite, run["edition"], run["version"], run["seed"], run["trials"], tasks)
    grid, listings = Grid(contest, [whole.store], run["shipped"], []), listings_of(run)
    rows = {label: grid.row(listing, whole.rows[label]["added"]) for label, listing in listings.items()}
    own_ends = {name: rows[label] for label, name in whole.methods.items() if name in (FLOOR, TRUTH)}
    ends = own_ends if len(own_ends) == 2 else _shipped_ends(contest, whole) | own_ends
    if len(ends) < 2 or any((row.statuses != "ok").any() for row in ends.values()):
        return None
    standing = Standing(contest, rows | ends, tuned=any(listing.budget > 1 for listing in listings.values()))
    labels = [label for label in standing.rows if label in shown.rows and label not in whole.truths]
    view = View(standing, {label: shown.rows[label]["title"] for label in labels})
    summaries = [f"In this run, {summary}" for summary in view.summaries() if len(labels) > 1]
    summaries.append("The command `leaderboard`, given this folder, places its rows among all the built-in methods.")
    return Lead(score_table(view), summaries, labels, lambda: (cost_figure(view), CAPTION))


def _shipped_ends(contest: Contest, results: Results) -> dict[str, RowTrials]:
    """Return the shipped rows of the floor and the truth, for a run that lacks them."""
    shipped = read_shipped(results.run["suite"])
    ends = [Listing(**x) for x in shipped["roster"] if x["title"] in (FLOOR, TRUTH) and contest.seed == SHIPPED_SEED]
    grid = Grid(contest, [results.store], shipped, [*ends, *listings_of(results.run).values()])
    return {listing.title: grid.row(listing, is_own=False) for listing in ends}
