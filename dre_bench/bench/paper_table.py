"""One table for a paper, with the rows, columns, order and names that its author chooses."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from dre_bench.bench.harness.labels import kind_and_error
from dre_bench.bench.harness.results import Results, open_results
from dre_bench.bench.reports import formats, latex
from dre_bench.bench.reports.appendix import settings_latex, settings_table
from dre_bench.bench.reports.choice import Choice, checked_output, chosen, column_names, row_names
from dre_bench.bench.reports.entries import Block, Entry, ReportTable, entries, row_marks, score_entry, score_note
from dre_bench.bench.reports.statistics import LEAST_TRIALS
from dre_bench.bench.reports.summary import summarize
from dre_bench.common.files import file_stem, write_csv, write_text
from dre_bench.plugins.registry import unknown
from dre_bench.protocol import TASK_ERROR, InputError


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
        The run's folder.
    out : path, optional
        A ``.tex``, ``.md`` or ``.csv`` file to write.
    metric : str, optional
        The metric's name. The default is the suite's first.
    rows, columns : str, list or dict, optional
        The methods and the datasets to show, in order, with any new names: ``"mine=Ours,gan"``. Bold marks the best
        among the chosen rows.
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
    results = open_results(Path(folder))
    metrics = {x["name"]: x for x in results.run["metrics"]}
    if metric is not None and metric not in metrics:
        raise unknown("metric", metric, metrics)
    shown = metrics[metric] if metric else results.run["metrics"][0]

    def titled(name: str | None, usual: str, marks: str = "") -> Entry:
        return Entry(marks, raw=name) if name and latex_names else Entry((name or usual) + marks)

    known_rows = row_names(results)
    if versus is not None and versus not in known_rows:
        raise unknown("row", versus, results.rows)
    named_rows = chosen(rows, known_rows, "row")
    if settings:
        made = settings_table(results, {key: titled(x, results.rows[key]["title"]) for key, x in named_rows.items()})
    else:
        datasets = results.run["datasets"]
        named_columns = chosen(columns, column_names(results.run), "column")
        made = _scores(
            results,
            shown,
            {key: titled(x, results.rows[key]["title"], row_marks(results, key)) for key, x in named_rows.items()},
            {column: titled(x, datasets[column]["label"]) for column, x in named_columns.items()},
            known_rows[versus] if versus else None,
            relative,
            digits,
        )
    cells = formats.as_frame(made.blocks[0])
    if not settings and shown["name"] == TASK_ERROR and results.run["edition"]:
        made = _by_task(made, [kind_and_error(datasets[column]) for column in named_columns])
    label = label or "tab:" + file_stem(f"{results.run['suite']}-{'settings' if settings else shown['name']}")
    if path is not None and path.suffix.lower() == ".csv":
        write_csv(path, cells)
    elif path is not None and path.suffix.lower() == ".md":
        write_text(path, formats.as_markdown("", [made]))
    elif path is not None:
        write_text(
            path, (settings_latex if settings else latex.as_floats)(made, label.encode("ascii", "ignore").decode())
        )
    if verbose:
        print(formats.as_text([made]))
    return cells


def _scores(
    results: Results,
    metric: Mapping[str, Any],
    rows: Mapping[str, Entry],
    columns: Mapping[int, Entry],
    rival: str | None,
    relative: bool,
    digits: int | None,
) -> ReportTable:
    if relative and results.floor is None:
        raise InputError("--relative needs the method constant in the run. Add it with --add-method constant.")
    if rival and not metric["better"]:
        raise InputError(f"--versus needs a metric that is better when lower or higher, and {metric['name']} is not.")
    summary = summarize(results, list(rows), [metric], rival).set_index(["method", "column"]).to_dict("index")
    header, body = [Entry("method"), *columns.values()], []
    for label, title in rows.items():
        own = [summary[label, column] for column in columns]
        body.append([title, *(score_entry(results.run, cell, relative=relative, digits=digits) for cell in own)])
        if rival:
            verdicts = [cell["versus"] for cell in own if cell["ok"]]
            body[-1].append(Entry("" if label == rival else "/".join(str(verdicts.count(x)) for x in (1, 0, -1))))
    note = score_note(results, metric, list(rows), [cell for row in body for cell in row], relative=relative)
    if rival:
        name = "the one with no count" if rival in rows else results.rows[rival]["title"]
        header.append(Entry("W/T/L"))
        note += f" W/T/L: the datasets on which a method is significantly better than, tied with, or worse than {name}."
        note += " With too few trials for a test, all are ties." * (results.run["trials"] < LEAST_TRIALS)
    return ReportTable(metric["title"], note, [Block("", header, body)])


def _by_task(table: ReportTable, headings: Sequence[str]) -> ReportTable:
    """Turn a table so that its many tasks run down the page, under headings that name their errors."""
    (block,) = table.blocks
    header, *lines = map(list, zip(block.header, *block.rows, strict=True))
    rows, last = [], ""
    for line, heading in zip(lines, [*headings, "Over these tasks"], strict=False):  # the last is for W/T/L
        rows += [entries(heading)] * (heading not in (last, "")) + [line]
        last = heading
    return ReportTable("Error on each task", table.note, [Block("", [Entry("task"), *header[1:]], rows)])
