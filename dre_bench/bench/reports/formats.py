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
            grid = _grid(block, wrapped, bold="{}*", style="simple", own="> {}", subheading="{}:")
            heading = one_line(block.heading)
            parts.append(f"{heading}\n{grid}".lstrip("\n"))
        note = one_line(table.note).replace("Bold: ", "*: ")
        parts.append(textwrap.fill(note, width=100))
    return "\n\n".join(parts)


def as_markdown(title: str, tables: Sequence[ReportTable]) -> str:
    """Write tables as a Markdown document, with a section for each."""
    parts = []
    if title:
        parts.append(f"# {_markdown(title)}")
    for table in tables:
        parts += [f"## {_markdown(table.title)}", _markdown(table.note)]
        for block in table.blocks:
            parts += [_markdown(block.heading), markdown_grid(block)]
    return "\n\n".join(part for part in parts if part) + "\n"


def markdown_grid(block: Block) -> str:
    """Write a block's header and rows as a Markdown table."""
    return _grid(block, _markdown, bold="**{}**", style="github", own="{}", subheading="*{}*")


def as_frame(block: Block) -> pd.DataFrame:
    """Return a block as a frame of text, in which ``*`` marks the bold cells."""
    rows = [[_cell(entry, encodable, bold="{}*") for entry in row] for row in block.rows]
    header = [_cell(entry, encodable, bold="{}") for entry in block.header]
    return pd.DataFrame(rows, columns=header)


def _cell(entry: Entry, escape: Callable[[str], str], bold: str) -> str:
    text = escape(entry.raw + entry.text)
    if entry.bold:
        text = bold.format(text)
    if entry.remark:
        text += " " + escape(f"[{entry.remark}]")
    return text


def _grid(block: Block, escape: Callable[[str], str], bold: str, style: str, *, own: str, subheading: str) -> str:
    """Lay out a block in one of tabulate's styles. ``bold``, ``own`` and ``subheading`` are formats for such cells."""
    columns = len(block.header)

    def cell(entry: Entry) -> str:
        text = _cell(entry, escape, bold)
        return own.format(text) if entry.is_own else text

    def line(row: Sequence[Entry]) -> list[str]:
        if len(row) == 1 and columns > 1:
            blanks = [""] * (columns - 1)
            return [subheading.format(escape(row[0].text)), *blanks]
        return [cell(entry) for entry in row]

    rows = [line(row) for row in block.rows]
    return tabulate(rows, headers=line(block.header), tablefmt=style, disable_numparse=True)


def _markdown(text: str) -> str:
    # An underscore inside a word is safe, and is in most names.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
