"""Which of a run's rows and columns a user wants shown, under what names, and in which file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dre_bench.bench.harness.results import Results
from dre_bench.plugins.parameters import split_list
from dre_bench.plugins.registry import unknown
from dre_bench.protocol import InputError

Choice = str | Sequence[str] | Mapping[str, str]  # "mine=Ours,gan", a list of such, or label -> name
_RUN_FILES = "trials.csv fits.csv failures.csv ranking.csv table.csv table.md table.tex settings.tex report.html"


def checked_output(out: str | Path | None, suffixes: Sequence[str], folders: Sequence[Path]) -> Path | None:
    """Refuse a file of another format, or one that belongs to a run in these folders."""
    if out is None:
        return None
    if (path := Path(out)).suffix.lower() not in suffixes:
        raise InputError(f"The output must end in {', '.join(suffixes[:-1])} or {suffixes[-1]}: {out}")
    if path.resolve() in ((folder / name).resolve() for folder in folders for name in _RUN_FILES.split()):
        raise InputError(f"{out} is one of the run's own files, and will not be overwritten. Choose another --out.")
    return path


def row_names(results: Results) -> dict[str, str]:
    """Map what a user may call a row, its label or its title, to its label."""
    return {name: key for key, row in results.rows.items() for name in (row["title"], key)}


def column_names(run: Mapping[str, Any]) -> dict[str, int]:
    """Map what a user may call a column to its position: its label, or its value of ``across`` if that is unique."""
    names = {dataset["label"]: column for column, dataset in enumerate(run["datasets"])}
    values = [str(dataset["params"].get(run["across"])) for dataset in run["datasets"]]
    if run["across"] and len(set(values)) == len(values):
        names = {**{value: column for column, value in enumerate(values)}, **names}
    return names


def chosen(choice: Choice, known: Mapping[str, Any], what: str) -> dict[Any, str | None]:
    """Return what was chosen, in order, with any new name. A label may hold commas and =, so the longest counts."""
    if isinstance(choice, Mapping):
        pairs: list[tuple[str, str | None]] = list(choice.items())
    else:
        pairs, text = [], choice if isinstance(choice, str) else ",".join(choice)
        while text := text.lstrip(", "):
            fitting = [x for x in known if text.startswith(x) and text[len(x) :].lstrip()[:1] in ("", ",", "=")]
            label = max(fitting, key=len, default=split_list(text)[0])
            text = text[len(label) :].lstrip()
            rest = split_list(text)[0] if text.startswith("=") else ""
            pairs.append((label, rest[1:].strip() or None))
            text = text[len(rest) :]
    for label, _ in pairs:
        if label not in known:
            raise unknown(what, label, known)
    return {known[label]: name for label, name in pairs} or dict.fromkeys(known.values())
