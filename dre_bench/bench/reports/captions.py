"""The marks beside a row's name, and the sentences under a table of scores."""

from collections.abc import Iterator, Sequence

from dre_bench.bench.harness.description import Run, RunMetric
from dre_bench.bench.reports.entries import Entry
from dre_bench.bench.reports.statistics import LEAST_TRIALS
from dre_bench.bench.results.results import Results
from dre_bench.protocol import FAILED

UNTUNED_MARK = "§"
SHIPPED_MARK = "‡"
REPORTED_MARK = "¶"
REPORTED_NOTE = f"{REPORTED_MARK}: reported by its author, and not computed here."


def stamp(run: Run) -> str:
    """Return the sentence that says what produced an output, or nothing if the run's release did not record it."""
    if run.version is None:
        return ""
    edition = f" edition {run.edition}" if run.edition else ""
    return f"dre_bench {run.version}, {run.name}{edition}, seed {run.seed}."


def row_marks(results: Results) -> dict[str, str]:
    """Return the marks of each row that is shown, by label."""
    is_any_tuned = any(max(row.budget, row.offered or 1) > 1 for row in results.run.rows)
    marks = {}
    for label, row in results.rows.items():
        trials = results.found[label]
        applies = {
            UNTUNED_MARK: is_any_tuned and row.budget == 1,
            SHIPPED_MARK: trials.is_shipped,
            REPORTED_MARK: trials.is_reported,
        }
        marks[label] = "".join(mark for mark in applies if applies[mark])
    return marks


def row_titles(results: Results) -> dict[str, Entry]:
    marks = row_marks(results)
    return {label: Entry(row.title + marks[label], is_own=row.is_own) for label, row in results.rows.items()}


def score_note(results: Results, metric: RunMetric, cells: Sequence[Entry], *, relative: bool = False) -> str:
    """Write a table's caption: the trials, the tuning budget and what the marks mean."""
    sentences = [
        *_on_averages(results, metric, cells, relative=relative),
        _on_tuning(results.run),
        *_on_tests(results, metric),
        *_on_rows(results),
        stamp(results.run),
    ]
    return " ".join(sentences).strip()


def _on_averages(results: Results, metric: RunMetric, cells: Sequence[Entry], *, relative: bool) -> Iterator[str]:
    run = results.run
    trials = f"{run.trials} trials" if run.trials > 1 else "1 trial"
    if relative:
        yield f"{run.summary.title()} of {trials}, divided by {_divisor(results, metric)}."
    elif run.trials == 1:
        yield f"{run.summary.title()} of {trials}."
    else:
        spread = "quartiles" if run.summary == "median" else "sd"
        yield f"{run.summary.title()} ({spread}) of {trials}."
    if relative and any(cell.text.startswith("n/a") and not cell.remark for cell in cells):
        yield f"n/a: constant's {run.summary} is 0, infinite or missing."
    remarks = " ".join(cell.remark for cell in cells)
    if any(word in remarks for word in (*FAILED, "not run")):
        yield "Trials counted in brackets are left out of it."
    if "median" in remarks:
        yield "The median is given where a few trials decide the mean."


def _divisor(results: Results, metric: RunMetric) -> str:
    """Name what a table's relative scores are divided by."""
    divisor = f"constant's {results.run.summary}"
    if results.floor and (results.found[results.floor].outcomes(metric).values < 0).any():
        return f"the absolute value of {divisor}, so that each score keeps its sign"
    return divisor


def _on_tuning(run: Run) -> str:
    budgets = sorted({row.budget for row in run.rows} - {1})
    if not budgets:
        return "No method is tuned beyond what it does itself."
    count = budgets[0] if len(budgets) == 1 else f"{budgets[0]} to {budgets[-1]}"
    return f"Each tuned method tried {count} settings, chosen among by logistic loss on held-out training rows."


def _on_tests(results: Results, metric: RunMetric) -> Iterator[str]:
    run = results.run
    ways = {task.label: run.metric_on(task, metric).better for task in run.tasks}
    if not any(ways.values()):
        return
    higher = [label for label, better in ways.items() if better == "higher"]
    if len(higher) == len(ways):
        yield "Higher is better."
    else:
        yield f"Lower is better, except on {', '.join(higher)}." if higher else "Lower is better."
    is_tested = run.trials >= LEAST_TRIALS
    if results.has_rivals and is_tested:
        yield "Bold: the best, and those up to the first that is significantly worse than it."
    elif results.has_rivals:
        yield "Bold: the best; there are too few trials for a test."
    if results.floor:
        yield "†: not significantly better than constant." if is_tested else "†: no better than constant."
    if is_tested and (results.has_rivals or results.floor):
        yield "Each mark is one paired t-test between two rows, at 5%, uncorrected."


def _on_rows(results: Results) -> Iterator[str]:
    marks = "".join(row_marks(results).values())
    if UNTUNED_MARK in marks:
        yield f"{UNTUNED_MARK}: not tuned, for want of a search space or a budget."
    if SHIPPED_MARK in marks:
        yield f"{SHIPPED_MARK}: scores shipped with dre_bench."
    if REPORTED_MARK in marks:
        yield REPORTED_NOTE
    if results.truths:
        yield "The true ratio is shown for scale, and competes with no method."
    datasets = {task.name for task in results.run.tasks}
    if designed := [row.title for row in results.run.rows if datasets.intersection(row.designed_on)]:
        yield f"Designed on tasks of such a kind, so not independent evidence: {', '.join(designed)}."
    departures = {row.unswept_title: row.departures for row in results.run.rows if row.departures}
    for title, names in departures.items():
        yield f"{title} has other settings than the suite gives its own rows: {', '.join(names)}."
