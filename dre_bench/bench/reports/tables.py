"""What a report's tables say."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd

from dre_bench.bench.harness.labels import facets
from dre_bench.bench.harness.results import Results
from dre_bench.bench.reports.entries import (
    Block,
    Entry,
    ReportTable,
    entries,
    number,
    row_title,
    score_entry,
    score_note,
    seconds_text,
)
from dre_bench.bench.reports.summary import complete_datasets
from dre_bench.protocol import FAILED

_MOST_COLUMNS = 5  # what fits across a page
_FIT_NOTE = "One thread or one GPU. For neural methods this is a stack's time per trial: throughput, not latency."


def make_tables(results: Results, summary: pd.DataFrame, standing: ReportTable | None = None) -> list[ReportTable]:
    """Return a report's tables. A ``standing`` comes first, and is then the only ordering of the methods."""
    run = results.run
    by_metric = {metric["name"]: summary[summary["metric"] == metric["name"]] for metric in run["metrics"]}
    first, *others = run["metrics"]
    headline = by_metric[first["name"]]
    is_error = results.floor is not None and first["better"] == "lower" and (headline["mean"] >= 0).any()
    tables = [
        *([standing] if standing else []),
        _scores(results, first, headline, headline=standing is None),
        _published(results, headline),
        *([] if standing else [_ranks(results, summary)]),
        *([_scores(results, first, headline, relative=True)] if is_error else []),
        *(_scores(results, metric, by_metric[metric["name"]]) for metric in others),
        _gaps(results, first, headline),
        _cost(results, "seconds", "Seconds per fit", _FIT_NOTE),
        _cost(results, "predict_seconds", "Seconds to predict", "On the test rows of both samples."),
        _failures(results),
    ]
    return [table for table in tables if any(block.rows for block in table.blocks)]


def _blocks(results: Results, frame: pd.DataFrame, entry: Callable[[Mapping[Any, Any]], Entry]) -> list[Block]:
    """Lay out one entry for each cell, with methods down and datasets across."""
    cells = {(row["method"], row["column"]): entry(row) for row in frame.to_dict("records")}
    present = set(frame["method"])
    titles = {label: row_title(results, label) for label in results.methods if label in present}

    def pieces() -> Iterator[tuple[str, dict[int, str]]]:
        for heading, columns in facets(results.run).items():
            for start in range(0, len(columns), _MOST_COLUMNS):
                yield heading, dict(list(columns.items())[start : start + _MOST_COLUMNS])

    def row(label: str, columns: Mapping[int, str]) -> list[Entry]:
        return [titles[label], *(cells.get((label, column), Entry("")) for column in columns)]

    return [
        Block(heading, entries("method", *columns.values()), [row(label, columns) for label in titles])
        for heading, columns in pieces()
    ]


def _scores(
    results: Results, metric: Mapping[str, Any], frame: pd.DataFrame, *, headline: bool = False, relative: bool = False
) -> ReportTable:
    blocks = _blocks(results, frame, lambda row: score_entry(results.run, row, relative=relative))
    cells = [cell for block in blocks for row in block.rows for cell in row]
    note = score_note(results, metric, list(results.methods), cells, relative=relative)
    return ReportTable(metric["title"] + ", relative to constant's" * relative, note, blocks, headline)


def _gaps(results: Results, metric: Mapping[str, Any], frame: pd.DataFrame) -> ReportTable:
    def entry(row: Mapping[Any, Any]) -> Entry:
        low, high = row["gap_low"], row["gap_high"]
        return Entry("0" if low == high == 0 else f"{number(low)} to {number(high)}")

    note = f"95% intervals for the {results.run['summary']} of the paired differences, each on its own."
    blocks = _blocks(results, frame.dropna(subset="gap_low"), entry)
    return ReportTable(f"{metric['title']}, less the best method's", note, blocks)


def _published(results: Results, frame: pd.DataFrame) -> ReportTable:
    ours = frame.set_index(["method", "column"]).to_dict("index")
    order = {label: position for position, label in enumerate(results.methods)}
    rows = []
    for cell in sorted((cell for cell in results.run["cells"] if cell["published"]), key=lambda x: order[x["label"]]):
        mean, sd, count = cell["published"]
        if (row := ours[cell["label"], cell["column"]])["ok"]:
            failed = sum(row[status] for status in FAILED)
            own = f"{number(row['mean'], 4)} ± {number(row['sd'] / row['ok'] ** 0.5, 2)}"
            published = f"{mean:g} ± {number(sd / count**0.5, 2)}"
            rows.append(
                [
                    row_title(results, cell["label"]),
                    Entry(results.run["datasets"][cell["column"]]["label"]),
                    Entry(own, remark=f"{failed} failed" if failed else ""),
                    *entries(published, f"{row['mean'] / mean:.2f}"),
                ]
            )
    header = entries("method", "dataset", "ours", "published", "ours / published")
    note = "Mean ± standard error, for the cells that have the published settings."
    note += " With so few trials, expect large differences." * (results.run["trials"] < 10)
    return ReportTable("Beside the published values", note, [Block("", header, rows)], headline=True)


def _ranks(results: Results, summary: pd.DataFrame) -> ReportTable:
    names = [metric["name"] for metric in results.run["metrics"] if metric["better"]][:_MOST_COLUMNS]
    complete = {name: complete_datasets(summary, name) for name in names}
    ranks = pd.DataFrame({name: own.groupby("method", sort=False)["rank"].mean() for name, own in complete.items()})
    rows = []
    if names and len(ranks) > 1:
        for label, own in ranks.dropna(how="all").sort_values(names[0]).iterrows():
            rows.append([row_title(results, str(label)), *entries(*(f"{rank:.2f}" for rank in own))])
    count, total = max((own["column"].nunique() for own in complete.values()), default=0), len(results.run["datasets"])
    scope = "all datasets and trials" if count == total else f"the {count} of {total} datasets that every row has run"
    note = f"Over {scope}. 1 is best, and a failed trial ranks last."
    block = Block("", entries("method", *names), rows)
    return ReportTable("Mean rank", note, [block], headline=results.run["across"] is None)


def _cost(results: Results, name: str, title: str, note: str) -> ReportTable:
    seconds = results.fits.groupby(["method", "column"])[name].mean().dropna().reset_index()
    note += " A shipped row's time, where it has one, is of another machine." * bool(results.shipped)
    note += " These runs were merged, so the times may be of different machines." * ("merged" in results.run)
    return ReportTable(title, note, _blocks(results, seconds, lambda row: Entry(seconds_text(row[name]))))


def _failures(results: Results) -> ReportTable:
    failed = results.scores[results.scores["status"] != "ok"].drop_duplicates(["method", "column", "trial", "cause"])
    causes = failed.groupby(["method", "status"], sort=False)["cause"].agg(["size", "first"]).reset_index()
    rows = [entries(*row) for row in causes.itertuples(index=False)]
    note = "Every cause is in failures.csv. The next run tries errors and time-outs again."
    return ReportTable("Failures", note, [Block("", entries("method", "status", "trials", "first cause"), rows)], True)
