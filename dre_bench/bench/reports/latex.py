"""Tables in LaTeX that fit a page's text width, with booktabs as its only package."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence

from dre_bench.bench.reports.entries import Block, Entry, ReportTable

_WIDTH = 5.5 * 72.27  # points: the narrowest text of the usual conference styles
_PADDING = 3  # points on each side of a column
_SIZES = {9: 9.25, 8: 8.5, 7: 7.97}  # points, and the width of 1 em in Computer Modern, which is wider than Times
_WIDEST_COLUMN = 14.0  # em; a wider one wraps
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


def as_float(table: ReportTable, label: str) -> str:
    (block,) = table.blocks
    return _float(table, label, *_fitted(block, _WIDEST_COLUMN))


def _fitted(block: Block, widest: float) -> tuple[int, str]:
    """The largest size that fits, and the tabular. Columns that do not fit in the smallest go on in a further one."""
    columns = list(zip(block.header, *block.rows, strict=True))
    natural = [max(map(_width, column)) for column in columns]
    widths = [min(width, widest) for width in natural]
    size = next((points for points, em in _SIZES.items() if _fits(widths, em)), min(_SIZES))
    groups: list[list[int]] = [[0]]
    for column in range(1, len(columns)):
        if not _fits([widths[x] for x in (*groups[-1], column)], _SIZES[size]):
            groups.append([0])
        groups[-1].append(column)
    forms = [_wrapping(f"{widest:g}em") if width > widest else "c" for width in natural]
    forms[0] = "l" if forms[0] == "c" else forms[0]
    tabulars = [_tabular(block, group, forms) for group in groups]
    return size, "\\par\\medskip\n".join(tabulars)


def as_wrapped_floats(table: ReportTable, label: str, shares: Sequence[float], rows: int = 6) -> str:
    """For long text, in columns with these shares of the width. A float cannot cross pages, so each has few rows."""
    (block,) = table.blocks
    forms = [_wrapping(f"{share:g}\\linewidth") for share in shares]
    floats = []
    for start in range(0, len(block.rows), rows):
        tabular = _tabular(block._replace(rows=block.rows[start : start + rows]), range(len(forms)), forms)
        caption = ReportTable(f"{table.title}, continued", "", []) if start else table
        floats.append(_float(caption, f"{label}-{start // rows + 1}" if start else label, min(_SIZES), tabular))
    return "\n".join(floats)


def as_sections(tables: Sequence[ReportTable]) -> str:
    """All of a run's tables, which are too many and too tall to float. They work without booktabs too."""
    parts = ["".join(f"\\providecommand{{\\{rule}rule}}{{\\hline}}" for rule in ("top", "mid", "bottom"))]
    for table in tables:
        parts.append(f"\\paragraph{{{escape(table.title)}}} {escape(table.note)}")
        for block in table.blocks:
            heading = f"{escape(block.heading)}\\par\\nopagebreak\n" if block.heading else ""
            size, tabulars = _fitted(block, 1.5 * _WIDEST_COLUMN)
            parts.append(f"\\begin{{center}}{_style(size)}\n{heading}{tabulars}\\end{{center}}")
    return "\n\n".join(parts) + "\n"


def _style(size: int) -> str:
    return f"\\fontsize{{{size}}}{{{size + 2}}}\\selectfont\\setlength{{\\tabcolsep}}{{{_PADDING}pt}}"


def _float(table: ReportTable, label: str, size: int, body: str) -> str:
    return (
        "% Needs \\usepackage{booktabs}.\n\\begin{table}[tbp]\n"
        f"\\caption{{{escape(f'{table.title}. {table.note}'.strip())}}}\n\\label{{{label}}}\n"
        f"\\centering{_style(size)}\\medskip\n{body}\\end{{table}}\n"
    )


def _tabular(block: Block, columns: Sequence[int], forms: Sequence[str]) -> str:
    def line(row: Sequence[Entry]) -> str:
        return " & ".join(_cell(row[column], len(forms[column]) > 1) for column in columns) + " \\tabularnewline\n"

    body = ""
    for row in block.rows:
        body += "\\addlinespace\n" * bool(body and all(len(form) > 1 for form in forms)) + line(row)
        if any(row[column].remark for column in columns):
            body += line([Entry(f"[{entry.remark}]" if entry.remark else "") for entry in row])
    return (
        f"\\begin{{tabular}}{{@{{}}{''.join(forms[column] for column in columns)}@{{}}}}\n"
        f"\\toprule\n{line(block.header)}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n"
    )


def _wrapping(width: str) -> str:
    return f"p{{{width}}}"


def _cell(entry: Entry, wraps: bool) -> str:
    # Labels have few spaces, so a wrapping cell may also break after a separator, and inside a very long word.
    marked = re.sub(r"[^\s,:_=]{15,}", lambda word: "\n".join(textwrap.wrap(word[0], 6)), one_line(entry.text))
    marked = re.sub(r"[,:_=](?=\S)", "\\g<0>\n", marked)
    text = entry.raw + ("\\allowbreak{}" if wraps else "").join(map(escape, marked.split("\n")))
    score, space, spread = text.partition(" ")
    text = f"\\textbf{{{score}}}{space}{spread}" if entry.bold else text
    return f"\\raggedright {text}" if wraps else text


def _width(entry: Entry) -> float:
    """In em, and on the generous side: a command counts as a capital."""
    lines = entry.raw + escape(entry.text), escape(f"[{entry.remark}]") * bool(entry.remark)
    glyphs = [re.sub(r"[${}^\\]", "", re.sub(r"\\[A-Za-z]+", "M", line)) for line in lines]
    return max(0.5 * len(line) + 0.5 * len(re.findall("[A-Zmw=%&+]", line)) for line in glyphs)


def _fits(widths: Sequence[float], em: float) -> bool:
    return sum(widths) * em + 2 * _PADDING * (len(widths) - 1) <= _WIDTH
