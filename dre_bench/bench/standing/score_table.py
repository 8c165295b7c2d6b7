"""The standing as tables: of methods by kinds of task, and of a few rows by task."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dre_bench.bench.harness.labels import kind_and_error
from dre_bench.bench.reports.entries import Block, Entry, ReportTable, entries, number, seconds_text
from dre_bench.bench.standing.standing import ALL, Comparison
from dre_bench.bench.standing.view import View, gain_text, score_text

GROUPS = {False: "Single methods", True: "Composite methods"}


def score_table(view: View) -> ReportTable:
    """Build the standing's table. With a rival it shows the gain's interval and not the score's, to fit a page."""
    standing = view.standing
    pairs = standing.against(view.rival, view.ranked) if view.rival else {}
    singles = [label for label in view.ranked if not standing.is_composite(label)]
    composites = [label for label in view.ranked if standing.is_composite(label)]
    best = _best_texts(view, singles)
    rows = []
    if singles and composites:
        rows.append(entries(GROUPS[False]))
    rows += [_row(view, label, best, pairs.get(label)) for label in singles]
    if composites:
        rows.append(entries(GROUPS[True]))
    rows += [_row(view, label, {}, pairs.get(label)) for label in composites]
    last_columns = ["gain", "W/T/L"] if view.rival else ["seconds", "blow-ups"]
    header = entries("method", "score", *view.kinds.values(), *last_columns)
    notes = _notes(
        view, has_bold=bool(best), has_composites=bool(composites), has_counts=any(x[0].remark for x in rows)
    )
    return ReportTable(view.title, " ".join(notes).strip(), [Block("", header, rows)], headline=True)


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


def _best_texts(view: View, singles: Sequence[str]) -> dict[int, str]:
    """Return the best score of each column as it is written, unless every row has it."""
    best = {}
    for scope in (ALL, *range(len(view.kinds))):
        texts = {f"{view.standing.score(label, scope):z.2f}" for label in singles}
        if len(texts) > 1:
            best[scope] = max(texts, key=float)
    return best


def _row(view: View, label: str, best: Mapping[int, str], pair: Comparison | None) -> list[Entry]:
    standing = view.standing
    name = Entry(view.called(label), remark=standing.outcomes[label].failures(), is_own=view.row(label).is_own)
    cells = [name]
    for scope in (ALL, *range(len(view.kinds))):
        brief = f"{standing.score(label, scope):z.2f}"
        text = score_text(standing.intervals[label][ALL]) if scope == ALL and pair is None else brief
        is_marked = scope != ALL or not view.kinds
        if is_marked and standing.is_designed(label, scope):
            text += "°"
        cells.append(Entry(text, bold=brief == best.get(scope)))
    if pair is None:
        return [*cells, *entries(seconds_text(standing.seconds(label)), standing.blow_ups(label))]
    if label == view.rival:
        return [*cells, *entries("", "")]
    return [*cells, *entries(gain_text(pair.gains[ALL]), "/".join(map(str, pair.record())))]


def _notes(view: View, *, has_bold: bool, has_composites: bool, has_counts: bool) -> Iterator[str]:
    yield from view.method_notes(explains_blow_ups=not view.rival)
    if view.kinds:
        yield f"Kinds: {', '.join(view.kinds)}."
    if has_bold:
        yield "Bold: the best single method."
    if has_composites:
        yield "Composite methods combine others."
    if has_counts:
        yield "Brackets count trials."
    if view.rival:
        yield (
            f"Gain: the score less that of {view.row(view.rival).title}, with a paired interval. W/T/L: tasks won, "
            "with no clear difference, and lost against it, by uncorrected t-tests at 5%."
        )
    else:
        yield "Seconds: a fit's mean time."
    yield from view.warnings()
    yield view.stamp
