"""The standing as tables: of the methods' main figures, of methods by kinds of task, and of a few rows by task."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from dre_bench.bench.harness.labels import kind_and_error
from dre_bench.bench.reports.entries import Block, Entry, ReportTable, entries, number, seconds_text
from dre_bench.bench.standing.standing import ALL, Comparison
from dre_bench.bench.standing.view import View, gain_text, score_text

GROUPS = {False: "Single methods", True: "Composite methods"}


def score_tables(view: View) -> list[ReportTable]:
    """Build the standing's main table and, if it has several kinds, the table of those."""
    return [_main_table(view), _kind_table(view)] if view.kinds else [_main_table(view)]


def _main_table(view: View) -> ReportTable:
    """Build the table of each row's main figures. A rival adds the gain's interval, in place of the score's."""
    standing = view.standing
    pairs = standing.against(view.rival, view.ranked) if view.rival else {}
    best = _best_texts(view, [ALL, *view.aspect_scopes])
    rows = _grouped(view, lambda label: _main_row(view, label, best, pairs.get(label)))
    last_columns = ["gain", "W/T/L"] if view.rival else ["seconds", "blow-ups"]
    header = entries("method", "family", "score", *standing.aspects, "mean rank", *last_columns)
    notes = _notes(view, has_bold=bool(best), has_counts=any(row[0].remark for row in rows))
    return ReportTable(view.title, " ".join(notes).strip(), [Block("", header, rows)], headline=True)


def _kind_table(view: View) -> ReportTable:
    best = _best_texts(view, view.kind_scopes)

    def row(label: str) -> list[Entry]:
        name = Entry(view.called(label), is_own=view.row(label).is_own)
        return [name, *(_score_entry(view, label, scope, best) for scope in view.kind_scopes)]

    header = entries("method", *view.kinds.values())
    kinds = list(view.aspect_notes()) or [f"Kinds: {', '.join(view.kinds)}."]
    note = " ".join([*kinds, "The marks are those of the main table.", view.stamp]).strip()
    return ReportTable(f"{view.title}, by kind", note, [Block("", header, _grouped(view, row))], headline=True)


def task_score_table(view: View, labels: Sequence[str]) -> ReportTable:
    """Build the table of these rows' scores on each task, beside the errors of the scale's two ends."""
    standing = view.standing
    rows = []
    heading = ""
    for column, task in enumerate(standing.tasks):
        if kind_and_error(task) != heading:
            heading = kind_and_error(task)
            rows.append(entries(heading))
        ends = [number(end.values[column].mean()) for end in (standing.floor, standing.truth)]
        scores = [standing.scores[label].tasks[column] for label in labels]
        texts = ["n/a" if np.isnan(score) else f"{max(score, -1):z.2f}" for score in np.minimum(scores, 1)]
        rows.append(entries(task.label, *texts, *ends))
    header = entries("task", *map(view.called, labels), "constant's error", "truth's error")
    note = "A score is 0 at constant's mean error and 1 at truth's, and is clipped to [-1, 1]."
    return ReportTable("Score on each task", note, [Block("", header, rows)])


def _singles(view: View) -> list[str]:
    return [label for label in view.ranked if not view.standing.is_composite(label)]


def _grouped(view: View, row_of: Callable[[str], list[Entry]]) -> list[list[Entry]]:
    """List the single methods and then the composite ones, under headings if there are composite ones."""
    singles = _singles(view)
    composites = [label for label in view.ranked if view.standing.is_composite(label)]
    rows = []
    if singles and composites:
        rows.append(entries(GROUPS[False]))
    rows += map(row_of, singles)
    if composites:
        rows.append(entries(GROUPS[True]))
    rows += map(row_of, composites)
    return rows


def _best_texts(view: View, scopes: Sequence[int]) -> dict[int, str]:
    """Return the single methods' best score on each scope as it is written, unless they all have it."""
    singles = _singles(view)
    best = {}
    for scope in scopes:
        texts = {f"{view.standing.score(label, scope):z.2f}" for label in singles}
        if len(texts) > 1:
            best[scope] = max(texts, key=float)
    return best


def _score_entry(view: View, label: str, scope: int, best: Mapping[int, str]) -> Entry:
    standing = view.standing
    brief = f"{standing.score(label, scope):z.2f}"
    text = score_text(standing.intervals[label][ALL]) if scope == ALL and not view.rival else brief
    is_marked = scope != ALL or not standing.aspects
    if is_marked and standing.is_designed(label, scope):
        text += "°"
    return Entry(text, bold=brief == best.get(scope) and not standing.is_composite(label))


def _main_row(view: View, label: str, best: Mapping[int, str], pair: Comparison | None) -> list[Entry]:
    standing = view.standing
    cells = [
        Entry(view.called(label), remark=standing.outcomes[label].failures(), is_own=view.row(label).is_own),
        Entry(standing.family(label)),
        *(_score_entry(view, label, scope, best) for scope in (ALL, *view.aspect_scopes)),
        Entry(f"{standing.mean_rank(label):.1f}"),
    ]
    if pair is None:
        return [*cells, *entries(seconds_text(standing.seconds(label)), standing.blow_ups(label))]
    if label == view.rival:
        return [*cells, *entries("", "")]
    return [*cells, *entries(gain_text(pair.gains[ALL]), "/".join(map(str, pair.record())))]


def _notes(view: View, *, has_bold: bool, has_counts: bool) -> Iterator[str]:
    yield from view.method_notes(explains_blow_ups=not view.rival)
    if view.standing.aspects:
        yield f"The next table defines {' and '.join(view.standing.aspects)}."
    if has_bold:
        yield "Bold: the best single method."
    if any(map(view.standing.is_composite, view.ranked)):
        yield "Composite methods combine others."
    if has_counts:
        yield "Brackets count trials."
    if view.rival:
        yield (
            f"Gain: over {view.row(view.rival).title}, with a paired interval. W/T/L: tasks won, unclear and lost, "
            "by uncorrected t-tests at 5%."
        )
    else:
        yield "Seconds: a fit's mean time."
    yield from view.warnings()
    yield view.stamp
