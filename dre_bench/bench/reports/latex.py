"""Tables in LaTeX that fit a page's text width, with booktabs as its only package."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np

from dre_bench.bench.reports.entries import Block, Entry, ReportTable

_WIDTH = 5.5 * 72.27  # points: the narrowest text of the usual conference styles
_PADDING = 3  # points on each side of a column
_SIZES = {9: 9.25, 8: 8.5, 7: 7.97}  # points, and the width of 1 em in Computer Modern, which is wider than Times
_LEADINGS = {9: 11, 8: 9.5, 7: 8}  # points between lines, as in LaTeX's own small sizes
_WIDEST_COLUMNS = (14.0, 9.5)  # em; a wider one wraps
_HEIGHT = 525  # points: the text of the standard article class, less a caption's margins
_CAPTION_POINTS = 0.18  # of height for each character
_RULES = 20  # points of height
_BETWEEN = "\\par\\medskip\n"
_GLYPHS = {  # by width in em
    0.3: ".,:;'!il[]",
    0.34: " -fj",
    0.4: "()rst",
    0.5: "0123456789/aceogz°",
    0.85: "mw=%&+#@_",
}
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
_LONG_WORD = re.compile(r"[^\s,:_=]{15,}")
_SEPARATOR = re.compile(r"[:_=](?=\S)|,(?!\s|\d{3}\b)")  # but not one before a space, or a comma in a number


def one_line(text: str) -> str:
    """Replace line breaks and other unprintable characters with spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def escape(text: str) -> str:
    """Write plain text as one line of LaTeX."""
    return "".join(map(_escaped, one_line(text)))


def _escaped(character: str) -> str:
    is_small_greek = "α" <= character <= "ω" and character not in "ος"
    if is_small_greek or character in "ΓΔΘΛΞΠΣΦΨΩ":
        letter = unicodedata.name(character).split()[-1]
        command = letter.lower().replace("lamda", "lambda")
        if character.isupper():
            command = command.title()
        return f"$\\{command}$"
    if character in _ESCAPES:
        return _ESCAPES[character]
    if ord(character) > 0x17F and character not in "–—‘’“”…":
        return f"{{[}}U+{ord(character):04X}]"  # pdfLaTeX stops at a letter that it has no font for
    return character


def as_floats(table: ReportTable, label: str) -> str:
    """Write a table as one float, or as several if it is too wide or too tall for a page."""
    (block,) = table.blocks
    roomiest = _fitted(block, _WIDEST_COLUMNS)
    layouts = [roomiest._replace(size=size) for size in _SIZES if size <= roomiest.size]
    by_size = [_floats(table, label, block, layout) for layout in layouts]
    return min(by_size, key=lambda text: text.count("\\begin{table}"))  # a smaller font may save a page


def as_wrapped_floats(table: ReportTable, label: str, shares: Sequence[float]) -> str:
    """Write a table of long texts, in columns with these shares of the page's width."""
    (block,) = table.blocks
    size = min(_SIZES)
    wraps: list[float | None] = [round(share * _WIDTH / _SIZES[size], 1) for share in shares]
    all_columns = list(range(len(shares)))
    layout = _Layout(size=size, padding=_PADDING, wraps=wraps, groups=[all_columns])
    return _floats(table, label, block, layout)


def as_sections(tables: Sequence[ReportTable]) -> str:
    """Write all of a run's tables, which are too many to float. They work without booktabs too."""
    plain_rules = [f"\\providecommand{{\\{rule}rule}}{{\\hline}}" for rule in ("top", "mid", "bottom")]
    parts = ["".join(plain_rules)]
    for table in tables:
        parts.append(f"\\paragraph{{{escape(table.title)}}} {escape(table.note)}")
        for block in table.blocks:
            heading = f"{escape(block.heading)}\\par\\nopagebreak\n" if block.heading else ""
            layout = _fitted(block, limits=[1.5 * _WIDEST_COLUMNS[0]])
            tabulars = _BETWEEN.join(text for text, _ in _tabulars(block, layout, room=_HEIGHT))
            parts.append(f"\\begin{{center}}{_style(layout)}\n{heading}{tabulars}\\end{{center}}")
    return "\n\n".join(parts) + "\n"


class _Layout(NamedTuple):
    size: int  # of the font
    padding: int
    wraps: list[float | None]  # the width in em of each column that wraps
    groups: list[list[int]]  # the columns of each tabular


def _fitted(block: Block, limits: Sequence[float]) -> _Layout:
    """Return the roomiest layout among those with the fewest tabulars. Each repeats the first column."""
    full_rows = [row for row in block.rows if len(row) == len(block.header)]
    columns = zip(block.header, *full_rows, strict=True)
    natural_widths = [max(map(_width, column)) for column in columns]
    counts = range(1, max(len(natural_widths), 2))
    styles = [(size, _PADDING) for size in _SIZES]
    styles.append((min(_SIZES), _PADDING - 1))
    for count, limit, (size, padding) in product(counts, limits, styles):
        groups = _column_groups(len(natural_widths), count)
        padded_widths = [min(width, limit) * _SIZES[size] + 2 * padding for width in natural_widths]
        group_widths = [sum(padded_widths[column] for column in group) for group in groups]
        if max(group_widths) - 2 * padding <= _WIDTH:  # a tabular's outer edges have no padding
            break
    wraps = [limit if width > limit else None for width in natural_widths]
    return _Layout(size=size, padding=padding, wraps=wraps, groups=groups)


def _column_groups(columns: int, count: int) -> list[list[int]]:
    """Share the columns evenly among ``count`` tabulars, each of which starts with the first column."""
    parts = np.array_split(np.arange(1, columns), count)
    return [[0, *map(int, part)] for part in parts]


def _floats(table: ReportTable, label: str, block: Block, layout: _Layout) -> str:
    caption = f"{table.title}. {table.note}".strip()
    room = max(_HEIGHT - _CAPTION_POINTS * len(caption), _HEIGHT / 3)
    floats = []
    for number, tabulars in enumerate(_pages(block, layout, room), start=1):
        page_caption = caption if number == 1 else f"{table.title}, continued."
        page_label = label if number == 1 else f"{label}-{number}"
        body = _BETWEEN.join(tabulars)
        floats.append(
            "\\begin{table}[tbp]\n"
            f"\\caption{{{escape(page_caption)}}}\n"
            f"\\label{{{page_label}}}\n"
            f"\\centering{_style(layout)}\\medskip\n"
            f"{body}\\end{{table}}\n"
        )
    return "% Needs \\usepackage{booktabs}.\n" + "\n".join(floats)


def _pages(block: Block, layout: _Layout, room: float) -> list[list[str]]:
    """Share a block's tabulars among pages that are ``room`` points tall."""
    pages: list[list[str]] = []
    room_left = 0.0
    for text, height in _tabulars(block, layout, room):
        if height > room_left:
            pages.append([])
            room_left = room
        pages[-1].append(text)
        room_left -= height
    return pages


def _style(layout: _Layout) -> str:
    font = f"\\fontsize{{{layout.size}}}{{{_LEADINGS[layout.size]}}}\\selectfont"
    return f"{font}\\setlength{{\\tabcolsep}}{{{layout.padding}pt}}"


def _tabulars(block: Block, layout: _Layout, room: float) -> Iterator[tuple[str, float]]:
    """Yield tabulars that are at most ``room`` points tall, each with its height."""
    for columns in layout.groups:
        column_types = "".join(_column_type(column, layout) for column in columns)
        header, header_height = _line(block.header, columns, layout)
        top = f"\\begin{{tabular}}{{@{{}}{column_types}@{{}}}}\n\\toprule\n{header}\\midrule\n"
        bottom = "\\bottomrule\n\\end{tabular}\n"
        empty_height = header_height + _RULES

        body = ""
        height = empty_height
        for piece, piece_height in _unbreakable_pieces(block, columns, layout):
            if body and height + piece_height > room:
                yield top + body + bottom, height
                body = ""
                height = empty_height
            body += piece
            height += piece_height
        yield top + body + bottom, height


def _column_type(column: int, layout: _Layout) -> str:
    width = layout.wraps[column]
    if width:
        return f"p{{{width:g}em}}"
    return "l" if column == 0 else "c"


def _unbreakable_pieces(block: Block, columns: Sequence[int], layout: _Layout) -> Iterator[tuple[str, float]]:
    """Yield each row together with any subheadings above it, and their height in points."""
    piece = ""
    height = 0.0
    for row in block.rows:
        line, line_height = _line(row, columns, layout)
        piece += line
        height += line_height
        if len(row) >= len(block.header):
            yield piece, height
            piece = ""
            height = 0.0


def _line(row: Sequence[Entry], columns: Sequence[int], layout: _Layout) -> tuple[str, float]:
    """Return a row of a tabular, with any remarks under it, and its height in points."""
    leading = _LEADINGS[layout.size]
    if len(row) == 1 and len(columns) > 1:
        subheading = f"\\emph{{{escape(row[0].text)}}}"
        across = f"\\multicolumn{{{len(columns)}}}{{@{{}}l}}{{{subheading}}}"
        return f"\\noalign{{\\smallskip}}{across} \\tabularnewline[1pt]\n", leading + 4

    tiers = [row]
    if any(row[column].remark for column in columns):
        tiers.append([Entry(_bracketed_remark(entry)) for entry in row])
    text = ""
    height = 0.0
    for tier in tiers:
        cells = [_cell(tier[column], wraps=bool(layout.wraps[column])) for column in columns]
        text += " & ".join(cells) + " \\tabularnewline\n"
        lines = max(_count_lines(tier[column], layout.wraps[column]) for column in columns)
        height += lines * leading
    if all(layout.wraps):
        text += "\\noalign{\\smallskip}\n"
        height += 3
    return text, height


def _bracketed_remark(entry: Entry) -> str:
    return f"[{entry.remark}]" if entry.remark else ""


def _count_lines(entry: Entry, column_width: float | None) -> int:
    """Estimate how many lines a cell takes in a column that wraps at this many em, or does not wrap."""
    if not column_width:
        return 1
    length = 1.2 * _width(entry)  # with room for ragged ends
    return max(1, ceil(length / column_width))


def _cell(entry: Entry, wraps: bool) -> str:
    pieces = [escape(piece) for piece in _split_at_breaks(entry.text)]
    joint = "\\allowbreak{}" if wraps else ""
    text = entry.raw + joint.join(pieces)
    if entry.bold:
        score, space, spread = text.partition(" ")
        text = f"\\textbf{{{score}}}{space}{spread}"
    return f"\\raggedright {text}" if wraps else text


def _split_at_breaks(text: str) -> list[str]:
    """Split text after separators and inside very long words, since labels have few spaces to wrap at."""

    def broken_up(word: re.Match[str]) -> str:
        return "\n".join(textwrap.wrap(word[0], width=6))

    marked = _LONG_WORD.sub(broken_up, one_line(text))
    marked = _SEPARATOR.sub("\\g<0>\n", marked)
    return marked.split("\n")


def _width(entry: Entry) -> float:
    """Estimate a cell's width in em, on the generous side."""
    text_width = _printed_width(entry.raw + escape(entry.text))
    if entry.bold:
        text_width *= 1.08
    remark_width = _printed_width(escape(_bracketed_remark(entry)))
    return max(text_width, remark_width)


def _printed_width(latex: str) -> float:
    """Estimate the width in em of a line of LaTeX. A command counts as a capital."""
    without_commands = re.sub(r"\\[A-Za-z]+", "M", latex)
    glyphs = re.sub(r"[${}^\\]", "", without_commands)
    return sum(map(_glyph_width, glyphs))


def _glyph_width(glyph: str) -> float:
    if glyph in _GLYPH_WIDTHS:
        return _GLYPH_WIDTHS[glyph]
    return 1 if glyph.isupper() else 0.56
