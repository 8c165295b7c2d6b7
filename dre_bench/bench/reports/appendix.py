"""What a paper's appendix needs: every method's settings and search space, and its references."""

import logging
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pybtex.database import parse_file, parse_string
from pybtex.exceptions import PybtexError
from pybtex.richtext import Text

from dre_bench.bench.reports import latex
from dre_bench.bench.reports.entries import Block, Entry, ReportTable, entries
from dre_bench.bench.results.results import Results

_REFERENCES = Path(__file__).parents[2] / "methods/references.bib"
_ENTRY_START = re.compile(r"(?:^|(?<=[})]))\s*(?=@\w+\s*[{(])", re.MULTILINE)
_ENTRY_KEY = re.compile(r"@\w+\s*[{(]\s*([^\s,=]+)\s*,")
_log = logging.getLogger(__name__)


def settings_table(results: Results, titles: Mapping[str, Entry] | None = None) -> ReportTable:
    """Return the settings and the search space of each row that is shown."""
    lines = []
    for row in results.run.rows:
        values: dict[str, list[str]] = {}
        for task in results.run.tasks:
            for name, value in row.cells[task.id].params.items() if task.id in row.cells else ():
                values.setdefault(name, []).append(_text(value))
        settings = [f"{name}={_by_dataset(texts)}" for name, texts in values.items() if set(texts) != {"None"}]
        space = [f"{name}: {choices}" for name, choices in row.space.items()]
        title = titles[row.label] if titles else Entry(row.title)
        lines.append([title, *entries("; ".join(settings) or "none", "; ".join(space) or "none", row.budget)])
    note = "A method's own settings are the first that it tries. Values after a slash are for the datasets in turn."
    return ReportTable("Settings", note, [Block("", entries("method", "settings", "search space", "tried"), lines)])


def settings_latex(table: ReportTable, label: str = "tab:settings") -> str:
    return latex.as_wrapped_floats(table, label, (0.18, 0.38, 0.32, 0.06))


@cache
def bibliography() -> Any:
    """Return the built-ins' references as pybtex entries, by key."""
    return parse_file(_REFERENCES, "bibtex", encoding="utf-8").entries


def citation(cited: str, short: bool = False) -> str:
    """Return a reference as plain text: "Czyż et al. (2023)" and, unless it is ``short``, the title.

    ``cited`` is a built-in's key or a plug-in's own entry. One that lacks an author, year or title is given by its key.
    """
    try:
        entry = _parsed(cited)
        first, *others = entry.persons["author"]
        text = " ".join(first.last_names)
        if others:
            text += " et al."
        text += f" ({entry.fields['year']})"
        if not short:
            text += f", {entry.fields['title']}"
        return str(Text.from_latex(text).render_as("text"))
    except (PybtexError, LookupError):
        return _key_of(cited)


def _parsed(cited: str) -> Any:
    if cited in bibliography():
        return bibliography()[cited]
    return parse_string(cited, "bibtex").entries[_key_of(cited)]


def references(results: Results) -> str:
    """Return the BibTeX for the benchmark and a run's methods and datasets, which give keys or whole entries.

    Entries are copied as they were written. They are LaTeX already, and pybtex's writer would escape them again.
    """
    built_in = {_key_of(entry): entry for entry in _split_entries(_REFERENCES.read_text("utf-8"))}
    cites = ["dre_bench"]
    cites += [cited for row in results.run.rows for cited in row.cites]
    cites += [cited for task in results.run.tasks for cited in task.cites]
    by_key: dict[str, str] = {}
    for cited in dict.fromkeys(cites):
        for entry in _split_entries(built_in.get(cited, cited)):
            key = _key_of(entry)
            kept = by_key.setdefault(key.lower(), entry)  # BibTeX refuses a repeated key, in any letter case
            if kept.split() != entry.split():
                _log.warning("Two different references have the key %s. references.bib holds the first.", key)
    return "".join(f"{entry}\n\n" for entry in by_key.values())


def _split_entries(bibtex: str) -> list[str]:
    parts = (part.strip() for part in _ENTRY_START.split(bibtex))
    return [part for part in parts if part.startswith("@")]


def _key_of(entry: str) -> str:
    """Return an entry's key, or the whole text if it has none, as a ``@string`` does."""
    found = _ENTRY_KEY.search(entry)
    return found[1] if found else entry


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_text, value))})"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _by_dataset(texts: list[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else " / ".join(texts)
