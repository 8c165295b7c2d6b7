"""Writing a run's report files."""

import base64
import json
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from dre_bench.bench.harness.results import Results
from dre_bench.bench.reports.against_truth import against_truth, ratio_in_few_columns
from dre_bench.bench.reports.appendix import references, settings_latex, settings_table
from dre_bench.bench.reports.curves import curves
from dre_bench.bench.reports.entries import ReportTable, run_stamp
from dre_bench.bench.reports.formats import as_markdown, as_text
from dre_bench.bench.reports.latex import as_sections, one_line
from dre_bench.bench.reports.overview import critical_difference, trade_off
from dre_bench.bench.reports.summary import summarize
from dre_bench.bench.reports.tables import make_tables
from dre_bench.bench.reports.trends import sweep, trend
from dre_bench.common.drawing import render, styled
from dre_bench.common.files import atomic, file_stem, remove_figure, write_csv, write_text
from dre_bench.common.pages import templates


class Lead(NamedTuple):
    """The standing that a report opens with, if its suite has one."""

    table: ReportTable
    summaries: list[str]  # of the user's own rows
    order: list[str]  # labels, best first
    draw_cost: Callable[[], tuple[Figure, str]]


def write_report(results: Results, folder: Path, lead: Lead | None = None) -> str:
    """Write every file, and return the headline tables as text."""
    run = results.run
    failures = results.scores[results.scores["status"] != "ok"].drop(columns="value")
    write_csv(folder / "trials.csv", results.trials())
    write_csv(folder / "fits.csv", results.with_datasets(_with_choices(results)))
    write_csv(folder / "failures.csv", results.with_datasets(failures))
    facts = {key: run[key] for key in ("version", "suite", "edition", "command", "seed", "trials") if key in run}
    facts |= {"devices": sorted(set(results.fits["device"]) - {""}), "computed_with": results.provenance}
    if results.shipped:
        facts["shipped_scores_computed_with"] = run["shipped"]["provenance"]
    provenance = json.dumps(facts, indent=2, ensure_ascii=False)
    write_text(folder / "provenance.json", provenance + "\n")

    if lead:
        results = results.of_rows(dict.fromkeys([*lead.order, *results.methods]))
    summary = summarize(results)
    tables, settings = make_tables(results, summary, lead.table if lead else None), settings_table(results)
    titles = {label: row["title"] for label, row in results.rows.items()}
    write_csv(folder / "table.csv", results.with_datasets(summary.assign(title=summary["method"].map(titles))))
    write_text(folder / "table.md", as_markdown(run["title"], tables))
    write_text(folder / "table.tex", as_sections(tables))

    write_text(folder / "settings.tex", settings_latex(settings))
    write_text(folder / "references.bib", references(results))

    images = {}
    with styled():
        for name, drawn in _figures(results, summary, lead).items():
            if drawn:
                images[name] = _save(drawn[0], folder / file_stem(name)), drawn[1], drawn[0].get_figwidth()
            else:
                remove_figure(folder, name)
    causes = failures.drop_duplicates(["method", "column", "trial", "cause"]).value_counts(
        ["method", "status", "cause"]
    )
    summaries = lead.summaries if lead else []
    parts = {"tables": [*tables, settings], "images": images, "causes": causes, "provenance": provenance}
    words = {"stamp": run_stamp(run), "warnings": results.warnings, "summaries": summaries}
    page = templates.get_template("bench/reports/report.html.jinja")
    write_text(folder / "report.html", page.render(run=run, **parts, **words).lstrip())
    headlines = as_text([table for table in tables if table.headline])
    return "\n\n".join([headlines, *(textwrap.fill(one_line(text), 100) for text in summaries)])


def _with_choices(results: Results) -> pd.DataFrame:
    """Return the fits, with a column for the setting that each tuned one chose."""
    tuned = results.fits["method"].isin([label for label, row in results.rows.items() if row["budget"] > 1])
    if not tuned.any():
        return results.fits
    chosen = results.fits.loc[tuned, "details"].map(lambda text: json.dumps(json.loads(text).get("chosen")))
    return results.fits.assign(chosen=chosen)


def _figures(results: Results, summary: pd.DataFrame, lead: Lead | None) -> dict[str, tuple[Figure, str] | None]:
    """Draw each figure, with its caption. None is a figure that this run has no use for."""
    figures: dict[str, tuple[Figure, str] | None] = {}
    for view in results.run["figures"]:
        draw = {"trend": trend, "sweep": sweep}.get(view["kind"])
        figures[view["name"]] = draw(results, summary, view) if draw else curves(results, view)
    return figures | {
        "accuracy_against_time": lead.draw_cost() if lead else trade_off(results, summary),
        "critical_difference": None if lead else critical_difference(results, summary),
        "ratio": ratio_in_few_columns(results),
        "against_truth": against_truth(results),
    }


def _save(figure: Figure, stem: Path) -> str:
    contents = {kind: render(figure, kind) for kind in ("png", "pdf")}
    for kind, content in contents.items():
        with atomic(stem.with_suffix(f".{kind}")) as stream:
            stream.write(content)
    return base64.b64encode(contents["png"]).decode()
