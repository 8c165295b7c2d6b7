"""Tables as terminal text, Markdown and plain LaTeX. Labels and causes are users' text, and stay text."""

import re
import textwrap
from collections.abc import Callable, Sequence

import pandas as pd
from tabulate import tabulate

from dre_bench.bench.reports import latex
from dre_bench.bench.reports.entries import Block, Entry, Table
from dre_bench.bench.reports.latex import one_line


def as_text(tables: Sequence[Table]) -> str:
    parts = []
    for table in tables:
        parts.append(one_line(table.title))
        for block in table.blocks:
            grid = _grid(block, one_line, "{}*", "simple")
            parts.append(f"{one_line(block.heading)}\n{grid}".lstrip("\n"))
        parts.append(textwrap.fill(one_line(table.note).replace("Bold", "*"), 100))
    return "\n\n".join(parts)


def as_markdown(title: str, tables: Sequence[Table]) -> str:
    parts = [f"# {_markdown(title)}" if title else ""]
    for table in tables:
        parts += [f"## {_markdown(table.title)}", _markdown(table.note)]
        for block in table.blocks:
            parts += [_markdown(block.heading), markdown_grid(block)]
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown_grid(block: Block) -> str:
    return _grid(block, _markdown, "**{}**", "github")


def as_frame(block: Block) -> pd.DataFrame:
    rows = [[_cell(entry, str, "{}*") for entry in row] for row in block.rows]
    return pd.DataFrame(rows, columns=[_cell(entry, str, "{}") for entry in block.header])


def as_latex(tables: Sequence[Table]) -> str:
    """Plain tabular environments that need no package."""
    parts = []
    for table in tables:
        parts.append(f"\\paragraph{{{latex.escape(table.title)}}} {latex.escape(table.note)}")
        for block in table.blocks:
            heading = f"{latex.escape(block.heading)}\\par\\nopagebreak\n" if block.heading else ""
            grid = _grid(block, _latex_cell, "\\textbf{{{}}}", "latex_raw")
            parts.append(f"\\begin{{center}}\\scriptsize\n{heading}{grid}\n\\end{{center}}")
    return "\n\n".join(parts) + "\n"


def _cell(entry: Entry, escape: Callable[[str], str], bold: str) -> str:
    text = (bold if entry.bold else "{}").format(escape(entry.raw + entry.text))
    return f"{text} {escape(f'[{entry.remark}]')}" if entry.remark else text


def _grid(block: Block, escape: Callable[[str], str], bold: str, style: str) -> str:
    header, *rows = ([_cell(entry, escape, bold) for entry in row] for row in (block.header, *block.rows))
    return tabulate(rows, header, style, disable_numparse=True)


def _markdown(text: str) -> str:
    # An underscore inside a word is safe, and is in most names.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))


def _latex_cell(text: str) -> str:
    """A cell cannot wrap, and a failure's cause can run off the page."""
    return latex.escape(text if len(text) <= 80 else f"{text[:77]}...")
