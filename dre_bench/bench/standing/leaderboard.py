"""Writing a standing, or the appendix of its tasks, in the format that a file's name asks for."""

import logging
import textwrap
from pathlib import Path

import pandas as pd

from dre_bench.bench.reports import formats, latex
from dre_bench.bench.reports.entries import ReportTable
from dre_bench.bench.results.frames import official_frame
from dre_bench.bench.standing.score_table import score_tables
from dre_bench.bench.standing.task_table import COLUMN_SHARES, task_frame, task_table
from dre_bench.bench.standing.view import View
from dre_bench.common.files import atomic, write_csv, write_text
from dre_bench.protocol import Suite

TABLE_FORMATS = (".tex", ".md", ".csv")
STANDING_FORMATS = (".html", ".htm", *TABLE_FORMATS, ".pdf", ".png")
_log = logging.getLogger(__name__)


def present_standing(view: View, out: Path | None, verbose: bool) -> pd.DataFrame:
    frame = view.frame()
    tables = score_tables(view)
    if out is not None:
        match out.suffix.lower():
            case ".csv" | ".md" | ".tex":
                label = "tab:standing-tuned" if view.standing.tuned else "tab:standing"
                floats = map(latex.as_floats, tables, [label, f"{label}-kinds"])
                _write_tables(frame, tables, "\n".join(floats), out)
            case ".pdf" | ".png":
                _write_figure(view, out)
            case _:
                from dre_bench.bench.standing.page import standing_page  # matplotlib is slow to import

                write_text(out, standing_page(view))
    if verbose:
        summaries = [textwrap.fill(latex.one_line(summary), 100) for summary in view.summaries()]
        print("\n\n".join([formats.as_text(tables), *summaries]))
    else:
        for warning in view.warnings():
            _log.warning("%s", warning)
    return frame


def present_tasks(suite: Suite, out: Path | None, verbose: bool) -> pd.DataFrame:
    frame = task_frame(suite)
    table = task_table(official_frame(suite), frame)
    if out is not None:
        _write_tables(frame, [table], latex.as_wrapped_floats(table, "tab:tasks", COLUMN_SHARES), out)
    if verbose:
        print(formats.as_text([table], widest=40))
    return frame


def _write_tables(frame: pd.DataFrame, tables: list[ReportTable], as_latex: str, out: Path) -> None:
    if out.suffix.lower() == ".csv":  # it has no caption, so the edition, version and seed are columns
        write_csv(out, frame.assign(**{str(name): value for name, value in frame.attrs.items()}).reset_index())
    else:
        write_text(out, as_latex if out.suffix.lower() == ".tex" else formats.as_markdown("", tables))


def _write_figure(view: View, out: Path) -> None:
    from dre_bench.bench.standing.cost_figure import cost_figure
    from dre_bench.common.drawing import render, styled

    with styled(), atomic(out) as stream:
        stream.write(render(cost_figure(view), out.suffix.lower()[1:]))
