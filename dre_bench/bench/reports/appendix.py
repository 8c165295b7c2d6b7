"""What a paper's appendix needs: every method's settings and search space, and its references."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dre_bench.bench.harness.results import Results
from dre_bench.bench.reports import latex
from dre_bench.bench.reports.entries import Block, Entry, Table, entries

_REFERENCES = Path(__file__).parents[2] / "methods/references.bib"


def settings_table(results: Results, titles: Mapping[str, Entry] | None = None) -> Table:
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
    return Table("Settings", note, [Block("", entries("method", "settings", "search space", "tried"), rows)])


def settings_latex(table: Table, label: str = "tab:settings") -> str:
    return latex.as_wrapped_floats(table, label, (0.18, 0.38, 0.32, 0.06))


def bibliography() -> dict[str, str]:
    text = _REFERENCES.read_text("utf-8")
    return {found[1]: found[0] for found in re.finditer(r"^@\w+\{([^,]+),.*?^\}", text, re.MULTILINE | re.DOTALL)}


def references(results: Results) -> str:
    """A method or dataset cites by key, or gives a whole entry."""
    known = bibliography()
    cited = dict.fromkeys(
        key for row in (*results.rows.values(), *results.run["datasets"]) for key in row.get("cites", ())
    )
    return "".join(f"{known.get(key, key).strip()}\n\n" for key in cited if key in known or key.lstrip()[:1] == "@")


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_text, value))})"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _by_dataset(texts: list[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else " / ".join(texts)
