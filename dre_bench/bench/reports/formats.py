"""Tables as terminal text, Markdown and frames. Labels and causes are users' text, and stay text."""

import re
import textwrap
from collections.abc import Callable, Sequence

import pandas as pd
from tabulate import tabulate

from dre_bench.bench.reports.entries import Block, Entry, ReportTable
from dre_bench.bench.reports.latex import one_line


def as_text(tables: Sequence[ReportTable]) -> str:
    parts = []
    for table in tables:
        parts.append(one_line(table.title))
        for block in table.blocks:
            grid = _grid(block, one_line, "{}*", "simple")
            parts.append(f"{one_line(block.heading)}\n{grid}".lstrip("\n"))
        parts.append(textwrap.fill(one_line(table.note).replace("Bold", "*"), 100))
    return "\n\n".join(parts)


def as_markdown(title: str, tables: Sequence[ReportTable]) -> str:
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


def _cell(entry: Entry, escape: Callable[[str], str], bold: str) -> str:
    text = (bold if entry.bold else "{}").format(escape(entry.raw + entry.text))
    return f"{text} {escape(f'[{entry.remark}]')}" if entry.remark else text


def _grid(block: Block, escape: Callable[[str], str], bold: str, style: str) -> str:
    header, *rows = ([_cell(entry, escape, bold) for entry in row] for row in (block.header, *block.rows))
    return tabulate(rows, header, style, disable_numparse=True)


def _markdown(text: str) -> str:
    # An underscore inside a word is safe, and is in most names.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
