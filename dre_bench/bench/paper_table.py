"""One table for a paper, with the rows, columns, order and names that its author chooses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dre_bench.bench.harness.description import Run, RunMetric
from dre_bench.bench.harness.labels import kind_and_error
from dre_bench.bench.reports import comparison, formats, latex
from dre_bench.bench.reports.appendix import settings_latex, settings_table
from dre_bench.bench.reports.captions import row_marks, score_note
from dre_bench.bench.reports.destination import checked_output
from dre_bench.bench.reports.entries import Block, Entry, ReportTable, entries, score_entry
from dre_bench.bench.reports.statistics import LEAST_TRIALS
from dre_bench.bench.reports.summary import summarize
from dre_bench.bench.results.loading import load_latest
from dre_bench.bench.results.names import Choice, choose_columns, choose_rows
from dre_bench.bench.results.results import Results
from dre_bench.common.files import file_stem, write_csv, write_text
from dre_bench.plugins.registry import unknown
from dre_bench.protocol import FLOOR, Array, InputError


def table(
    folder: str | Path,
    *,
    out: str | Path | None = None,
    metric: str | None = None,
    rows: Choice = (),
    columns: Choice = (),
    versus: str | None = None,
    relative: bool = False,
    settings: bool = False,
    latex_names: bool = False,
    label: str | None = None,
    digits: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Write one table of a folder's latest run, ready for a paper.

    Parameters
    ----------
    folder : path
        The run's folder, or an exported file.
    out : path, optional
        A ``.tex``, ``.md`` or ``.csv`` file to write.
    metric : str, optional
        The metric's name. The default is the suite's first.
    rows, columns : str, list or dict, optional
        The methods and the datasets to show, in order, with any new names: ``"mine=Ours,gan"``. Bold marks the best
        among the chosen rows. A row of an earlier run in the folder can be named too, and on ``core`` a shipped one.
    versus : str, optional
        A row to count each other's wins, ties and losses against.
    relative : bool
        Divide each score by the absolute value of ``constant``'s, which keeps the signs and the order.
    settings : bool
        Show the rows' settings and search spaces instead of their scores.
    latex_names : bool
        Take the new names as LaTeX, and do not escape them.
    label : str, optional
        The LaTeX label. The default is ``tab:<suite>-<metric>``.
    digits : int, optional
        Significant digits. The default is 3.
    verbose : bool
        Print the table.

    Returns
    -------
    pandas.DataFrame
        The cells as text, with a line for each method.
    """
    path = checked_output(out, (".tex", ".md", ".csv"), [Path(folder)])
    if label is not None and not re.fullmatch(r"[\w:.-]+", label, re.ASCII):
        raise InputError(f"A LaTeX label takes letters, digits and :._- only, not {label!r}.")
    if digits is not None and digits not in range(1, 16):
        raise InputError(f"The number of digits must be from 1 to 15, not {digits}.")
    whole = load_latest(Path(folder))
    run = whole.run
    shown_metric = _metric_named(run, metric)
    chosen = choose_rows(whole, rows, versus)
    results = whole.showing(dict.fromkeys(chosen.names))
    whole.showing(dict.fromkeys([*chosen.names, *filter(None, [chosen.rival])])).warn()

    def titled(name: str | None, usual: str, marks: str = "") -> Entry:
        return Entry(marks, raw=name) if name and latex_names else Entry((name or usual) + marks)

    marks = dict.fromkeys(results.rows, "") if settings else row_marks(results)
    titles = {key: titled(name, results.rows[key].title, marks[key]) for key, name in chosen.names.items()}
    headings = {x: titled(name, run.tasks[x].label) for x, name in choose_columns(run, columns).items()}
    if settings:
        made = settings_table(results, titles)
    else:
        made = _scores(results, shown_metric, titles, headings, relative=relative, digits=digits)
        if chosen.rival:
            made = _with_records(made, results, shown_metric, list(headings), chosen.rival)
    cells = formats.as_frame(made.blocks[0])
    if not settings and shown_metric.is_each_tasks_own and run.has_kinds:
        made = _by_task(made, [kind_and_error(run.tasks[column]) for column in headings])
    if path is not None:
        usual_label = "tab:" + file_stem(f"{run.suite}-{'settings' if settings else shown_metric.name}")
        _write(path, made, cells, label or usual_label, is_settings=settings)
    if verbose:
        print(formats.as_text([made]))
    return cells


def _metric_named(run: Run, name: str | None) -> RunMetric:
    metrics = {metric.name: metric for metric in run.metrics}
    if name is not None and name not in metrics:
        raise unknown("metric", name, metrics)
    return metrics[name] if name else run.metrics[0]


def _write(path: Path, made: ReportTable, cells: pd.DataFrame, label: str, *, is_settings: bool) -> None:
    match path.suffix.lower():
        case ".csv":
            write_csv(path, cells)
        case ".md":
            write_text(path, formats.as_markdown("", [made]))
        case _:
            as_latex = settings_latex if is_settings else latex.as_floats
            write_text(path, as_latex(made, label.encode("ascii", "ignore").decode()))


def _scores(
    results: Results,
    metric: RunMetric,
    rows: Mapping[str, Entry],
    columns: Mapping[int, Entry],
    *,
    relative: bool,
    digits: int | None,
) -> ReportTable:
    if relative and results.floor is None:
        if (floor := results.end(FLOOR)) is None:
            raise InputError("--relative needs the method constant in the run. Add it with --add-method constant.")
        results = replace(results, floor=floor.row.label)
    summary = summarize(results, [metric]).set_index(["method", "column"]).to_dict("index")
    body = []
    for label, title in rows.items():
        lines = [summary[label, column] for column in columns]
        body.append([title, *(score_entry(results.run, line, relative=relative, digits=digits) for line in lines)])
    note = score_note(results, metric, [cell for row in body for cell in row], relative=relative)
    return ReportTable(metric.title, note, [Block("", [Entry("method"), *columns.values()], body)])


def _with_records(
    made: ReportTable, results: Results, metric: RunMetric, columns: list[int], rival: str
) -> ReportTable:
    """Add a column of each row's wins, ties and losses against the rival, on these tasks."""
    run = results.run
    metrics = [run.metric_on(run.tasks[column], metric) for column in columns]
    if not all(own.better for own in metrics):
        raise InputError(f"--versus needs a metric that is better when lower or higher, and {metric.name} is not.")
    end = results.end(FLOOR)
    floor = end.outcomes(metric).on(columns) if end else None
    signs = comparison.signs_of(metrics)

    def counted(label: str) -> Array:
        return comparison.as_counted(results.found[label].outcomes(metric).on(columns), floor, signs)

    errors = np.stack(list(map(counted, results.rows)))
    verdicts = comparison.verdicts(errors, counted(rival), floor.values if floor else None, run.summary)
    (block,) = made.blocks
    body = []
    for label, row, own in zip(results.rows, block.rows, verdicts, strict=True):
        record = "" if label == rival else "/".join(map(str, comparison.record(own)))
        body.append([*row, Entry(record)])
    name = "the one with no count" if rival in results.rows else results.found[rival].row.title
    sentences = [
        made.note,
        f"W/T/L: the datasets on which a method is significantly better than {name}, not clearly different, or worse.",
    ]
    compared = [results.found[label].outcomes(metric).on(columns) for label in (*results.rows, rival)]
    if floor and any(outcomes.tally("declined") for outcomes in compared):
        sentences.append("There a declined trial counts as constant's.")
    if any(outcomes.tally("diverged") for outcomes in compared):
        sentences.append("There a diverged trial makes a method the worst on its dataset.")
    if np.isnan(verdicts).any():
        sentences.append("A dataset on which the two have no scored trial in common is not counted.")
    if run.trials < LEAST_TRIALS:
        sentences.append("With too few trials for a test, none is clearly different.")
    return ReportTable(made.title, " ".join(sentences), [Block("", [*block.header, Entry("W/T/L")], body)])


def _by_task(made: ReportTable, headings: Sequence[str]) -> ReportTable:
    """Turn a table so that its many tasks run down the page, under headings that name their errors."""
    (block,) = made.blocks
    header, *lines = map(list, zip(block.header, *block.rows, strict=True))
    rows = []
    last = ""
    for line, heading in zip(lines, [*headings, "Over these tasks"], strict=False):  # the last is for W/T/L
        if heading and heading != last:
            rows.append(entries(heading))
        rows.append(line)
        last = heading
    return ReportTable("Error on each task", made.note, [Block("", [Entry("task"), *header[1:]], rows)])
