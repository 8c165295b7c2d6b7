"""What a report's tables say."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from dre_bench.bench.harness.description import RunMetric
from dre_bench.bench.harness.labels import facets
from dre_bench.bench.reports.captions import row_titles, score_note
from dre_bench.bench.reports.entries import Block, Entry, ReportTable, entries, number, score_entry, seconds_text
from dre_bench.bench.reports.summary import complete_datasets
from dre_bench.bench.results.results import Results
from dre_bench.protocol import FAILED

_MOST_COLUMNS = 5  # what fits across a page
_FIT_NOTE = "One thread or one GPU. For neural methods this is a stack's time per trial: throughput, not latency."


def make_tables(results: Results, summary: pd.DataFrame, standing: Sequence[ReportTable] = ()) -> list[ReportTable]:
    """Return a report's tables. Those of a ``standing`` come first, and are then the only ordering of the methods."""
    by_metric = {metric.name: summary[summary["metric"] == metric.name] for metric in results.run.metrics}
    first, *others = results.run.metrics
    main = by_metric[first.name]
    tables = [*standing, _scores(results, first, main, headline=not standing), _published(results, main)]
    if not standing:
        tables.append(_ranks(results, summary))
    if results.floor and first.better == "lower" and (main["mean"] >= 0).any():
        tables.append(_scores(results, first, main, relative=True))
    tables += [_scores(results, metric, by_metric[metric.name]) for metric in others]
    if results.has_rivals:
        tables.append(_gaps(results, first, main))
    tables.append(_cost(results, "seconds", "Seconds per fit", _FIT_NOTE))
    tables.append(_cost(results, "predict_seconds", "Seconds to predict", "On the test rows of both samples."))
    tables.append(_failures(results))
    return [table for table in tables if any(block.rows for block in table.blocks)]


def _blocks(
    results: Results, frame: pd.DataFrame, entry: Callable[[Mapping[Any, Any]], Entry], *, names_errors: bool
) -> list[Block]:
    """Lay out one entry for each cell, with methods down and datasets across."""
    cells = {(line["method"], line["column"]): entry(line) for line in frame.to_dict("records")}
    present = set(frame["method"])
    titles = {label: title for label, title in row_titles(results).items() if label in present}
    blocks = []
    for heading, columns in facets(results.run.tasks, results.run.across, names_errors=names_errors).items():
        positions = list(columns)
        for start in range(0, len(positions), _MOST_COLUMNS):
            piece = positions[start : start + _MOST_COLUMNS]
            header = entries("method", *(columns[column] for column in piece))
            rows = [[title, *(cells.get((label, x), Entry("")) for x in piece)] for label, title in titles.items()]
            blocks.append(Block(heading, header, rows))
    return blocks


def _scores(
    results: Results, metric: RunMetric, frame: pd.DataFrame, *, headline: bool = False, relative: bool = False
) -> ReportTable:
    def entry(line: Mapping[Any, Any]) -> Entry:
        return score_entry(results.run, line, relative=relative)

    blocks = _blocks(results, frame, entry, names_errors=metric.is_each_tasks_own)
    cells = [cell for block in blocks for row in block.rows for cell in row]
    title = f"{metric.title}, relative to constant's" if relative else metric.title
    return ReportTable(title, score_note(results, metric, cells, relative=relative), blocks, headline=headline)


def _gaps(results: Results, metric: RunMetric, frame: pd.DataFrame) -> ReportTable:
    def entry(line: Mapping[Any, Any]) -> Entry:
        if line["gap_low"] == line["gap_high"] == 0:
            return Entry("0")
        return Entry(f"{number(line['gap_low'])} to {number(line['gap_high'])}")

    note = f"95% intervals for the {results.run.summary} of the paired differences, each on its own."
    blocks = _blocks(results, frame.dropna(subset="gap_low"), entry, names_errors=metric.is_each_tasks_own)
    return ReportTable(f"{metric.title}, less the best method's", note, blocks)


def _published(results: Results, frame: pd.DataFrame) -> ReportTable:
    ours = frame.set_index(["method", "column"]).to_dict("index")
    titles = row_titles(results)
    rows = []
    for row in results.run.rows:
        for column, task in enumerate(results.run.tasks):
            cell = row.cells.get(task.id)
            line = ours[row.label, column]
            if cell and cell.published and line["ok"]:
                rows.append([titles[row.label], Entry(task.label), *_beside_published(line, *cell.published)])
    header = entries("method", "dataset", "ours", "published", "ours / published")
    note = "Mean ± standard error, for the cells that have the published settings."
    if results.run.trials < 10:
        note += " With so few trials, expect large differences."
    return ReportTable("Beside the published values", note, [Block("", header, rows)], headline=True)


def _beside_published(line: Mapping[Any, Any], mean: float, sd: float, count: int) -> list[Entry]:
    failed = sum(line[status] for status in FAILED)
    own = f"{number(line['mean'], 4)} ± {number(line['sd'] / line['ok'] ** 0.5, 2)}"
    published = f"{mean:g} ± {number(sd / count**0.5, 2)}"
    return [Entry(own, remark=f"{failed} failed" if failed else ""), *entries(published, f"{line['mean'] / mean:.2f}")]


def _ranks(results: Results, summary: pd.DataFrame) -> ReportTable:
    names = [metric.name for metric in results.run.metrics if metric.better][:_MOST_COLUMNS]
    complete = {name: complete_datasets(summary, name) for name in names}
    ranks = pd.DataFrame({name: own.groupby("method", sort=False)["rank"].mean() for name, own in complete.items()})
    titles = row_titles(results)
    rows = []
    if names and len(ranks) > 1:
        for label, own in ranks.dropna(how="all").sort_values(names[0]).iterrows():
            rows.append([titles[str(label)], *entries(*(f"{rank:.2f}" for rank in own))])
    count = max((own["column"].nunique() for own in complete.values()), default=0)
    total = len(results.run.tasks)
    scope = "all datasets and trials" if count == total else f"the {count} of {total} datasets that every row has run"
    note = f"Over {scope}. 1 is best, and a failed trial ranks last."
    block = Block("", entries("method", *names), rows)
    return ReportTable("Mean rank", note, [block], headline=results.run.across is None)


def _cost(results: Results, name: str, title: str, note: str) -> ReportTable:
    seconds = results.fits.groupby(["method", "column"])[name].mean().dropna().reset_index()
    if any(results.found[label].is_shipped for label in results.rows):
        note += " A shipped row's time, where it has one, is of another machine."
    if results.run.merged:
        note += " These runs were merged, so the times may be of different machines."
    blocks = _blocks(results, seconds, lambda line: Entry(seconds_text(line[name])), names_errors=False)
    return ReportTable(title, note, blocks)


def _failures(results: Results) -> ReportTable:
    failed = results.scores[results.scores["status"] != "ok"].drop_duplicates(["method", "column", "trial", "cause"])
    causes = failed.groupby(["method", "status"], sort=False)["cause"].agg(["size", "first"]).reset_index()
    block = Block("", entries("method", "status", "trials", "first cause"), [entries(*x) for x in causes.to_numpy()])
    note = "Every cause is in failures.csv. The next run tries errors and time-outs again."
    return ReportTable("Failures", note, [block], headline=True)
