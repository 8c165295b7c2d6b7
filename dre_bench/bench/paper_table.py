"""One table for a paper, with the rows, columns, order and names that its author chooses."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from dre_bench.bench.harness.results import Results, open_results
from dre_bench.bench.reports import formats, latex
from dre_bench.bench.reports.appendix import settings_latex, settings_table
from dre_bench.bench.reports.entries import Block, Entry, Table, row_marks, score_entry, score_note
from dre_bench.bench.reports.statistics import LEAST_TRIALS
from dre_bench.bench.reports.summary import summarize
from dre_bench.common.files import file_stem, write_csv, write_text
from dre_bench.plugins.parameters import split_list
from dre_bench.plugins.registry import unknown
from dre_bench.protocol import InputError

_RUN_FILES = "trials.csv fits.csv failures.csv ranking.csv table.csv table.md table.tex settings.tex"
Choice = str | Sequence[str] | Mapping[str, str]  # "mine=Ours,gan", a list of such, or label -> name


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
    verbose: bool = False,
) -> pd.DataFrame:
    """Write one table of a folder's latest run as .tex, .md or .csv, and return its cells as text.

    The arguments are the flags of the ``table`` command. Marks are worked out among the chosen rows.
    """
    kind = Path(out).suffix.lower() if out is not None else None
    if kind not in (None, ".tex", ".md", ".csv"):
        raise InputError(f"The output must end in .tex, .md or .csv: {out}")
    if label is not None and not re.fullmatch(r"[\w:.-]+", label, re.ASCII):
        raise InputError(f"A LaTeX label takes letters, digits and :._- only, not {label!r}.")
    if out is not None and Path(out).resolve() in (Path(folder, name).resolve() for name in _RUN_FILES.split()):
        raise InputError(f"{out} is one of the run's own files, and will not be overwritten. Choose another --out.")
    results = open_results(Path(folder))
    metrics = {x["name"]: x for x in results.run["metrics"]}
    if metric is not None and metric not in metrics:
        raise unknown("metric", metric, metrics)
    chosen = metrics[metric] if metric else results.run["metrics"][0]

    def titled(name: str | None, usual: str, marks: str = "") -> Entry:
        return Entry(marks, raw=name) if name and latex_names else Entry((name or usual) + marks)

    known_rows = {name: key for key, row in results.rows.items() for name in (row["title"], key)}
    if versus is not None and versus not in known_rows:
        raise unknown("row", versus, results.rows)
    named_rows = _choose(rows, known_rows, "row")
    if settings:
        made = settings_table(results, {key: titled(x, results.rows[key]["title"]) for key, x in named_rows.items()})
    else:
        datasets = results.run["datasets"]
        named_columns = _choose(columns, _column_names(results.run), "column")
        made = _scores(
            results,
            chosen,
            {key: titled(x, results.rows[key]["title"], row_marks(results, key)) for key, x in named_rows.items()},
            {column: titled(x, datasets[column]["label"]) for column, x in named_columns.items()},
            known_rows[versus] if versus else None,
            relative,
        )
    cells = formats.as_frame(made.blocks[0])
    label = label or "tab:" + file_stem(f"{results.run['suite']}-{'settings' if settings else chosen['name']}")
    if out is not None and kind == ".csv":
        write_csv(Path(out), cells)
    elif out is not None:
        as_latex = settings_latex if settings else latex.as_float
        plain_label = label.encode("ascii", "ignore").decode()
        write_text(Path(out), as_latex(made, plain_label) if kind == ".tex" else formats.as_markdown("", [made]))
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
) -> Table:
    if relative and results.floor is None:
        raise InputError("--relative needs the method constant in the run. Add it with --add-method constant.")
    if rival and not metric["better"]:
        raise InputError(f"--versus needs a metric that is better when lower or higher, and {metric['name']} is not.")
    summary = summarize(results, list(rows), [metric], rival).set_index(["method", "column"]).to_dict("index")
    header, body = [Entry("method"), *columns.values()], []
    for label, title in rows.items():
        own = [summary[label, column] for column in columns]
        body.append([title, *(score_entry(results.run, cell, relative=relative) for cell in own)])
        if rival:
            verdicts = [cell["versus"] for cell in own if cell["ok"]]
            body[-1].append(Entry("" if label == rival else "/".join(str(verdicts.count(x)) for x in (1, 0, -1))))
    note = score_note(results, metric, list(rows), [cell for row in body for cell in row], relative=relative)
    if rival:
        name = "the row with no count" if rival in rows else results.rows[rival]["title"]
        header.append(Entry("W/T/L"))
        note += f" W/T/L: columns in which a row is significantly better than, tied with, or worse than {name}."
        note += " With too few trials for a test, all are ties." * (results.run["trials"] < LEAST_TRIALS)
    return Table(metric["title"], note, [Block("", header, body)])


def _column_names(run: Mapping[str, Any]) -> dict[str, int]:
    """A column goes by its label, or by its value of ``across`` where no other has that."""
    names = {dataset["label"]: column for column, dataset in enumerate(run["datasets"])}
    values = [str(dataset["params"].get(run["across"])) for dataset in run["datasets"]]
    if run["across"] and len(set(values)) == len(values):
        names = {**{value: column for column, value in enumerate(values)}, **names}
    return names


def _choose(choice: Choice, known: Mapping[str, Any], what: str) -> dict[Any, str | None]:
    """What was chosen, in order, with any new name. A label may itself hold commas and =, so the longest one counts."""
    if isinstance(choice, Mapping):
        pairs: list[tuple[str, str | None]] = list(choice.items())
    else:
        pairs, text = [], choice if isinstance(choice, str) else ",".join(choice)
        while text := text.lstrip(", "):
            fitting = [x for x in known if text.startswith(x) and text[len(x) :].lstrip()[:1] in ("", ",", "=")]
            label = max(fitting, key=len, default=split_list(text)[0])
            text = text[len(label) :].lstrip()
            rest = split_list(text)[0] if text.startswith("=") else ""
            pairs.append((label, rest[1:].strip() or None))
            text = text[len(rest) :]
    for label, _ in pairs:
        if label not in known:
            raise unknown(what, label, known)
    return {known[label]: name for label, name in pairs} or dict.fromkeys(known.values())
