"""Which of a run's rows and columns a user wants shown, and under what names."""

from collections.abc import Mapping, Sequence
from typing import Any

from dre_bench.bench.harness.results import Results
from dre_bench.plugins.parameters import split_list
from dre_bench.plugins.registry import unknown

Choice = str | Sequence[str] | Mapping[str, str]  # "mine=Ours,gan", a list of such, or label -> name


def row_names(results: Results) -> dict[str, str]:
    """A row goes by its label or its title."""
    return {name: key for key, row in results.rows.items() for name in (row["title"], key)}


def column_names(run: Mapping[str, Any]) -> dict[str, int]:
    """A column goes by its label, or by its value of ``across`` where no other has that."""
    names = {dataset["label"]: column for column, dataset in enumerate(run["datasets"])}
    values = [str(dataset["params"].get(run["across"])) for dataset in run["datasets"]]
    if run["across"] and len(set(values)) == len(values):
        names = {**{value: column for column, value in enumerate(values)}, **names}
    return names


def chosen(choice: Choice, known: Mapping[str, Any], what: str) -> dict[Any, str | None]:
    """What was chosen, in order, with any new name. A label may itself hold commas and =, so the longest one counts."""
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
