"""Tables as terminal text, Markdown and frames. Labels and causes are users' text, and stay text."""

import re
import textwrap
from collections.abc import Callable, Sequence

import pandas as pd
from tabulate import tabulate

from dre_bench.bench.reports.entries import Block, Entry, ReportTable
from dre_bench.bench.reports.latex import one_line
from dre_bench.protocol import encodable


def as_text(tables: Sequence[ReportTable], widest: int | None = None) -> str:
    """Write tables for a terminal. ``>`` marks the user's own rows, and a cell wraps past ``widest`` characters."""

    def wrapped(text: str) -> str:
        return textwrap.fill(one_line(text), widest) if widest else one_line(text)

    parts = []
    for table in tables:
        parts.append(one_line(table.title))
        for block in table.blocks:
            grid = _grid(block, wrapped, "{}*", "simple", own="> {}", subheading="{}:")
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
    return _grid(block, _markdown, "**{}**", "github", own="{}", subheading="*{}*")


def as_frame(block: Block) -> pd.DataFrame:
    rows = [[_cell(entry, encodable, "{}*") for entry in row] for row in block.rows]
    return pd.DataFrame(rows, columns=[_cell(entry, encodable, "{}") for entry in block.header])


def _cell(entry: Entry, escape: Callable[[str], str], bold: str) -> str:
    text = (bold if entry.bold else "{}").format(escape(entry.raw + entry.text))
    return f"{text} {escape(f'[{entry.remark}]')}" if entry.remark else text


def _grid(block: Block, escape: Callable[[str], str], bold: str, style: str, *, own: str, subheading: str) -> str:
    def line(row: Sequence[Entry]) -> list[str]:
        if len(row) == 1 < len(block.header):
            return [subheading.format(escape(row[0].text)), *[""] * (len(block.header) - 1)]
        return [(own if entry.is_own else "{}").format(_cell(entry, escape, bold)) for entry in row]

    return tabulate(list(map(line, block.rows)), line(block.header), style, disable_numparse=True)


def _markdown(text: str) -> str:
    # An underscore inside a word is safe, and is in most names.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
