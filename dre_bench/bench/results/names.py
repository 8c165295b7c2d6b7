"""The one rule by which a typed name means a row or a column."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from dre_bench.bench.harness.description import Run
from dre_bench.bench.results.results import Results
from dre_bench.plugins.parameters import split_list, with_settings
from dre_bench.plugins.registry import unknown
from dre_bench.protocol import InputError

Choice = str | Sequence[str] | Mapping[str, str]  # "mine=Ours,gan", a list of such, or label -> name


class ChosenRows(NamedTuple):
    names: dict[str, str | None]  # by label and in order, with any new name
    rival: str | None = None  # a label


def choose_rows(results: Results, rows: Choice = (), versus: str | None = None) -> ChosenRows:
    """Resolve the rows that a user typed, and the rival, which may go by its new name. The default is those shown."""
    known = {trials.row.title: label for label, trials in results.found.items()}
    known |= {label: label for label in results.found}
    for row in results.run.rows:  # as the standing calls a tuned row
        if row.budget > 1:
            known.setdefault(with_settings(row.plain_title, {"tune": row.budget}), row.label)
    pairs = _pairs(rows, known, "row")
    for typed in [*(name for name, _ in pairs), versus]:
        _require_one_meaning(results, typed)
    names = {known[typed]: name for typed, name in pairs} or dict.fromkeys(results.rows)
    titles = [name or results.found[label].row.title for label, name in names.items()]
    if len(set(titles)) < len(titles):
        raise InputError(f"The rows' names must differ: {', '.join(titles)}.")
    if versus is None:
        return ChosenRows(names)
    renamed = next((label for label, name in names.items() if name == versus), None)
    original = known.get(versus)
    if renamed and original and renamed != original:
        raise InputError(
            f"{versus!r} could mean two rows: the one of that name, and {renamed}, which --rows renames. "
            f"Give {renamed} another name."
        )
    if not (renamed or original):
        raise unknown("row", versus, known)
    return ChosenRows(names, renamed or original)


def choose_columns(run: Run, columns: Choice) -> dict[int, str | None]:
    """Resolve columns to positions. One goes by its label, or by its value of ``across`` if that is unique."""
    known = {task.label: column for column, task in enumerate(run.tasks)}
    values = [str(task.params.get(run.across or "")) for task in run.tasks]
    if run.across and len(set(values)) == len(values):
        known = {value: column for column, value in enumerate(values)} | known
    chosen = {known[typed]: name for typed, name in _pairs(columns, known, "column")}
    return chosen or dict.fromkeys(range(len(run.tasks)))


def _require_one_meaning(results: Results, typed: str | None) -> None:
    """Refuse a run's short label for a row if, in the standing, that is the name of another of the user's rows."""
    row = results.rows.get(typed or "")
    if row is None or row.title == typed or row.plain_title == typed:
        return
    for other in results.found.values():
        if other.identity[0] == typed and other.is_current and any(x.kind == "folder" for x in other.sources[:1]):
            raise InputError(f"{typed!r} could mean two rows. Type {row.title!r} or {other.row.title!r}.")


def _pairs(choice: Choice, known: Collection[str], what: str) -> list[tuple[str, str | None]]:
    """Return each typed name, with any new one."""
    pairs: list[tuple[str, str | None]]
    if isinstance(choice, Mapping):
        pairs = list(choice.items())
    else:
        pairs = _parsed(choice if isinstance(choice, str) else ",".join(choice), list(known))
    for label, _ in pairs:
        if label not in known:
            raise unknown(what, label, known)
    return pairs


def _parsed(text: str, labels: Sequence[str]) -> list[tuple[str, str | None]]:
    """Split ``a=Ours,b`` into labels and new names. A label may hold commas and =, so the longest that fits counts."""
    pairs = []
    while text := text.lstrip(", "):
        fitting = [label for label in labels if text.startswith(label) and _ends_label(text.removeprefix(label))]
        label = max(filter(None, fitting), key=len, default=split_list(text)[0])
        text = text.removeprefix(label).lstrip()
        renaming = split_list(text)[0] if text.startswith("=") else ""
        pairs.append((label, renaming.removeprefix("=").strip() or None))
        text = text.removeprefix(renaming)
    return pairs


def _ends_label(rest: str) -> bool:
    return rest.lstrip()[:1] in ("", ",", "=")
