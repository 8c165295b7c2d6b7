"""Writing a run's report files."""

import base64
import json
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from dre_bench.bench.reports.against_truth import against_truth, ratio_in_few_columns
from dre_bench.bench.reports.appendix import references, settings_latex, settings_table
from dre_bench.bench.reports.captions import stamp
from dre_bench.bench.reports.curves import curves
from dre_bench.bench.reports.entries import ReportTable
from dre_bench.bench.reports.formats import as_markdown, as_text
from dre_bench.bench.reports.latex import as_sections, one_line
from dre_bench.bench.reports.machines import machines_note
from dre_bench.bench.reports.overview import critical_difference, trade_off
from dre_bench.bench.reports.style import COLUMN
from dre_bench.bench.reports.summary import summarize
from dre_bench.bench.reports.tables import make_tables
from dre_bench.bench.reports.trends import sweep, trend
from dre_bench.bench.results.results import Results
from dre_bench.common.drawing import render, styled
from dre_bench.common.files import atomic, file_stem, remove_figure, write_csv, write_text
from dre_bench.common.pages import templates

# Pixels for each inch of a figure. On a phone, a column fits the screen, and a wider figure scrolls to stay legible.
_PIXELS = 150
_LEAST_PIXELS = 120
_LEAST_PIXELS_OF_A_COLUMN = 110


class Lead(NamedTuple):
    """The standing that a report opens with, if its suite has one."""

    tables: list[ReportTable]
    summaries: list[str]  # of the user's own rows
    order: list[str]  # labels, best first
    draw_cost: Callable[[], tuple[Figure, str]]


class _Image(NamedTuple):
    content: str  # a PNG file in base 64
    caption: str
    width: int  # in pixels
    least_width: int


def write_report(results: Results, folder: Path, lead: Lead | None = None) -> str:
    """Write every file, and return the headline tables as text."""
    failures = results.scores[results.scores["status"] != "ok"].drop(columns="value")
    write_csv(folder / "trials.csv", results.trials())
    write_csv(folder / "fits.csv", results.with_tasks(_with_choices(results)))
    write_csv(folder / "failures.csv", results.with_tasks(failures))
    provenance = _provenance(results)
    write_text(folder / "provenance.json", provenance + "\n")

    if lead:
        results = results.showing(dict.fromkeys([*lead.order, *results.rows]))
    summary = summarize(results)
    tables = make_tables(results, summary, lead.tables if lead else ())
    settings = settings_table(results)
    titles = summary["method"].map({label: row.title for label, row in results.rows.items()})
    write_csv(folder / "table.csv", results.with_tasks(summary.assign(title=titles)))
    write_text(folder / "table.md", as_markdown(results.run.title, tables))
    write_text(folder / "table.tex", as_sections(tables))
    write_text(folder / "settings.tex", settings_latex(settings))
    write_text(folder / "references.bib", references(results))

    summaries = lead.summaries if lead else []
    distinct_failures = failures.drop_duplicates(["method", "column", "trial", "cause"])
    page = templates.get_template("bench/reports/report.html.jinja").render(
        run=results.run,
        stamp=stamp(results.run),
        warnings=results.warnings,
        summaries=summaries,
        tables=[*tables, settings],
        images=_write_figures(results, summary, lead, folder),
        causes=distinct_failures.value_counts(["method", "status", "cause"]),
        provenance=provenance,
    )
    write_text(folder / "report.html", page.lstrip())
    headlines = as_text([table for table in tables if table.headline])
    return "\n\n".join([headlines, *(textwrap.fill(one_line(text), 100) for text in summaries)])


def _provenance(results: Results) -> str:
    run = results.run
    facts = run.model_dump(include={"version", "suite", "edition", "command", "seed", "trials"})
    facts["devices"] = sorted(set(results.fits["device"]) - {""})
    facts["computed_with"] = results.provenance(computed=True)
    if shipped := results.provenance(computed=False):
        facts["shipped_scores_computed_with"] = shipped
    return json.dumps(facts, indent=2, ensure_ascii=False)


def _with_choices(results: Results) -> pd.DataFrame:
    """Return the fits, with a column for the setting that each tuned one chose."""
    tuned = results.fits["method"].isin([row.label for row in results.run.rows if row.budget > 1])
    if not tuned.any():
        return results.fits
    chosen = results.fits.loc[tuned, "details"].map(lambda text: json.dumps(json.loads(text).get("chosen")))
    return results.fits.assign(chosen=chosen)


def _write_figures(results: Results, summary: pd.DataFrame, lead: Lead | None, folder: Path) -> dict[str, _Image]:
    """Write the figures, remove those that this run has no use for, and return them for the page."""
    images = {}
    with styled():
        for name, drawn in _figures(results, summary, lead).items():
            if drawn is None:
                remove_figure(folder, name)
                continue
            figure, caption = drawn
            content = _save(figure, folder / file_stem(name))
            inches = figure.get_figwidth()
            least_pixels = _LEAST_PIXELS if inches > COLUMN else _LEAST_PIXELS_OF_A_COLUMN
            images[name] = _Image(content, caption, width=int(_PIXELS * inches), least_width=int(least_pixels * inches))
    return images


def _figures(results: Results, summary: pd.DataFrame, lead: Lead | None) -> dict[str, tuple[Figure, str] | None]:
    """Draw each figure, with its caption. None is a figure that this run has no use for."""
    figures: dict[str, tuple[Figure, str] | None] = {}
    for view in results.run.figures:
        if view.kind == "trend":
            figures[view.name] = trend(results, summary, view)
        elif view.kind == "sweep":
            figures[view.name] = sweep(results, summary, view)
        else:
            figures[view.name] = curves(results, view)
    return figures | {
        "accuracy_against_time": _against_time(results, summary, lead),
        "critical_difference": None if lead else critical_difference(results, summary),
        "ratio": ratio_in_few_columns(results),
        "against_truth": against_truth(results),
    }


def _against_time(results: Results, summary: pd.DataFrame, lead: Lead | None) -> tuple[Figure, str] | None:
    """Draw accuracy against time, with a caption that says if the times are from different machines."""
    drawn = lead.draw_cost() if lead else trade_off(results, summary)
    if drawn is None:
        return None
    figure, caption = drawn
    note = machines_note(results, results.rows)
    return figure, f"{caption} {note}".rstrip()


def _save(figure: Figure, stem: Path) -> str:
    """Write a figure as PNG and PDF, and return the PNG in base 64."""
    contents = {kind: render(figure, kind) for kind in ("png", "pdf")}
    for kind, content in contents.items():
        with atomic(stem.with_suffix(f".{kind}")) as stream:
            stream.write(content)
    return base64.b64encode(contents["png"]).decode()
