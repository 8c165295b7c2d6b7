"""Tables in LaTeX that fit a page's text width, with booktabs as its only package."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import product
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from dre_bench.bench.reports.entries import Block, Entry, ReportTable

_WIDTH = 5.5 * 72.27  # points: the narrowest text of the usual conference styles
_PADDING = 3  # points on each side of a column
_SIZES = {9: 9.25, 8: 8.5, 7: 7.97}  # points, and the width of 1 em in Computer Modern, which is wider than Times
_WIDEST_COLUMNS = (14.0, 9.5)  # em; a wider one wraps
_HEIGHT = 525  # points: the text of the standard article class, less a caption's margins
_CAPTION_POINTS = 0.18  # of height for each character
_RULES = 20  # points of height
_BETWEEN = "\\par\\medskip\n"
_GLYPHS = {
    0.3: ".,:;'!il[]",
    0.34: " -fj",
    0.4: "()rst",
    0.5: "0123456789/aceogz°",
    0.85: "mw=%&+#@_",
}  # by width in em
_GLYPH_WIDTHS = {glyph: width for width, glyphs in _GLYPHS.items() for glyph in glyphs}
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "§": r"$^\S$",
    "±": r"$\pm$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≈": r"$\approx$",
    "∞": r"$\infty$",
    "−": "$-$",
}


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def escape(text: str) -> str:
    def escaped(character: str) -> str:
        if ("α" <= character <= "ω" and character not in "ος") or character in "ΓΔΘΛΞΠΣΦΨΩ":
            name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
            return f"$\\{name.title() if character.isupper() else name}$"
        if character not in _ESCAPES and ord(character) > 0x17F and character not in "–—‘’“”…":
            return f"{{[}}U+{ord(character):04X}]"  # pdfLaTeX stops at a letter that it has no font for
        return _ESCAPES.get(character, character)

    return "".join(map(escaped, one_line(text)))


def as_floats(table: ReportTable, label: str) -> str:
    """Write a table as one float, or as several if it is too wide or too tall for a page."""
    (block,) = table.blocks
    widest = _fitted(block, _WIDEST_COLUMNS)
    by_size = [_floats(table, label, block, widest._replace(size=size)) for size in _SIZES if size <= widest.size]
    return min(by_size, key=lambda text: text.count("\\begin{table}"))  # a smaller font may save a page


def as_wrapped_floats(table: ReportTable, label: str, shares: Sequence[float]) -> str:
    """Write a table of long texts, in columns with these shares of the page's width."""
    (block,) = table.blocks
    size = min(_SIZES)
    wraps: list[float | None] = [round(share * _WIDTH / _SIZES[size], 1) for share in shares]
    return _floats(table, label, block, _Layout(size, _PADDING, wraps, [list(range(len(shares)))]))


def as_sections(tables: Sequence[ReportTable]) -> str:
    """Write all of a run's tables, which are too many to float. They work without booktabs too."""
    parts = ["".join(f"\\providecommand{{\\{rule}rule}}{{\\hline}}" for rule in ("top", "mid", "bottom"))]
    for table in tables:
        parts.append(f"\\paragraph{{{escape(table.title)}}} {escape(table.note)}")
        for block in table.blocks:
            heading = f"{escape(block.heading)}\\par\\nopagebreak\n" if block.heading else ""
            layout = _fitted(block, [1.5 * _WIDEST_COLUMNS[0]])
            tabulars = _BETWEEN.join(text for text, _ in _tabulars(block, layout, _HEIGHT))
            parts.append(f"\\begin{{center}}{_style(layout)}\n{heading}{tabulars}\\end{{center}}")
    return "\n\n".join(parts) + "\n"


class _Layout(NamedTuple):
    size: int  # of the font
    padding: int
    wraps: list[float | None]  # the width in em of each column that wraps
    groups: list[list[int]]  # the columns of each tabular


def _fitted(block: Block, limits: Sequence[float]) -> _Layout:
    """Return the roomiest layout among those with the fewest tabulars. Each repeats the first column."""
    full = [row for row in block.rows if len(row) == len(block.header)]
    natural = [max(map(_width, column)) for column in zip(block.header, *full, strict=True)]
    styles = [*((size, _PADDING) for size in _SIZES), (min(_SIZES), _PADDING - 1)]
    for count, widest, (size, padding) in product(range(1, max(len(natural), 2)), limits, styles):
        groups = [[0, *map(int, part)] for part in np.array_split(np.arange(1, len(natural)), count)]
        widths = [sum(min(natural[x], widest) * _SIZES[size] + 2 * padding for x in group) for group in groups]
        if max(widths) - 2 * padding <= _WIDTH:
            break
    return _Layout(size, padding, [widest if width > widest else None for width in natural], groups)


def _floats(table: ReportTable, label: str, block: Block, layout: _Layout) -> str:
    caption = f"{table.title}. {table.note}".strip()
    room = max(_HEIGHT - _CAPTION_POINTS * len(caption), _HEIGHT / 3)
    pages: list[list[str]] = []
    left = 0.0
    for text, height in _tabulars(block, layout, room):
        if height > left:
            pages.append([])
            left = room
        pages[-1].append(text)
        left -= height
    floats = [
        f"\\begin{{table}}[tbp]\n\\caption{{{escape(f'{table.title}, continued.' if page else caption)}}}\n"
        f"\\label{{{label}{f'-{page + 1}' * bool(page)}}}\n"
        f"\\centering{_style(layout)}\\medskip\n{_BETWEEN.join(tabulars)}\\end{{table}}\n"
        for page, tabulars in enumerate(pages)
    ]
    return "% Needs \\usepackage{booktabs}.\n" + "\n".join(floats)


def _style(layout: _Layout) -> str:
    font = f"\\fontsize{{{layout.size}}}{{{layout.size + 2}}}\\selectfont"
    return f"{font}\\setlength{{\\tabcolsep}}{{{layout.padding}pt}}"


def _tabulars(block: Block, layout: _Layout, room: float) -> Iterator[tuple[str, float]]:
    """Yield tabulars that are at most ``room`` points tall, each with its height."""
    for columns in layout.groups:
        forms = [f"p{{{x:g}em}}" if (x := layout.wraps[column]) else "c" if column else "l" for column in columns]
        header, header_height = _line(block.header, columns, layout)
        top = f"\\begin{{tabular}}{{@{{}}{''.join(forms)}@{{}}}}\n\\toprule\n{header}\\midrule\n"
        bottom, frame = "\\bottomrule\n\\end{tabular}\n", header_height + _RULES
        body, height, pending, pending_height = "", frame, "", 0.0
        for row in block.rows:
            text, tall = _line(row, columns, layout)
            pending, pending_height = pending + text, pending_height + tall
            if len(row) < len(block.header):  # a subheading stays with the row under it
                continue
            if body and height + pending_height > room:
                yield top + body + bottom, height
                body, height = "", frame
            body, height, pending, pending_height = body + pending, height + pending_height, "", 0.0
        yield top + body + bottom, height


def _line(row: Sequence[Entry], columns: Sequence[int], layout: _Layout) -> tuple[str, float]:
    """Return a row of a tabular, with any remarks under it, and its height in points."""
    leading = layout.size + 2
    if len(row) == 1 < len(columns):
        text = f"\\multicolumn{{{len(columns)}}}{{@{{}}l}}{{\\emph{{{escape(row[0].text)}}}}} \\tabularnewline[1pt]\n"
        return f"\\noalign{{\\smallskip}}{text}", leading + 4
    remarks = [Entry(f"[{entry.remark}]" if entry.remark else "") for entry in row]
    text, lines = "", 0
    for cells in [row, remarks][: 1 + any(row[column].remark for column in columns)]:
        text += " & ".join(_cell(cells[x], bool(layout.wraps[x])) for x in columns) + " \\tabularnewline\n"
        lines += max(ceil(1.2 * _width(cells[x]) / (layout.wraps[x] or inf)) or 1 for x in columns)  # 1.2: ragged ends
    gap = 3 * all(layout.wraps)
    return text + "\\noalign{\\smallskip}\n" * bool(gap), lines * leading + gap


def _cell(entry: Entry, wraps: bool) -> str:
    # Labels have few spaces, so a wrapping cell may also break after a separator, and inside a very long word.
    marked = re.sub(r"[^\s,:_=]{15,}", lambda word: "\n".join(textwrap.wrap(word[0], 6)), one_line(entry.text))
    marked = re.sub(r"[:_=](?=\S)|,(?!\s|\d{3}\b)", "\\g<0>\n", marked)
    text = entry.raw + ("\\allowbreak{}" if wraps else "").join(map(escape, marked.split("\n")))
    score, space, spread = text.partition(" ")
    text = f"\\textbf{{{score}}}{space}{spread}" if entry.bold else text
    return f"\\raggedright {text}" if wraps else text


def _width(entry: Entry) -> float:
    """Estimate a cell's width in em, on the generous side. A command counts as a capital."""
    lines = entry.raw + escape(entry.text), escape(f"[{entry.remark}]") * bool(entry.remark)
    glyphs = [re.sub(r"[${}^\\]", "", re.sub(r"\\[A-Za-z]+", "M", line)) for line in lines]
    text, remark = (sum(_GLYPH_WIDTHS.get(x, 1 if x.isupper() else 0.56) for x in line) for line in glyphs)
    return max(text * (1.08 if entry.bold else 1), remark)
