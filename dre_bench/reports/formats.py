"""Tables as terminal text, Markdown and LaTeX. Labels and causes are users' text, and stay text."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Sequence

from tabulate import tabulate

from dre_bench.reports.tables import Block, Table

_LATEX = {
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
    "±": r"$\pm$",
}


def as_text(tables: Sequence[Table]) -> str:
    parts = []
    for table in tables:
        parts.append(_one_line(table.title))
        for block in table.blocks:
            grid = _grid(block, _one_line, "{}*", "simple")
            parts.append(f"{_one_line(block.heading)}\n{grid}".lstrip("\n"))
        parts.append(textwrap.fill(table.note.replace("Bold", "*"), 100))
    return "\n\n".join(parts)


def as_markdown(title: str, tables: Sequence[Table]) -> str:
    parts = [f"# {_markdown(title)}"]
    for table in tables:
        parts += [f"## {_markdown(table.title)}", table.note]
        for block in table.blocks:
            parts += [_markdown(block.heading), _grid(block, _markdown, "**{}**", "github")]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_latex(tables: Sequence[Table]) -> str:
    """Plain tabular environments that need no package, to paste or to ``\\input``."""
    parts = []
    for table in tables:
        parts.append(f"\\paragraph{{{_latex(table.title)}}} {_latex(table.note)}")
        for block in table.blocks:
            heading = f"{_latex(block.heading)}\\par\\nopagebreak\n" if block.heading else ""
            grid = _grid(block, _latex_cell, "\\textbf{{{}}}", "latex_raw")
            parts.append(f"\\begin{{center}}\\scriptsize\n{heading}{grid}\n\\end{{center}}")
    return "\n\n".join(parts) + "\n"


def _grid(block: Block, escape: Callable[[str], str], bold: str, style: str) -> str:
    rows = [[(bold if entry.bold else "{}").format(escape(entry.text)) for entry in row] for row in block.rows]
    return tabulate(rows, list(map(escape, block.header)), style, disable_numparse=True)


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _markdown(text: str) -> str:
    # An underscore inside a word is safe, and is in most names.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def _latex_cell(text: str) -> str:
    """A cell cannot wrap, and a failure's cause can run off the page."""
    return _latex(text if len(text) <= 80 else f"{text[:77]}...")


def _latex(text: str) -> str:
    def escape(character: str) -> str:
        if "α" <= character <= "ω" and character not in "ος":
            return f"$\\{unicodedata.name(character).split()[-1].lower().replace('lamda', 'lambda')}$"
        return _LATEX.get(character, character)

    return "".join(map(escape, _one_line(text)))
