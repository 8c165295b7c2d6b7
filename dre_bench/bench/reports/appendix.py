"""What a paper's appendix needs: every method's settings and search space, and its references."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pybtex.database import parse_file
from pybtex.richtext import Text

from dre_bench.bench.harness.results import Results
from dre_bench.bench.reports import latex
from dre_bench.bench.reports.entries import Block, Entry, ReportTable, entries

_REFERENCES = Path(__file__).parents[2] / "methods/references.bib"


def settings_table(results: Results, titles: Mapping[str, Entry] | None = None) -> ReportTable:
    titles = titles or {label: Entry(row["title"]) for label, row in results.rows.items()}
    values: dict[str, dict[str, list[str]]] = {label: {} for label in results.methods}
    for cell in results.run["cells"]:
        for name, value in cell["params"].items():
            values[cell["label"]].setdefault(name, []).append(_text(value))
    rows = []
    for label, title in titles.items():
        row = results.rows[label]
        settings = [f"{name}={_by_dataset(texts)}" for name, texts in values[label].items() if set(texts) != {"None"}]
        space = [f"{name}: {choices}" for name, choices in row["space"].items()]
        rows.append([title, *entries("; ".join(settings) or "none", "; ".join(space) or "none", row["budget"])])
    note = "A method's own settings are the first that it tries. Values after a slash are for the datasets in turn."
    return ReportTable("Settings", note, [Block("", entries("method", "settings", "search space", "tried"), rows)])


def settings_latex(table: ReportTable, label: str = "tab:settings") -> str:
    return latex.as_wrapped_floats(table, label, (0.18, 0.38, 0.32, 0.06))


@cache
def bibliography() -> Any:
    """Return the built-ins' references as pybtex entries, by key."""
    return parse_file(_REFERENCES, "bibtex", encoding="utf-8").entries


def citation(key: str, short: bool = False) -> str:
    """Return a built-in's reference as plain text: "Czyż et al. (2023)" and, unless it is ``short``, the title."""
    entry = bibliography()[key]
    first, *others = entry.persons["author"]
    text = f"{' '.join(first.last_names)}{' et al.' * bool(others)} ({entry.fields['year']})"
    text += "" if short else f", {entry.fields['title']}"
    return str(Text.from_latex(text).render_as("text"))


def references(results: Results) -> str:
    """Return the BibTeX for the benchmark and a run's methods and datasets, which give keys or whole entries."""
    known = bibliography()
    used = (*results.rows.values(), *results.run["datasets"])
    cited = dict.fromkeys(["dre_bench", *(key for row in used for key in row.get("cites", ()))])
    texts = [known[key].to_string("bibtex") if key in known else key for key in cited]
    return "".join(f"{text.strip()}\n\n" for text in texts if text.lstrip().startswith("@"))


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_text, value))})"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _by_dataset(texts: list[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else " / ".join(texts)
